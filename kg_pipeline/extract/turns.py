"""A conversation's turns as an extractor is shown them, and whose words are whose."""

import json
import re
from collections.abc import Iterable

from kg_pipeline.schema.documents import Spoken
from kg_pipeline.schema.findings import Mention
from kg_pipeline.sources.spoken import within

_SURE = 0.99
QUOTED = re.compile(r"[ \t]*>(?!>[^>]|[\d$€£=.:<_])")
"""Opens a line of somebody else's words. ">50%" is a comparison, and captions start a new voice with ">>"."""


def turns_shown(turns: Iterable[Spoken]) -> str:
    """As a part of a view; empty if there are none."""
    return json.dumps(listed, ensure_ascii=False) if (listed := list(turns)) else ""


def read_turns(shown: str) -> list[Spoken]:
    return [Spoken(*turn) for turn in json.loads(shown)] if shown else []


def part_of(shown: str, start: int, end: int) -> str:
    """The same for a part of the chunk."""
    return turns_shown(within(read_turns(shown), start, end))


def speaker_of(turn: Spoken, text: str) -> Mention | None:
    """With no span if their name stands in an earlier chunk, or in another form."""
    if not turn.speaker:
        return None
    at = text.find(turn.speaker, turn.head, turn.start)
    start, end = (at, at + len(turn.speaker)) if at >= 0 else (None, None)
    return Mention(turn.speaker, "person", start, end, _SURE)
