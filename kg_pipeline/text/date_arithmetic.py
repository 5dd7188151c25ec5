"""Dates that are reckoned from another date: "a week from Friday", "the last Friday in June".

Each is taken apart into that other date, which may be reckoned in its turn, and the step from it.
"""

import re
from collections.abc import Callable
from datetime import date
from functools import partial
from typing import NamedTuple

from kg_pipeline.text.date_forms import DAYTIME, EDGE, FULL_WEEKDAY, LENGTH, MONTH_NAME, WEEKDAY_NAME, WEEKDAYS
from kg_pipeline.text.numerals import ORDINAL, UNDER_100, from_ordinal
from kg_pipeline.text.periods import DAY, Length, Period, around, count_of, length_of, one_day

_Parts = dict[str, str]

_BACK = "before|preceding|prior to|ahead of|short of|earlier than|sooner than|minus|ago"
_UNIT = "day|week|month|quarter|year"
_NEAR = rf"(?:today|tomorrow|yesterday|(?:next |this )?{WEEKDAY_NAME})"
_ANY_WEEKDAY = rf"(?:(?:next|this|last|this coming) )?(?P<weekday>{WEEKDAY_NAME})\.?"
_YEAR = r"\d{4}|(?:this|next|last) year"


class Composition(NamedTuple):
    base: str
    step: Callable[[Period], Period] = lambda period: period
    """Raises ValueError where there is no such day."""
    picks: bool = False
    """The step picks a part of the base."""
    repeats: bool = False
    """The base is the month or the like that is under way, or else the next: "the 15th"."""
    weekday: str | None = None
    """The day that the result is said to fall on."""


def composition_of(written: str) -> Composition | None:
    """`written` has single blanks."""
    written = re.sub(rf"(?<=[a-z])(?<!the){DAYTIME}", "", written.lower())
    for shape, compose in _SHAPES:
        if match := re.fullmatch(shape, written, re.ASCII):
            return compose({name: text for name, text in match.groupdict().items() if text})
    return None


def read_length(written: str) -> Length:
    """Of "6 months" or "a year and 2 weeks". Raises ValueError for anything else."""
    days = months = at = 0
    while part := re.compile(rf"(?ai:(?:^|,? (?:and |plus )?){LENGTH})\b").match(written.lower(), at):
        length = length_of(count_of(part["count"]) + (0.5 if part["and_half"] else 0), part["unit"])
        days, months, at = days + length.days, months + length.months, part.end()
    if not at or written[at:] not in ("", "'", "’"):
        raise ValueError("no length of time")
    return Length(days, months)


def _sign(parts: _Parts) -> int:
    return -1 if re.fullmatch(_BACK, parts.get("way", "")) else 1


def _base(parts: _Parts) -> str:
    return parts.get("base", "today").replace("now", "today")


def _edge(parts: _Parts) -> Composition:
    if parts.keys() & {"end", "start"}:
        base = re.sub(rf"^(?:the )?({_UNIT})$", r"this \1", parts["base"]).replace("this day", "today")
        return Composition(base, lambda period: one_day(period.last if "end" in parts else period.first))
    return Composition(parts["base"])


def _offset(parts: _Parts) -> Composition:
    def step(period: Period) -> Period:
        if period.first != period.last and not re.fullmatch(f"after|following|{_BACK}", parts.get("way", "")):
            raise ValueError("it may count from any of these days")
        sign = _sign(parts)
        day = period.last if sign > 0 else period.first
        if counted := re.fullmatch(rf"(\d\d?|{UNDER_100}) ({FULL_WEEKDAY})s", parts["length"]):
            return one_day(_weekday_beyond(day, counted[2], sign) + sign * 7 * (int(count_of(counted[1])) - 1) * DAY)
        length = read_length(parts["length"])
        # Six months after the end of Q3 is the end of March, not its 30th.
        slack = DAY * ("end of" in _base(parts) or (sign > 0 and period.first != period.last))
        return one_day(length.after(day + slack, sign) - slack)

    return Composition(_base(parts), step)


def _neighbour(parts: _Parts) -> Composition:
    """The day, the Friday or the month after another date, or before it."""
    unit, base, sign = parts["unit"], _base(parts), _sign(parts)

    def step(period: Period) -> Period:
        day = period.last if sign > 0 else period.first
        if re.fullmatch(_UNIT, unit):
            return around(day, unit, sign)
        return one_day(_weekday_beyond(day, unit, sign) + sign * 7 * (from_ordinal(parts.get("nth", "1st")) - 1) * DAY)

    return Composition(f"{base} {unit}" if base in ("next", "last") else base, step)


def _containing(parts: _Parts) -> Composition:
    def step(period: Period) -> Period:
        whole = around(period.first, parts.get("unit", "day"), 0)
        if whole.last < period.last:
            raise ValueError("there are several")
        return whole

    return Composition(parts["base"], step)


def _weekday_of_week(parts: _Parts) -> Composition:
    def step(period: Period) -> Period:
        week = period if period.precision == "week" else around(period.first, "week", 0)
        if week.last < period.last:
            raise ValueError("there are several")
        return one_day(_weekday_beyond(week.first - DAY, parts["weekday"], 1))

    return Composition(parts["base"], step)


