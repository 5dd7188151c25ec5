"""The days and times that a chat gives its messages, in whatever order its owner's phone writes them."""

import re
from contextlib import suppress
from datetime import date
from functools import cache

from kg_pipeline.text.dates import resolve

_NUMERIC = re.compile(r"(\d\d?)([-/.])(\d\d?)(?:\2(\d{4}|\d\d))?")
_CLOCK = re.compile(r"(?i)(\d+)[:.](\d+)(?:[:.](\d+))?(?:[.,]\d+)?(?: ?([ap]))?")


class Calendar:
    """One file's days. All of them together settle whether the day or the month comes first."""

    def __init__(self, written: list[str], known: date | None) -> None:
        self._known, self._day = known, cache(self._read)
        numeric = [one for one in dict.fromkeys(written) if _NUMERIC.fullmatch(one)]
        readings = {order: [self._numeric(one, order) for one in numeric] for order in ("dmy", "mdy")}
        orders = {order: [day for day in days if day] for order, days in readings.items() if all(days)}
        if len(orders) > 1:
            # Dotted dates are day first, a chat runs forward, and the note's own date is likely one of its days.
            fit = {
                order: (order == "dmy" and "." in "".join(numeric), days == sorted(days), known in days)
                for order, days in orders.items()
            }
            orders = {order: days for order, days in orders.items() if fit[order] == max(fit.values())}
        self._order = next(iter(orders)) if len({tuple(days) for days in orders.values()}) == 1 else None
        self.doubt = None
        if not self._order:
            self.doubt = (
                f'the chat\'s dates, such as "{numeric[0]}", could have the day or the month first, and are not used. '
                'Add a first line with the day of its first message, as "Date: YYYY-MM-DD".'
            )

    def moment(self, day: str | None, time: str | None) -> str | None:
        """In ISO 8601. With no day, a time of day or the time into a recording as HH:MM:SS."""
        found, clock = self._day(day) if day else None, _clock(time, bool(day)) if time else None
        if found:
            return f"{found}T{clock}" if clock and clock < "24" and max(clock.split(":")) < "60" else str(found)
        return clock

    def _read(self, written: str) -> date | None:
        if parts := _NUMERIC.fullmatch(written):
            return self._numeric(written, self._order) if self._order and (parts[4] or self._known) else None
        period = resolve(written, self._known, prefer="past")
        return period.first if period and period.first == period.last else None

    def _numeric(self, written: str, order: str) -> date | None:
        left, _, right, year = next(iter(_NUMERIC.findall(written)))
        day, month = map(int, (left, right) if order == "dmy" else (right, left))
        with suppress(ValueError):
            if year:
                return date(int(year) + 2000 * (len(year) == 2), month, day)
            known = self._known or date(2000, 12, 31)
            return min(
                (date(known.year + step, month, day) for step in (0, -1) if self._known or not step),
                key=lambda one: abs(one - known),
            )
        return None


def _clock(written: str, is_of_a_day: bool) -> str | None:
    if not (parts := _CLOCK.match(written)):
        return None
    hour, minute, second = (int(part or 0) for part in parts.groups()[:3])
    if parts[4]:
        hour = hour % 12 + 12 * (parts[4].lower() == "p")
    elif not parts[3] and not is_of_a_day:
        # "12:31" may be minutes into a recording or an hour of the day.
        return None
    return f"{hour:02}:{minute:02}:{second:02}"
