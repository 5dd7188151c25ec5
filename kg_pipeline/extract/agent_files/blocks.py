"""A section as paragraphs, list items, table rows and code, and a block as sentences."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from kg_pipeline.sources.formats.agent_file import instruction_lines
from kg_pipeline.text.markdown import BULLET, Line

Span = tuple[int, int]

_INLINE_CODE = re.compile(r"`[^`]+`")
_ABBREVIATION = re.compile(r"\b(?:e\.g|i\.e|etc|vs|cf|incl|approx|z\.B|Mrs?|Dr)\.")
_END = re.compile(r"[.!?][\"'”’)*]*\s+(?=[^\sa-z])|[。！？]")
_CLOSED = re.compile(r"[.!?:。！？：][*_]*\s*$")
_BOLD_START = re.compile(r"\s*\*\*[^*]+(?::\*\*|\*\*:)")
_WRAPPED = 60
"""A shorter line was ended by its author, not by the margin."""


@dataclass
class Block:
    kind: Literal["text", "item", "row", "code"]
    start: int
    end: int
    indent: int


def blocks_of(text: str) -> list[Block]:
    blocks: list[Block] = []
    for before, line in pairwise([Line(0, "", "blank"), *instruction_lines(text)]):
        if line.kind in ("blank", "heading"):
            continue
        indent, end = len(line.text) - len(line.text.lstrip()), line.start + len(line.text.rstrip())
        if line.kind == "code":
            goes_on = not line.level
        elif line.kind in ("text", "label") and before.kind in ("text", "label", "item"):
            # Many files have a rule a line, with no bullet and no full stop.
            is_own_line = len(before.text) < _WRAPPED and line.text[:1].isupper()
            is_after_item = blocks[-1].kind == "item" and not indent and bool(_CLOSED.search(before.text))
            goes_on = not (is_own_line or is_after_item or _BOLD_START.match(line.text))
        else:
            goes_on = False
        if goes_on:
            blocks[-1].end = end
        elif line.kind == "item" and (bullet := BULLET.match(line.text)):
            blocks.append(Block("item", min(line.start + bullet.end(), end), end, indent))
        else:
            kind = line.kind if line.kind == "code" or line.kind == "row" else "text"
            blocks.append(Block(kind, line.start + indent, end, indent))
    return blocks


def sentences(text: str, start: int, end: int) -> list[Span]:
    masked = text[start:end]
    for pattern in (_INLINE_CODE, _ABBREVIATION):
        masked = pattern.sub(lambda found: found[0][0] + "_" * (len(found[0]) - 1), masked)
    cuts = [start, *(start + found.end() for found in _END.finditer(masked)), end]
    return [(left, left + len(words)) for left, right in pairwise(cuts) if (words := text[left:right].rstrip())]


def cut_to(text: str, start: int, end: int, room: int, breaks: tuple[str, ...]) -> Iterator[Span]:
    """Stretches that fit, parted at the first kind of break that leaves neither side tiny."""
    while end - start > room:
        latest = min(start + room, end - room // 5)
        places = (text.rfind(mark, start + room // 3, latest) for mark in breaks)
        at = next((place + 1 for place in places if place >= 0), latest)
        yield start, at
        start = at
    yield start, end
