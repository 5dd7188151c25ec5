"""Names of people, organisations and places, found by a NER model."""

import re
from collections.abc import Iterator
from pathlib import Path

from kg_pipeline.extraction import english
from kg_pipeline.extraction.extractor import View
from kg_pipeline.model.documents import Chunk, Document
from kg_pipeline.model.findings import Findings, Mention
from kg_pipeline.model.progress import Progress
from kg_pipeline.providers.folders import locate_model, model_revision
from kg_pipeline.sources.markup import CODE_SPAN

# A name holds no markup and no list of names.
_PART = re.compile(
    r"[^\s,;:|()\[\]<>\"“”*`/](?:[^\s,;:|()\[\]<>\"“”*`/]|[ \xa0](?! )|\s*\n[ \t]*|, (?=(?:Inc|Ltd|LLC)\b)|/(?=\d))*"
)
_DANGLING_START = re.compile(r"(?:[-–—.'’&\s]|(?:of|and|for|the)\s)+")
_DANGLING_END = re.compile(r"(?:[-–—&\s]|['’]s?|\s(?i:of|and|for|the)){1,6}$")
_HEAD = re.compile(r"\b[A-Z][a-z]+ $")
_FIRST_HALF = re.compile(r"\b[A-Z]{2,}-$")
_SECOND_HALF = re.compile(r"-[A-Z]{2,}\b")
_LEAST_SURE = 0.5


class Names:
    method = "ner"

    def __init__(self, model: str, root: Path, progress: Progress) -> None:
        """`model` is a hub name, or a folder relative to `root`."""
        self.model = model
        self.version = f"1{model_revision(root, model)}"
        self._location = locate_model(root, model)
        self._progress = progress

    def view(self, document: Document, chunk: Chunk) -> View:
        return chunk.text, chunk.lead

    def prepare(self) -> None:
        from kg_pipeline.providers.ner import load_recognizer

        self.recognizer = load_recognizer(self._location, self._progress)

    def extract(self, view: View) -> Findings:
        prose = _prose(*view)
        found = Findings()
        for name in self.recognizer.names(prose, english.is_common):
            for start, end in _parts(prose, name.start, name.end):
                words = " ".join(prose[start:end].split())
                if name.score >= _LEAST_SURE and _is_plausible(words, name.type):
                    found.mention(Mention(words, name.type, start, end, round(name.score, 3)))
        return found


def _prose(text: str, lead: str) -> str:
    """The words that were written as language, at their own offsets, with a stop between blocks."""
    from kg_pipeline.extraction.blocks import read_page

    page = read_page(text, lead)
    letters = [" "] * len(text)
    speakers = set()
    for block in page.blocks:
        start = block.start
        # Each speaker is read once. A chat handle in angle brackets is no language, and the model garbles it.
        if (speaker := block.speaker) and speaker.start is not None and speaker.name not in speakers:
            speakers.add(speaker.name)
            start = start if text[speaker.start - 1] == "<" else speaker.start
        words = page.plain[start : block.end]
        letters[start : block.end] = re.sub(r"(?m)^[ \t]*>+", lambda quote: " " * len(quote[0]), words)
        if block.end < len(text) and not words.rstrip().endswith((".", "!", "?", ":", ",")):
            letters[block.end] = ";"
    return CODE_SPAN.sub(lambda code: " " * len(code[0]), "".join(letters))


def _parts(prose: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    for part in _PART.finditer(prose, start, end):
        left, right = part.span()
        if prose.startswith("of ", left) and (head := _HEAD.search(prose, max(left - 30, 0), left)):
            left = head.start()
        elif dangling := _DANGLING_START.match(prose, left, right):
            left = dangling.end()
        if dangling := _DANGLING_END.search(prose, left, right):
            right = dangling.start()
        # The model often takes only one half of "JSON-LD".
        if prose[left : left + 2].isupper() and (half := _FIRST_HALF.search(prose, max(left - 12, 0), left)):
            left = half.start()
        if prose[right - 2 : right].isupper() and (half := _SECOND_HALF.match(prose, right)):
            right = half.end()
        if right - left > 1:
            yield left, right


def _is_plausible(name: str, kind: str) -> bool:
    """Headings and list items capitalise ordinary words, which a model trained on news takes for names."""
    if not any(letter.isalpha() for letter in name) or name.casefold().rstrip(".") in english.TITLES:
        return False
    if name.isupper() or kind == "person":
        return (
            name.casefold() not in english.FUNCTION_WORDS - {"us", "who", "will", "may", "don"} and not name.islower()
        )
    return not name.islower() and not (" " not in name and english.is_common(name))
