"""Dates as written, resolved against the date of what says them."""

import re
from collections.abc import Mapping
from datetime import date
from typing import NamedTuple

from kg_pipeline.resolve.findings import Row
from kg_pipeline.text.dates import Prefer, duration_end, recurs, resolve, resolve_ends
from kg_pipeline.text.periods import Period, Precision

# A model or a program may copy the preposition with the date.
_LEAD_IN = re.compile(
    r"(?i)^(?:valid\s+)?(?:through|thru|until|till|from|since|starting|effective|as\s+of|for|by|on)\s+"
)
_ANY_DAY = date(2000, 1, 1)
_WITHIN = re.compile(r"(?i)^(?:in|during)\s+")
_TO_THE_PRESENT = re.compile(r"(?i)(?:[-–—]\s?|\bto\s(?:the\s)?)(?:present|now|date)$|\bonwards?$")
_ONE_END = re.compile(r"(?i)(?:valid\s+)?(?:through|thru|until|till|by|since|starting)\s")


def bare_date(written: str) -> str:
    written = _LEAD_IN.sub("", written)
    # The "in" of "in two weeks" is part of the date.
    return written if _WITHIN.match(written) and resolve(written, _ANY_DAY) else _WITHIN.sub("", written)


class Validity(NamedTuple):
    valid_from: str | None
    valid_until: str | None
    valid_from_precision: Precision | None
    valid_until_precision: Precision | None
    unreadable: list[str]


def day_of(fact: Row, documents: Mapping[str, Row]) -> date | None:
    """When a fact was said: on the date of its turn or its section, or else of its document."""
    written = fact["date"] or documents[fact["document"]]["published_at"]
    return date.fromisoformat(written[:10]) if written else None


def resolve_validity(
    written_from: str | None, written_until: str | None, anchor: date | None, prefer: Prefer, *, ended: bool = False
) -> Validity:
    """`prefer` places a start that names no year, and `ended` puts such an end in the past. The period is inclusive."""
    if not (written_from or written_until):
        return Validity(None, None, None, None, [])
    start = _TO_THE_PRESENT.sub("", bare_date(written_from or "")).strip()
    end = bare_date(written_until or "")
    is_past = (written_from or "").lower().startswith("since ")
    starts = resolve_ends(start, anchor, prefer="past" if is_past else prefer) if start else None
    opening, closing = starts and starts[0], None
    if end:
        # A term has no known end if its start is unknown.
        is_adrift = start and not opening and duration_end(end, _ANY_DAY)
        ends = None if is_adrift else _ends(end, opening, anchor, ended)
        closing = ends and ends[1]
        if closing and recurs(start) and not recurs(end) and _borrows(start, opening, closing):
            opening = resolve(start, closing.first, prefer="past")
        # A range that has not begun is only a vague end: "until May 12-14".
        elif not written_from and ends and _is_range(written_until, ends) and ends[0].first <= (anchor or date.max):
            opening = ends[0]
    elif starts and _is_range(written_from, starts):
        closing = starts[1]
    # Unlike "since May", a term such as "May 12-14" is as likely to be coming as to be over.
    if prefer == "past" and not ended and opening and closing and anchor and closing.last < anchor:
        return resolve_validity(written_from, written_until, anchor, "nearest")
    read = (("valid_from", written_from, opening), ("valid_until", written_until, closing))
    return Validity(
        opening and opening.first.isoformat(),
        closing and closing.last.isoformat(),
        opening and opening.precision,
        closing and closing.precision,
        [name for name, written, period in read if written and not period],
    )


def _ends(end: str, opening: Period | None, anchor: date | None, ended: bool) -> tuple[Period, Period] | None:
    """A recurring date and a duration count from the start, and "yesterday" from the day on which it was said."""
    if opening and recurs(end):
        return resolve_ends(end, opening.first)
    since = opening.first if opening else None if ended else anchor
    if since and (last := duration_end(end, since)):
        return Period(last, last), Period(last, last)
    return resolve_ends(end, anchor, prefer="past" if ended else "future")


def _borrows(start: str, opening: Period | None, closing: Period) -> bool:
    """The start of "March to June 2025" takes the end's year; that of "1 June until 2027" is near the text's date."""
    borrowed = resolve(start, closing.first, prefer="past")
    is_alike = borrowed is not None and borrowed.precision == closing.precision
    return is_alike or (opening is not None and opening.first > closing.last)


def _is_range(written: str | None, ends: tuple[Period, Period]) -> bool:
    """Whether one field gives the whole period, which "since 2019-2020" does not."""
    return ends[0] != ends[1] and not _ONE_END.match(written or "")
