"""English dates as written, resolved against a document's date and never against the clock."""

import re
from datetime import date, timedelta
from functools import cache
from typing import Literal, NamedTuple

from kg_pipeline.model.date_forms import DATE, DAYS_IN_NAMES, DURATION, FORMS, LENGTH, MONTHS, WEEKDAYS
from kg_pipeline.model.date_ranges import possible_ends
from kg_pipeline.model.numerals import from_words
from kg_pipeline.model.precision import Precision, precision_of

__all__ = ["DATE", "DURATION", "Period", "Prefer", "duration_end", "find_day", "recurs", "resolve", "resolve_ends"]

Prefer = Literal["future", "past", "nearest"]
_Parts = dict[str, str]

_DAY = timedelta(days=1)
_DAYS_IN = {"day": 1, "week": 7, "fortnight": 14}
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_STEPS = {"next": 1, "coming": 1, "last": -1, "previous": -1, "past": -1}
_NAMED_DAYS = {"today": 0, "tonight": 0, "tomorrow": 1, "yesterday": -1}
_ORDINALS = {"first": "1", "second": "2", "third": "3", "fourth": "4"}
_INITIALS = {"d": "day", "w": "week", "m": "month", "q": "quarter", "y": "year"}
_YEARLY = {"month", "quarter", "half", "left"}
_LONGEST = 200


class Period(NamedTuple):
    """A run of whole days, both ends included."""

    first: date
    last: date

    @property
    def precision(self) -> Precision:
        return precision_of(self.first, self.last)


def resolve(written: str, anchor: date | None, *, prefer: Prefer = "future") -> Period | None:
    """The days that a date or a range names; None if it is neither, impossible, ambiguous, or lacks its anchor.

    `prefer` chooses among the occurrences of "Q3" or "Friday", unless one of them contains the anchor.
    """
    ends = resolve_ends(written, anchor, prefer=prefer)
    return ends and Period(ends[0].first, ends[1].last)


def resolve_ends(written: str, anchor: date | None, *, prefer: Prefer = "future") -> tuple[Period, Period] | None:
    """The two ends of a range, each with its own precision. One date is both of its ends."""
    written = _tidy(written)
    if (parts := _read(written)) is not None:
        period = _placed(parts, anchor, prefer)
        return period and (period, period)
    for left, right in possible_ends(written):
        if (first := _read(left)) is None or (last := _read(right)) is None:
            continue
        opening, closing = _both(first, last, anchor, prefer)
        if opening and closing and opening.first <= closing.last and not _is_backward(first, last):
            return opening, closing
    return None


def recurs(written: str) -> bool:
    """Whether a date comes round again, as "March" and "Friday" do, so that another date may say which is meant."""
    return _recurs(_read(_tidy(written)) or {})


def duration_end(written: str, start: date) -> date | None:
    """The last day of a term such as "6 months" whose first day is `start`."""
    match = re.fullmatch(f"(?ai:{LENGTH})", _tidy(written))
    if match is None:
        return None
    try:
        days, months = _length(_parts(match))
        after = _add_months(start, months) + days * _DAY
        # A month from 31 January ends with February: the missing days have already been cut.
        last = after if months and after.day < start.day else after - _DAY
    except (ValueError, OverflowError):
        return None
    return last if last >= start else None


def find_day(text: str) -> date | None:
    """The first complete, unambiguous day in a line, a title or a file's path."""
    found: list[tuple[int, date]] = []
    for shape in DAYS_IN_NAMES:
        for match in re.finditer(shape, text):
            try:
                found.append((match.start(), _period(_parts(match), None, "future").first))
            except ValueError:
                continue
            break
    return min(found)[1] if found else None


@cache
def _forms() -> list[re.Pattern[str]]:
    return [re.compile(f"(?ai:{form})") for form in FORMS]


def _tidy(written: str) -> str:
    written = " ".join(written.split()).strip(".,;:!? ")
    return written if len(written) <= _LONGEST else ""


def _parts(match: re.Match[str]) -> _Parts:
    return {name: text.lower() for name, text in match.groupdict().items() if text}


def _read(written: str) -> _Parts | None:
    return next((_parts(match) for form in _forms() if (match := form.fullmatch(written))), None)


def _placed(parts: _Parts, anchor: date | None, prefer: Prefer) -> Period | None:
    try:
        period = _period(parts, anchor, prefer)
    except (ValueError, OverflowError):
        return None
    if parts.keys() & {"end", "initial", "closing"}:
        return _one(period.last)
    return _one(period.first) if "start" in parts else period


def _recurs(parts: _Parts) -> bool:
    is_fixed = parts.keys() & {"year", "which", "which_year", "which_week"}
    return bool(parts.keys() & {*_YEARLY, "weekday"}) and not is_fixed


def _both(first: _Parts, last: _Parts, anchor: date | None, prefer: Prefer) -> tuple[Period | None, Period | None]:
    """An end that recurs is the occurrence nearest to the other end."""
    closing = _placed(last, anchor, "future")
    if closing and _recurs(first):
        opening = _placed(first, closing.first, "past")
        is_running = prefer == "future" and opening and anchor and opening.first <= anchor
        if is_running or not _recurs(last):
            return opening, closing
    opening = _placed(first, anchor, prefer)
    return opening, _placed(last, opening.first, "future") if opening and _recurs(last) else closing


def _is_backward(first: _Parts, last: _Parts) -> bool:
    """Whether it is a slip such as "May 14-12", which would otherwise read as almost a year."""
    both = first.keys() & last.keys()
    return (
        "day" in both
        and "year" not in both
        and first["month"] == last["month"]
        and int(first["day"]) > int(last["day"])
    )


