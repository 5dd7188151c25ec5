"""A conversation's turns as an extractor is shown them: those in one chunk, counted from its start."""

import json
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from typing import NamedTuple

from kg_pipeline.model.documents import Chunk, Document
from kg_pipeline.model.findings import Mention

_SURE = 0.99


class Spoken(NamedTuple):
    start: int
    """Of the words, after the speaker's name; 0 if the turn began in an earlier chunk."""
    end: int
    speaker: str | None

    @property
    def mention(self) -> Mention | None:
        """The speaker, with no span if their name stands in an earlier chunk."""
        if not self.speaker:
            return None
        at = self.start - len(self.speaker) - 2
        start, end = (at, self.start - 2) if at >= 0 else (None, None)
        return Mention(self.speaker, "person", start, end, _SURE)


def turns_shown(document: Document, chunk: Chunk) -> str:
    """The chunk's turns as a part of a view; empty for a document that has none."""
    if not (turns := document.turns):
        return ""
    first = bisect_right(turns, chunk.start, key=lambda turn: turn["end"])
    last = bisect_left(turns, chunk.end, key=lambda turn: turn["start"])
    spoken = (
        Spoken(turn["start"] + (len(turn["speaker"]) + 2 if turn["speaker"] else 0), turn["end"], turn["speaker"])
        for turn in turns[first:last]
    )
    return _within(spoken, chunk.start, chunk.end)


def read_turns(shown: str) -> list[Spoken] | None:
    return [Spoken(*turn) for turn in json.loads(shown)] if shown else None


def part_of(shown: str, start: int, end: int) -> str:
    """The same for a part of the chunk."""
    return shown and _within(read_turns(shown) or [], start, end)


def _within(turns: Iterable[Spoken], start: int, end: int) -> str:
    # Clipped, so that a view says nothing of how far a turn reaches beyond it.
    clipped = (Spoken(max(turn.start, start) - start, min(turn.end, end) - start, turn.speaker) for turn in turns)
    return json.dumps([turn for turn in clipped if turn.start < turn.end], ensure_ascii=False)
