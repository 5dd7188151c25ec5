"""Speech as it is captioned: with fillers and false starts, and often without punctuation."""

import json
import re
from typing import NamedTuple

from kg_pipeline.schema.findings import Findings, Mention, Record
from kg_pipeline.text import english
from kg_pipeline.text.blocks import blanked
from kg_pipeline.text.date_forms import dates_in

_FILLER = re.compile(
    r"(?i)(?:,\s*)?(?<![\w-])(?:u+[hm]+|erm|hmm+)(?![\w-])[,…]*|,\s*(?:like|you know|I mean),|…|\.\.\."
)
_STUTTER = re.compile(r"(?i)(?<![\w'’])([a-z'’]{1,12}(?: [a-z'’]{1,12}){0,2})[,-]?\s+(?=\1(?![\w'’]))")
_NEW_CLAUSE = re.compile(
    r"(?i)[;?!]|\s[-–—]\s|\b(?:but|because|so(?!\s+far)|okay|ok|yeah|alright|anyway|thanks|and\s+then)\b"
    r"|(?:,|\band)\s+(?=(?:I|we|you|they|he|she|let['’]s|which|is|does|right)\b|(?:that|it)['’]s)"
    r"|\band\s+(?=(?:the|an?|our|another)\s+(?:\w+\s+)?(?:task|event|step)\s+is\b)"
    r"|\b(?=(?:I|we)['’](?:ll|m)\b|(?:can|could)\s+you\b)"
)
_HEDGE = re.compile(r"(?i)\b(?:might|would|could|said|says|ideally|in\s+theory|otherwise|whenever|usually|every)\b")
_CONDITION = re.compile(
    r"(?i)(?<!check )(?<!see )(?<!ask )(?<!out )(?<!know )\bif\b(?!\s+that)|\b(?:unless|maybe|probably|hopefully)\b"
)
_NOT_AHEAD = re.compile(r"(?i)\b(?:last(?!(?:\s+\w+){1,2}\s+(?:of|in)\b)|previous|past|yesterday|ago)\b|^\d{4}$")
_OF_SOMETHING_ELSE = re.compile(r"(?i)\b(?:the|our|from|since|of|about)\s+$")
_MOST_WORDS = 24


class Clause(NamedTuple):
    start: int
    end: int


def fluent(plain: str) -> str:
    """The text with its fillers and repeated words blanked, at the same offsets."""
    return blanked(_STUTTER, blanked(_FILLER, plain))


def clause_from(said: str, start: int, end: int) -> Clause:
    """From `start` to where the speaker goes on to something else, since a caption may have no full stop."""
    stop = _NEW_CLAUSE.search(said, start + 1, end)
    words = said[start : stop.start() if stop else end]
    if len(words.split()) > _MOST_WORDS:
        words = words[: -len(words.split(None, _MOST_WORDS)[-1])]
    return Clause(start, start + len(words.rstrip(" \n,.:")))


def lead_in(said: str, start: int, at: int) -> Clause:
    """The words of the same clause before `at`."""
    start = max(start, at - 80)
    # A comma does not end a condition: "If they sign, I'll…".
    ends = (stop.end() for stop in _NEW_CLAUSE.finditer(said, start, at) if stop[0].strip(", ") not in ("", "and then"))
    start = max(ends, default=start)
    return Clause(at - len(said[start:at].lstrip(" \n,")), at)


def is_asserted(said: str, lead: Clause, clause: Clause) -> bool:
    """Not hedged, supposed, denied, reported or asked."""
    before = said[lead.start : lead.end]
    if english.DOUBT.search(before) or _HEDGE.search(before) or english.NEGATION.search(before.rpartition(",")[2]):
        return False
    return not _CONDITION.search(said, clause.start, clause.end) and said[clause.end : clause.end + 1] != "?"


def date_in(said: str, clause: Clause) -> re.Match[str] | None:
    """The first date that lies ahead, and is not part of a thing's name as in "the March invoice"."""
    # The word at which a clause stops may be part of its date: "Friday or so".
    rest = re.compile(r"(?<=or)[ ]+so\b|").match(said, clause.end)
    for date in dates_in(said, clause.start, rest.end() if rest else clause.end):
        before = said[clause.start : date.start()]
        is_deadline = re.search(r"(?i)\b(?:by|before|on)\s+the\s+$", before)
        if not _NOT_AHEAD.search(date[0]) and (is_deadline or not _OF_SOMETHING_ELSE.search(before)):
            return date
    return None


def title_of(said: str, clause: Clause) -> str:
    title = " ".join(said[clause.start : clause.end].split())
    return title[0].upper() + title[1:] if title and title.split()[0].islower() else title


def add_record(
    found: Findings, kind: str, title: str, evidence: Clause, owner: Mention | None, **fields: str | None
) -> None:
    found.records.append(
        Record(
            kind=kind,
            title=title,
            start=evidence.start,
            end=evidence.end,
            owner=found.mention(owner) if owner else None,
            fields=json.dumps({name: text and " ".join(text.split()) for name, text in fields.items()}, sort_keys=True),
        )
    )