def _period(parts: _Parts, anchor: date | None, prefer: Prefer) -> Period:
    if "fiscal" in parts:
        raise ValueError("a fiscal year may start in any month")
    if "year" in parts:
        return _in_year(parts, _year(parts["year"]))
    if anchor is None:
        raise ValueError("relative, with nothing to be relative to")
    if "which_year" in parts:
        return _in_year(parts, anchor.year + _STEPS.get(parts["which_year"], 0))
    step = _STEPS.get(parts.get("which", ""), 0)
    if parts.keys() & _YEARLY:
        return _choose(_yearly(parts, anchor), anchor, step, prefer)
    if "weekday" in parts:
        day = anchor + (WEEKDAYS.index(parts["weekday"][:3]) - anchor.weekday()) * _DAY
        if "which_week" in parts:
            return _one(day + 7 * _STEPS.get(parts["which_week"], 0) * _DAY)
        return _choose([_one(day + days * _DAY) for days in (-7, 0, 7)], anchor, step, prefer)
    if "named_day" in parts:
        return _one(anchor + _NAMED_DAYS[parts["named_day"]] * (2 if "beyond" in parts else 1) * _DAY)
    if "count" in parts:
        days, months = _length(parts)
        sign = -1 if "ago" in parts else 1
        return _one(_add_months(anchor, sign * months) + sign * days * _DAY)
    return _around(anchor, parts.get("unit") or _INITIALS[parts.get("initial", "d")], step)


def _in_year(parts: _Parts, year: int) -> Period:
    if "left" in parts:
        left, right = int(parts["left"]), int(parts["right"])
        if parts["mark"] == "." or left > 12 or left == right:
            return _one(date(year, right, left))
        if right > 12:
            return _one(date(year, left, right))
        raise ValueError("either number could be the month")
    if "month" in parts:
        month = _month(parts["month"])
        if month != _month(parts.get("month_again", parts["month"])):
            raise ValueError("two different months")
        return _one(date(year, month, int(parts["day"]))) if "day" in parts else _months(year, month, 1)
    for name, size in (("quarter", 3), ("half", 6)):
        if name in parts:
            number = _ORDINALS.get(parts[name], parts[name])[0]
            index = 12 // size if parts[name] in ("last", "final") else int(number)
            return _months(year, (index - 1) * size + 1, size)
    return _months(year, 1, 12)


def _yearly(parts: _Parts, anchor: date) -> list[Period]:
    """The occurrences around the anchor of something that names no year."""
    periods = []
    # Leap days can be eight years apart.
    for year in range(anchor.year - 8, anchor.year + 9):
        try:
            periods.append(_in_year(parts, year))
        except ValueError:
            continue
    # "Tuesday, May 5" says which of the years nearby is meant.
    fitting = [
        period
        for period in periods
        if WEEKDAYS[period.first.weekday()] == parts.get("weekday", "")[:3] and abs((period.first - anchor).days) < 366
    ]
    return fitting if len(fitting) == 1 else periods


def _choose(periods: list[Period], anchor: date, step: int, prefer: Prefer) -> Period:
    past = [period for period in periods if period.last < anchor][-1:]
    current = [period for period in periods if period.first <= anchor <= period.last]
    future = [period for period in periods if period.first > anchor][:1]
    if step:
        ranked = future if step > 0 else past
    elif prefer == "nearest":
        ranked = current + sorted(future + past, key=lambda period: max(period.first - anchor, anchor - period.last))
    else:
        ranked = current + (future + past if prefer == "future" else past + future)
    if not ranked:
        raise ValueError("no year has such a day")
    return ranked[0]


def _around(anchor: date, unit: str, step: int) -> Period:
    """The calendar day, week, month, quarter or year that is `step` away from the anchor's."""
    if unit == "day":
        return _one(anchor + step * _DAY)
    if unit == "week":
        monday = anchor + (7 * step - anchor.weekday()) * _DAY
        return Period(monday, monday + 6 * _DAY)
    size = _MONTHS_IN[unit]
    first = _add_months(anchor.replace(day=1), step * size - (anchor.month - 1) % size)
    return _months(first.year, first.month, size)


def _length(parts: _Parts) -> tuple[int, int]:
    """A duration as days or as months, since neither converts to the other."""
    written = parts["count"]
    count = 1.0 if written in ("a", "an") else float(written if written[0].isdigit() else from_words(written) or 0)
    count += 0.5 if "and_half" in parts else 0
    days, months = count * _DAYS_IN.get(parts["unit"], 0), count * _MONTHS_IN.get(parts["unit"], 0)
    if days % 1 or months % 1:
        raise ValueError("not a whole number of days or months")
    return int(days), int(months)


def _year(written: str) -> int:
    year = int(written.lstrip("'’"))
    # Two digits pivot as in POSIX.
    return year if len(written) == 4 else year + (2000 if year < 69 else 1900)


def _month(written: str) -> int:
    return int(written) if written.isdigit() else MONTHS.index(written[:3]) + 1


def _one(day: date) -> Period:
    return Period(day, day)


def _months(year: int, month: int, count: int) -> Period:
    return Period(date(year, month, 1), _month_end(year, month + count - 1))


def _month_end(year: int, month: int) -> date:
    return date(year, 12, 31) if month == 12 else date(year, month + 1, 1) - _DAY


def _add_months(day: date, count: int) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + count, 12)
    end = _month_end(year, month + 1)
    return end.replace(day=min(day.day, end.day))
