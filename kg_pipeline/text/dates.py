"""English dates as written, resolved against a document's date and never against the clock."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from functools import cache
from typing import Literal

from kg_pipeline.text.date_arithmetic import composition_of, read_length
from kg_pipeline.text.date_forms import DAYS_IN_NAMES, FORMS, MONTH_NAME, MONTHS, WEEKDAYS
from kg_pipeline.text.numerals import from_ordinal
from kg_pipeline.text.periods import DAY, Period, around, one_day, whole_months

_TO = r"(?i) ?(?:[-–—]|\.\.) ?| (?:to|through|thru|until|till) "
_BARE_DAY = r"(?i)(?:the )?\d\d?(?:st|nd|rd|th)?(?:,? \d{4})?"

Prefer = Literal["future", "past", "nearest"]
_Parts = dict[str, str]

_STEPS = {"next": 1, "coming": 1, "last": -1, "previous": -1, "past": -1}
_NAMED_DAYS = {"today": 0, "tonight": 0, "tomorrow": 1, "yesterday": -1}
_ORDINALS = {"first": "1", "second": "2", "third": "3", "fourth": "4"}
_INITIALS = {"d": "day", "w": "week", "m": "month", "q": "quarter", "y": "year"}
_YEARLY = {"month", "quarter", "half", "left"}
_LONGEST = 200


def resolve(written: str, anchor: date | None, *, prefer: Prefer = "future") -> Period | None:
    """The days that a date or a range names; None if it is neither, impossible, ambiguous, or lacks its anchor.

    `prefer` chooses among the occurrences of "Q3" or "Friday", unless one of them contains the anchor.
    """
    ends = resolve_ends(written, anchor, prefer=prefer)
    return ends and Period(ends[0].first, ends[1].last)


def resolve_ends(written: str, anchor: date | None, *, prefer: Prefer = "future") -> tuple[Period, Period] | None:
    """The two ends of a range, each with its own precision. One date is both of its ends."""
    written = _tidy(written)
    if period := _single(written, anchor, prefer):
        return period, period
    for left, right in _possible_ends(written):
        opening, closing = _both(left, right, anchor, prefer)
        if opening and closing and opening.first <= closing.last and not _is_backward(left, right):
            return opening, closing
    return None


def recurs(written: str) -> bool:
    """Whether a date comes round again, as "March" and "Friday" do, so that another date may say which is meant."""
    if (parts := _read(_tidy(written))) is None:
        composition = composition_of(_tidy(written))
        return composition is not None and (composition.repeats or recurs(composition.base))
    is_fixed = parts.keys() & {"year", "which", "which_year", "which_week"}
    return bool(parts.keys() & {*_YEARLY, "weekday"}) and not is_fixed


def duration_end(written: str, start: date) -> date | None:
    """The last day of a term such as "6 months" whose first day is `start`."""
    try:
        length = read_length(_tidy(written))
        after = length.after(start)
        # A month from 31 January ends with February: the missing days have already been cut.
        last = after if not length.days and after.day < start.day else after - DAY
    except (ValueError, OverflowError):
        return None
    return last if last >= start else None


def find_day(text: str) -> date | None:
    """The first complete, unambiguous day in a line, a title or a file's path."""
    found: list[tuple[int, date]] = []
    for shape in DAYS_IN_NAMES:
        for match in re.finditer(shape, text):
            with suppress(ValueError):
                found.append((match.start(), _period(_parts(match), None, "future").first))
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


def _single(written: str, anchor: date | None, prefer: Prefer) -> Period | None:
    try:
        return _reckoned(written, anchor, prefer)
    except (ValueError, OverflowError):
        return None


def _reckoned(written: str, anchor: date | None, prefer: Prefer) -> Period:
    if (parts := _read(written)) is not None:
        period = _period(parts, anchor, prefer)
        return one_day(period.last) if parts.keys() & {"initial", "closing"} else period
    if (composition := composition_of(written)) is None:
        raise ValueError("no date")
    base = _reckoned(composition.base, anchor, prefer)
    period = composition.step(base)
    # Like "May 4", "the first Monday in May" is next year's once that day is over.
    is_over = anchor and prefer == "future" and period.last < anchor
    if anchor and (is_over or (prefer == "past" and period.first > anchor)) and composition.picks and recurs(written):
        period = composition.step(_reckoned(composition.base, base.last + DAY if is_over else base.first - DAY, prefer))
    if composition.weekday and composition.weekday[:3] != WEEKDAYS[period.first.weekday()]:
        raise ValueError("it falls on another day of the week")
    return period


