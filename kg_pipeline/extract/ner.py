"""Names of people, organisations and places, found by a NER model."""

from pathlib import Path

from kg_pipeline.extract import blocks, name_boundaries, phrases
from kg_pipeline.extract.extractor import View, is_running_talk, turns_shown
from kg_pipeline.models import classifier
from kg_pipeline.models.loading import locate_model, model_revision
from kg_pipeline.schema.documents import Chunk, Document
from kg_pipeline.schema.findings import Findings, Mention
from kg_pipeline.schema.reports import Progress
from kg_pipeline.text import english
from kg_pipeline.text.blocks import blanked
from kg_pipeline.text.markdown import CODE_SPAN

_LEAST_SURE = 0.5
_ALSO_NAMES = {"us", "who", "will", "may", "don"}


class Names:
    method = "ner"

    def __init__(self, model: str, root: Path, progress: Progress) -> None:
        """`model` is a hub name, or a folder relative to `root`."""
        self.model = model
        self.version = f"5{model_revision(root, model)}"
        self._location = locate_model(root, model)
        self._progress = progress

    def view(self, document: Document, chunk: Chunk) -> View:
        # Speech is mostly everyday words, and what is a name in it stands out.
        return chunk.text, chunk.lead, turns_shown(chunk.turns), *["skim"] * is_running_talk(document, chunk)

    def prepare(self) -> None:
        self.recognizer = classifier.load_recognizer(self._location, self._progress)

    def extract(self, view: View) -> Findings:
        prose = _prose(*view[:3])
        spans = self.recognizer.names(prose, is_ordinary=english.is_common, skim="skim" in view[3:])
        found = Findings()
        for name in name_boundaries.whole_names(prose, spans):
            words = " ".join(prose[name.start : name.end].split())
            if (
                name.score >= _LEAST_SURE
                and _is_plausible(words, name.type)
                and not phrases.is_currency(prose, name.start)
            ):
                found.mention(Mention(words, name.type, name.start, name.end, round(name.score, 3)))
        return found


def _prose(text: str, lead: str, turns: str) -> str:
    """The words that were written as language, at their own offsets, with a stop between blocks."""
    page = blocks.shared_page(text, lead, None, turns)
    letters = [" "] * len(text)
    speakers = set()
    for block in page.blocks:
        start = block.start
        # Each speaker is read once. A chat handle in angle brackets is no language, and the model garbles it.
        if (speaker := block.named) and speaker.start is not None and speaker.name not in speakers:
            speakers.add(speaker.name)
            start = start if text[speaker.start - 1] == "<" else speaker.start
        words = page.plain[start : block.end]
        letters[start : block.end] = blanked(r"(?m)^[ \t]*>+", words)
        if block.end < len(text) and not words.rstrip().endswith((".", "!", "?", ":", ",")):
            letters[block.end] = ";"
    return blanked(CODE_SPAN, "".join(letters))


def _is_plausible(name: str, kind: str) -> bool:
    """Headings and list items capitalise ordinary words, which a model trained on news takes for names."""
    if not any(letter.isalpha() for letter in name) or name.casefold().rstrip(".") in english.TITLES:
        return False
    if name.isupper() or kind == "person":
        return name.casefold() not in english.FUNCTION_WORDS - (set() if name.islower() else _ALSO_NAMES)
    return " " in name or not english.is_common(name)
