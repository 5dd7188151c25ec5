"""How exactly a date was written. Tables hold a whole day beside it, so that dates compare as text."""

from datetime import date
from typing import Literal

Precision = Literal["day", "week", "month", "quarter", "half", "year"]

_MOST_DAYS: dict[Precision, int] = {"day": 1, "week": 7, "month": 31, "quarter": 92, "half": 184}


def precision_of(first: date, last: date) -> Precision:
    """The smallest unit of the calendar that is as long as these days."""
    return next((name for name, most in _MOST_DAYS.items() if (last - first).days < most), "year")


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