def _nth(parts: _Parts) -> Composition:
    current = re.fullmatch("the (week|month|quarter|year)", parts.get("base", "the month"))
    base = f"this {current[1]}" if current else parts["base"]
    return Composition(base, partial(_part_of, parts), True, bool(current), parts.get("weekday"))


def _part_of(parts: _Parts, whole: Period) -> Period:
    """Weeks count from the period's first day, so that the second Friday is in the second week."""
    unit, count = parts.get("unit", "day"), int(count_of(parts.get("count", "1")))
    index = -1 if parts["nth"] in ("last", "final") else from_ordinal(parts["nth"]) - 1
    if "unit" not in parts and whole.precision != "month":
        raise ValueError("no day of a month")
    if unit == "half":
        middle = whole.first + 15 * DAY
        if whole.precision != "month" or index > 1:
            raise ValueError("no half of a month")
        return Period(middle, whole.last) if index else Period(whole.first, middle - DAY)
    is_weekday = unit[:3] in WEEKDAYS and unit != "month"
    length = length_of(count, "week" if is_weekday else unit)
    start = length.after(whole.last + DAY if index < 0 else whole.first, index)
    part = Period(start, length.after(start) - DAY)
    if is_weekday:
        part = one_day(_weekday_beyond(start - DAY, unit, 1))
    if not whole.first <= part.first <= part.last <= whole.last or (is_weekday and count != 1):
        raise ValueError("the period has no such part")
    return part


def _weekday_beyond(day: date, name: str, sign: int) -> date:
    return day + sign * ((sign * (WEEKDAYS.index(name[:3]) - day.weekday()) - 1) % 7 + 1) * DAY


def _in_year(parts: _Parts) -> Composition:
    return Composition(f"{parts['base']} {parts['year']}")


def _named_twice(parts: _Parts) -> Composition:
    return Composition(parts["base"], _containing(parts).step, weekday=parts.get("weekday"))


# The outermost step of a phrase is its first, so shapes that are known by their opening words come first.
_SHAPES: tuple[tuple[str, Callable[[_Parts], Composition]], ...] = (
    (rf"{EDGE}(?P<base>.+)", _edge),
    (
        rf"(?:the )?(?P<nth>{ORDINAL}|last|final)(?:(?: (?P<count>\d\d?|{UNDER_100}))?"
        rf" (?P<unit>{WEEKDAY_NAME}|{FULL_WEEKDAY}|day|week|month|quarter|half)s?)?"
        r" (?:of |in |(?<=day )(?=(?:this|next|last) month))(?P<base>.+)",
        _nth,
    ),
    (
        rf"(?:the )?(?:(?P<nth>{ORDINAL}) (?={FULL_WEEKDAY}))?(?P<unit>{_UNIT}|{FULL_WEEKDAY}) "
        rf"(?P<way>after|following|{_BACK}) (?P<base>.+)",
        _neighbour,
    ),
    (
        r"(?:the )?(?:(?P<unit>week|month|quarter)|morning|afternoon|evening|night) (?:of|commencing) (?P<base>.+)",
        _containing,
    ),
    (
        rf"(?:the )?(?P<weekday>{WEEKDAY_NAME}),? (?:of |in (?=the ))?"
        r"(?P<base>.*\b(?:week|fortnight)s?\b(?<!day week)(?<!day fortnight).*)",
        _weekday_of_week,
    ),
    (
        r"(?:in |exactly )?(?P<length>.+?(?:day|week|fortnight|month|quarter|year|half)s?['’]?) "
        rf"(?P<way>from|after|following|beyond|later than|{_BACK}) (?P<base>.+)",
        _offset,
    ),
    (rf"(?P<length>\w+ (?:week|fortnight)s?) (?:on )?(?P<base>{_NEAR})", _offset),
    (rf"(?P<base>{_NEAR}) (?P<unit>week|fortnight)", lambda parts: _offset(parts | {"length": f"a {parts['unit']}"})),
    (r"(?P<base>today|tomorrow) in (?P<length>.+)", _offset),
    (r"(?P<base>.+?) ?(?P<way>plus|minus|\+) ?(?P<length>.+)", _offset),
    (r"in (?P<length>.+?)(?: time)?", _offset),
    (r"(?P<length>.+) (?P<way>ago)", _offset),
    (
        rf"(?:{_ANY_WEEKDAY},? )?\(?(?:the )?(?P<nth>\d\d?(?:st|nd|rd|th|(?<=day \d)$|(?<=day \d\d)$))\)?"
        r"(?:,? (?P<base>(?:this|next|last) month))?",
        _nth,
    ),
    (rf"(?P<base>(?:this|next|last) month),? (?:on )?the (?P<nth>{ORDINAL})", _nth),
    (rf"(?P<year>{_YEAR}),? (?:in|on) (?P<base>.*\b(?:{MONTH_NAME}|q[1-4]).*)", _in_year),
    (rf"(?P<base>.+),? in (?P<year>{_YEAR})", _in_year),
    (
        rf"(?:{_ANY_WEEKDAY}|today|tomorrow|yesterday|(?:next|this) week),? (?:on )?\(?(?P<base>[^()]*\d[^()]*)\)?",
        _named_twice,
    ),
    (rf"(?P<day>{FULL_WEEKDAY}) (?P<which>next|last)", lambda parts: Composition(f"{parts['which']} {parts['day']}")),
)
