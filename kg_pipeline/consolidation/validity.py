"""Dates as written, resolved against the date of what says them."""

import re
from datetime import date
from typing import Literal, NamedTuple

from kg_pipeline.consolidation.found import Row
from kg_pipeline.model.dates import duration_end, resolve

# A model or a program may copy the preposition with the date.
_LEAD_IN = re.compile(
    r"(?i)^(?:valid\s+)?(?:through|thru|until|till|from|since|starting|effective|as\s+of|for|by|on)\s+"
)


def bare_date(written: str) -> str:
    return _LEAD_IN.sub("", written)


class Validity(NamedTuple):
    valid_from: str | None
    valid_until: str | None
    unreadable: list[str]


def day_of(fact: Row, documents: dict[str, Row]) -> date | None:
    """When a fact was said: on the date of its section, or else of its document."""
    written = fact["date"] or documents[fact["document"]]["published_at"]
    return date.fromisoformat(written[:10]) if written else None


def resolve_validity(
    written_from: str | None, written_until: str | None, anchor: date | None, prefer: Literal["past", "nearest"]
) -> Validity:
    """`prefer` places a start that names no year. The period is inclusive."""
    written_from, written_until = (written and bare_date(written) for written in (written_from, written_until))
    opening = resolve(written_from, anchor, prefer=prefer) if written_from else None
    first = opening.first if opening else None
    since = first or anchor
    last = None
    if written_until:
        closing = resolve(written_until, since)
        last = closing.last if closing else duration_end(written_until, since) if since else None
    unreadable = [
        name
        for name, written, day in (("valid_from", written_from, first), ("valid_until", written_until, last))
        if written and not day
    ]
    return Validity(first.isoformat() if first else None, last.isoformat() if last else None, unreadable)
