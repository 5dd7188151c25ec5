"""When a sentence says that a relation holds, as written."""

import re
from typing import NamedTuple

from kg_pipeline.extract.relations.verbs import Time
from kg_pipeline.extract.terms import main_clause, validity
from kg_pipeline.text.date_expressions import dates_in

_DATED = re.compile(r"(?i)(?:^|\b(?:in|on|at|as\s+of|effective|since))\s*(?:the\s+)?$")
_RELATIVE = re.compile(r"(?i)(?:.*\s)?(?:yesterday|today|last|this|ago)\b")
_FRONTED = re.compile(r"(?i)(?:(?:back\s+)?in|on|as\s+of|since)\s+|")
_BOUND = re.compile(r"\s+(?:since|from|until|between)\s[^,;()]{1,60}")
_LASTED = re.compile(r"\bfor\s.*")
_REACH = 120


class Period(NamedTuple):
    valid_from: str | None = None
    valid_until: str | None = None
    ended: bool = False


def period_of(plain: str, opening: int, start: int, end: int, time: Time) -> Period:
    """Of a verb whose objects are followed by the words from `start` to `end`, in a sentence from `opening`."""
    tail = plain[start:end]
    if time == "holds":
        return Period(*validity(tail))
    if time == "held":
        # "Worked there for three years" does not say when they ended.
        first, last = validity(_LASTED.sub("", tail))
        if first and not last and re.search(r"\b(?:as\s+of|since|effective)\b", tail):
            return Period(None, first, True)
        # "In 2019, Tavi owned Kestrow" gives the one stretch of time that is known.
        during = None if first or last else _day_in(tail[:_REACH]) or _fronted_day(plain, opening, start)
        return Period(first or during, last or during, True)
    day = _day_in(tail[:_REACH]) or _fronted_day(plain, opening, start)
    return Period(day) if time == "begins" else Period(None, day, time == "ends")


def stated_period(plain: str, start: int, end: int) -> Period:
    """Of a post, which only a date right after it belongs to: "CTO of Quorvane since 2019"."""
    bound = _BOUND.match(plain, start, end)
    return Period(*validity(bound[0])) if bound else Period()


def _day_in(clause: str) -> str | None:
    day = next(dates_in(clause), None)
    before = clause[: day.start()] if day else ""
    if not day or re.search(r"[,;]|\b(?:and|but)\b", before) or main_clause(before) != before:
        return None
    return day[0] if _DATED.search(before) or _RELATIVE.match(day[0]) else None


def _fronted_day(plain: str, opening: int, end: int) -> str | None:
    lead = _FRONTED.match(plain, opening, end)
    start = lead.end() if lead else opening
    day = next((day for day in dates_in(plain, start, end) if day.start() == start), None)
    # April and June are people too.
    is_date = day and (day.start() > opening or _RELATIVE.match(day[0]) or day[0][0].isdigit())
    return day[0] if day and is_date else None