def _possible_ends(written: str) -> Iterator[tuple[str, str]]:
    """Each way to cut the text in two. There may be several, since a hyphen also joins the parts of one date."""
    opening = re.match(r"(?i)(?:from|(between)) ", written)
    rest = written[opening.end() :] if opening else written
    for cut in re.finditer("(?i) and " if opening and opening[1] else _TO, rest):
        yield _completed(rest[: cut.start()], rest[cut.end() :])


def _completed(left: str, right: str) -> tuple[str, str]:
    """An end that is only a number takes its month, or its century, from the other."""
    if re.fullmatch(r"\d{4}", left) and re.fullmatch(r"\d\d", right):
        return left, left[:2] + right
    if re.fullmatch(_BARE_DAY, left) and (month := _month_of_day(right)):
        return f"{month} {left}", right
    if re.fullmatch(_BARE_DAY, right) and (month := _month_of_day(left)):
        return left, f"{month} {right}"
    return left, right


def _month_of_day(written: str) -> str | None:
    month = re.search(rf"(?ai)\b{MONTH_NAME}", written)
    return month[0] if month and re.search(r"(?<![\d'’])\d\d?(?!\d)", written) else None


def _both(first: str, last: str, anchor: date | None, prefer: Prefer) -> tuple[Period | None, Period | None]:
    """An end that recurs is the occurrence nearest to the other end."""
    closing = _single(last, anchor, "future")
    if closing and recurs(first):
        opening = _single(first, closing.first, "past")
        is_running = prefer == "future" and opening and anchor and opening.first <= anchor
        if is_running or not recurs(last):
            return opening, closing
    opening = _single(first, anchor, prefer)
    return opening, _single(last, opening.first, "future") if opening and recurs(last) else closing


def _is_backward(left: str, right: str) -> bool:
    """Whether it is a slip such as "May 14-12", which would otherwise read as almost a year."""
    first, last = _read(left) or {}, _read(right) or {}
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
        day = anchor + (WEEKDAYS.index(parts["weekday"][:3]) - anchor.weekday()) * DAY
        if "which_week" in parts:
            return one_day(day + 7 * _STEPS.get(parts["which_week"], 0) * DAY)
        # "Starting Monday", said on a Tuesday, is not yesterday.
        days = [one_day(day + offset * DAY) for offset in (-7, 0, 7)]
        return _choose(days, anchor, step, "future" if prefer == "nearest" else prefer)
    if "named_day" in parts:
        return one_day(anchor + _NAMED_DAYS[parts["named_day"]] * DAY)
    return around(anchor, parts.get("unit") or _INITIALS[parts.get("initial", "d")], step)


def _in_year(parts: _Parts, year: int) -> Period:
    if "left" in parts:
        left, right = int(parts["left"]), int(parts["right"])
        if parts["mark"] == "." or left > 12 or left == right:
            return one_day(date(year, right, left))
        if right > 12:
            return one_day(date(year, left, right))
        raise ValueError("either number could be the month")
    if "month" in parts:
        month = _month(parts["month"])
        if month != _month(parts.get("month_again", parts["month"])):
            raise ValueError("two different months")
        if "nth" in parts:
            return one_day(date(year, month, from_ordinal(parts["nth"])))
        return one_day(date(year, month, int(parts["day"]))) if "day" in parts else whole_months(year, month, 1)
    for name, size in (("quarter", 3), ("half", 6)):
        if name in parts:
            number = _ORDINALS.get(parts[name], parts[name])[0]
            index = 12 // size if parts[name] in ("last", "final") else int(number)
            return whole_months(year, (index - 1) * size + 1, size)
    return whole_months(year, 1, 12)


def _yearly(parts: _Parts, anchor: date) -> list[Period]:
    """The occurrences around the anchor of something that names no year."""
    periods = []
    # Leap days can be eight years apart.
    for year in range(anchor.year - 8, anchor.year + 9):
        with suppress(ValueError):
            periods.append(_in_year(parts, year))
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


def _year(written: str) -> int:
    year = int(written.lstrip("'’"))
    # Two digits pivot as in POSIX.
    return year if len(written) == 4 else year + (2000 if year < 69 else 1900)


def _month(written: str) -> int:
    return int(written) if written.isdigit() else MONTHS.index(written[:3]) + 1
