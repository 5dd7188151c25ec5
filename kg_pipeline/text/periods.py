"""Runs of whole days, and the calendar's arithmetic on them."""

from datetime import date, timedelta
from typing import Literal, NamedTuple

from kg_pipeline.text.numerals import from_words

# How exactly a date was written. Tables hold a whole day beside it, so that dates compare as text.
Precision = Literal["day", "week", "month", "quarter", "half", "year"]

_MOST_DAYS: dict[Precision, int] = {"day": 1, "week": 7, "month": 31, "quarter": 92, "half": 184}

DAY = timedelta(days=1)
_DAYS_IN = {"day": 1, "week": 7, "fortnight": 14}
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}


def at_precision(day: str, precision: str | None) -> str:
    """An ISO day with no more detail than is known: "2024-Q3"."""
    known = date.fromisoformat(day)
    year, week, _ = known.isocalendar()
    return {
        "week": f"{year}-W{week:02}",
        "month": day[:7],
        "quarter": f"{day[:4]}-Q{(known.month + 2) // 3}",
        "half": f"{day[:4]}-H{(known.month + 5) // 6}",
        "year": day[:4],
    }.get(precision or "day", day)


class Period(NamedTuple):
    """A run of whole days, both ends included."""

    first: date
    last: date

    @property
    def precision(self) -> Precision:
        """The smallest unit of the calendar that is as long as these days."""
        return next((name for name, most in _MOST_DAYS.items() if (self.last - self.first).days < most), "year")


class Length(NamedTuple):
    """A duration, in two parts since neither converts to the other."""

    days: int
    months: int

    def after(self, day: date, times: int = 1) -> date:
        return _add_months(day, times * self.months) + times * self.days * DAY


def count_of(written: str) -> float:
    if written in ("a", "an", "another"):
        return 1.0
    return float(written if written[0].isdigit() else from_words(written) or 0)


def length_of(count: float, unit: str) -> Length:
    days, months = count * _DAYS_IN.get(unit, 0), count * _MONTHS_IN.get(unit, 0)
    if days % 1 or months % 1:
        raise ValueError("not a whole number of days or months")
    return Length(int(days), int(months))


def around(anchor: date, unit: str, step: int) -> Period:
    """The calendar day, week, month, quarter or year that is `step` away from the anchor's."""
    if unit == "day":
        return one_day(anchor + step * DAY)
    if unit == "week":
        monday = anchor + (7 * step - anchor.weekday()) * DAY
        return Period(monday, monday + 6 * DAY)
    size = _MONTHS_IN[unit]
    first = _add_months(anchor.replace(day=1), step * size - (anchor.month - 1) % size)
    return whole_months(first.year, first.month, size)


def one_day(day: date) -> Period:
    return Period(day, day)


def whole_months(year: int, month: int, count: int) -> Period:
    return Period(date(year, month, 1), _month_end(year, month + count - 1))


def _add_months(day: date, count: int) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + count, 12)
    end = _month_end(year, month + 1)
    return end.replace(day=min(day.day, end.day))


def _month_end(year: int, month: int) -> date:
    return date(year, 12, 31) if month == 12 else date(year, month + 1, 1) - DAY
