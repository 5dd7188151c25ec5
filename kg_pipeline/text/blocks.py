"""Lines read as blocks (paragraphs, items, rows, code), and a block's words as sentences."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

from sentencex import get_sentence_boundaries

from kg_pipeline.text.markdown import Line

Span = tuple[int, int]
_PROSE = ("text", "label")


@dataclass
class Block:
    start: int
    """After any bullet."""
    end: int
    kind: str
    indent: int


_Block = TypeVar("_Block", bound=Block)


def blocks_of(lines: list[Line], block_at: Callable[[Line, Line, _Block | None], _Block | None]) -> list[_Block]:
    """`block_at` gives the block that a line opens, or None if the line was only wrapped.

    It is also given the line before, and that line's block if this one could go on with it. The choice is the
    caller's, since the next line of minutes is mostly a new remark, and that of a guide is mostly not.
    """
    blocks: list[_Block] = []
    for before, line in pairwise([Line(0, "", "blank"), *lines]):
        if line.kind == "blank":
            continue
        above = blocks[-1] if line.kind in _PROSE and before.kind in (*_PROSE, "item") else None
        is_in_code = line.kind == "code" and not line.level
        if not is_in_code and (block := block_at(line, before, above)):
            blocks.append(block)
        else:
            blocks[-1].end = line.end
    return blocks


def sentences_in(words: str, offset: int) -> list[Span]:
    """Without the space around them. The words stand at `offset`, and their line breaks are only wraps."""
    flat = blanked(r"\n[ \t>]*", words)
    spans = (trimmed(flat, one["start_index"], one["end_index"]) for one in get_sentence_boundaries("en", flat))
    return [(offset + start, offset + end) for start, end in spans if start < end]


def trimmed(text: str, start: int, end: int) -> Span:
    """The span without the white space at its ends."""
    words = text[start:end].lstrip()
    return end - len(words), end - len(words) + len(words.rstrip())


def blanked(pattern: str | re.Pattern[str], text: str) -> str:
    """With spaces in place of each match, so that all else keeps its offset."""
    return re.sub(pattern, lambda found: " " * len(found[0]), text)
