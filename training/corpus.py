"""The labelled text, as documents with labels at offsets. README.md describes the two formats that it is kept in."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from kg_pipeline.schema.documents import Document
from kg_pipeline.sources.formats.markdown import read_note
from kg_pipeline.sources.readers import FORMATS, Source, reader_of
from kg_pipeline.sources.turns import Said, transcript

HERE = Path(__file__).parent
Span = tuple[int, int]

_MARKUP = re.compile(r"\[(?:D[-+~]|[TPC])\?? |\{[wod] |<[potl] |[\]}>]")
_PARTS = {"w": "what", "o": "who", "d": "when"}
_VIAS = {"call": "meeting", "chat": "slack", "mail": "email"}
# What minute-takers mark with. Without it, the model must go by the words.
_MARKER = re.compile(
    r"(?im)[#!](?:agreed|action|info|idea)\b|\b(?:resolved|resolution|action|proposed|proposal)(?: #\d+)?[*_]*:"
    r"|(?<=#) +(?:conclusion(?:s|/resolution)?|decision|resolutions?|action items) *$"
)


class Label(NamedTuple):
    act: str
    """D+, D-, D~, P, T or C."""
    weight: float
    at: Span
    item: int | None = None
    """Shared by the places at which one thing is said."""
    parts: dict[str, Span] | None = None


@dataclass
class Labelled:
    document: Document
    labels: list[Label] = field(default_factory=list)
    names: list[tuple[int, int, str]] = field(default_factory=list)
    known: str = "DPTC"
    """The acts for which no label means no."""
    is_written: bool = False

    @property
    def is_spoken(self) -> bool:
        return self.document.via == "meeting" and bool(self.document.turns)


DOUBTFUL = 0.6


def rows(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]


class PublicFile:
    """A file as the pipeline reads it, and the way from its own offsets to those of the document."""

    def __init__(self, path: Path) -> None:
        self.text = path.read_text(encoding="utf-8")
        is_minutes = path.parent.parent.name == "minutes"
        content = _MARKER.sub(lambda found: " " * len(found[0]), self.text) if is_minutes else self.text
        source = Source(path.name, FORMATS[path.suffix], path, content.encode(), [], [], [])
        ((_, self.document),) = reader_of(source.format)(source)
        self._shifts = [(0, 0)]
        at = 0
        # Only captions are rewritten: their cues are joined into turns.
        for cue in re.finditer(r"(?m)^[\d:.]+ --> .*\n(?:[^:\n]{1,60}: )?(.+)", self.text):
            if (found := self.document.text.find(cue[1].strip(), at, at + len(cue[1]) + 400)) >= 0:
                self._shifts.append((cue.start(1), found - cue.start(1)))
                at = found + len(cue[1].strip())

    def span(self, start: int, end: int) -> Span:
        shift = max(one for one in self._shifts if one[0] <= start)[1]
        return start + shift, end + shift

    def lines(self) -> list[Span]:
        return [line.span() for line in re.finditer(r"(?m)^.*$", self.text)]


def model_labelled(data: Path, name: str) -> Iterator[Labelled]:
    for row in rows(HERE / f"labels/{name}.jsonl"):
        file = PublicFile(data / row["file"])
        one = Labelled(file.document)
        for label in row["labels"]:
            weight = 1.0 if label["sure"] else DOUBTFUL
            parts = {part: file.span(*label[part]) for part in _PARTS.values() if part in label}
            one.labels.append(Label(label["label"], weight, file.span(*label["at"]), label["item"], parts))
        yield one


def meetings(data: Path, name: str, weights: dict[str, float]) -> list[Labelled]:
    """A corpus's training split, with the model's labels where there are any, and its own at these weights."""
    found = {one.document.id: one for one in model_labelled(data, name)}
    gold = rows(data / name / "train/gold.jsonl")
    for path in sorted((data / name / "train/files").iterdir()):
        file = PublicFile(path)
        known = "T" if "task" in weights else "D"
        one = found.setdefault(path.name, Labelled(file.document, known=known))
        lines = file.lines()
        for row in (row for row in gold if row["file"] == path.name and row["kind"] in weights):
            act = "T" if row["kind"] == "task" else "D"
            spans = (lines[n - 1] for first, last in row["lines"] for n in range(first, last + 1))
            one.labels += [Label(act, weights[row["kind"]], span) for span in spans if act in one.known]
    return list(found.values())


def requests(data: Path) -> Iterator[Labelled]:
    """Lone sentences of mail. A request is less than a task, since nobody has taken it on yet."""
    for row in rows(data / "requests/train/sentences.jsonl"):
        text, turns = transcript([Said("Sender", row["text"])])
        document = Document(id="request", source="", format="email", title="", text=text, turns=turns, via="email")
        labels = [Label("T", 0.5, (0, len(text)))] if row["task"] else []
        yield Labelled(document, labels, known="DT")


def prose(data: Path) -> Iterator[Labelled]:
    """Encyclopaedia articles, in which no team decides anything."""
    return (Labelled(read_note("a.md", "markdown", row["text"], [])) for row in rows(data / "retrieval/corpus.jsonl"))


def written() -> Iterator[Labelled]:
    for path in sorted((HERE / "written").glob("*.txt")):
        pieces = re.split(r"(?m)^=== (\w+).*\n", path.read_text(encoding="utf-8"))
        for kind, body in zip(pieces[1::2], pieces[2::2], strict=True):
            yield _written(path.name, kind, [line for line in body.split("\n") if line.strip()])


def _written(name: str, kind: str, lines: list[str]) -> Labelled:
    marked = "\n\n".join(lines)
    text, at, opened, spans = "", 0, [], []
    for mark in _MARKUP.finditer(marked):
        text, at = text + marked[at : mark.start()], mark.end()
        if len(mark[0]) > 1:
            opened.append((len(text), mark[0].strip()))
        else:
            spans.append((*opened.pop(), len(text)))
    text += marked[at:]
    if kind == "notes":
        document = read_note(name, "markdown", text, [])
    else:
        turns = []
        for line in re.finditer(r"(?m)^(?:([^:\n]{1,40}): )?.+", text):
            speaker = line[1] or (turns[-1]["speaker"] if turns else None)
            words = line.end(1) + 2 if line[1] else line.start()
            turns.append({"start": line.start(), "end": line.end(), "speaker": speaker, "at": None, "words": words})
        document = Document(id=name, source=name, format="text", title="", text=text, turns=turns, via=_VIAS[kind])
    one = Labelled(
        document, names=[(start, end, mark[1]) for start, mark, end in spans if mark[0] == "<"], is_written=True
    )
    parts = [(start, end, _PARTS[mark[1]]) for start, mark, end in spans if mark[0] == "{"]
    for start, mark, end in (span for span in spans if span[1][0] == "["):
        # A bare answer is about the last thing that was named.
        before = [part for part in parts if part[1] <= start and part[2] == "what"][-1:]
        own = {
            part: (left, right)
            for left, right, part in [*before, *(one for one in parts[::-1] if start <= one[0] < end)]
        }
        one.labels.append(Label(mark[1:].rstrip("?"), DOUBTFUL if "?" in mark else 1.0, (start, end), start, own))
    return one
