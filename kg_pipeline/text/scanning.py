"""What the readers of amounts share: a figure, and ways to look around it that keep a scan linear."""

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from typing import Literal

from kg_pipeline.text.date_forms import MONTH_NAME

Kind = Literal["amount", "percent"]

_LABEL = (
    r"(?:#|\b(?:ticket|issue|pr|bug|order|invoice|release|version|tier|phase|plan|option|item|step|level|sprint|room"
    rf"|section|project|no\.|{MONTH_NAME}\.?) )$"
)
_LABEL_REACH = 12


@dataclass
class Figure:
    """A number with its unit. `kind` is None for one that measures neither; `value` is None if it cannot be read."""

    start: int
    end: int
    value: Decimal | None
    kind: Kind | None = None
    currency: str | None = None
    # "5,000 pesos" names a currency, but not which.
    is_currency_in_doubt: bool = False
    scaled: bool = False
    # Nothing ties it to a unit or a name, so it may share its neighbour's unit: the 10 of "10-15%".
    free: bool = False
    # "A discount of 15" could be either kind.
    either: bool = False


@cache
def pattern(source: str) -> re.Pattern[str]:
    """Compiled on first use, so that importing costs nothing."""
    return re.compile(source, re.ASCII | re.IGNORECASE)


def preceded_by(source: str, text: str, position: int, reach: int = 60) -> re.Match[str] | None:
    """Search a bounded stretch before `position`, which keeps the whole scan linear. `source` ends in `$`."""
    return pattern(source).search(text, max(0, position - reach), position)


def is_numbered(text: str, position: int) -> bool:
    """Whether the number at `position` names something, as in "ticket 12" and "May 12"."""
    return bool(preceded_by(_LABEL, text, position, _LABEL_REACH))


def is_year(number: re.Match[str]) -> bool:
    return bool(pattern(r"(?:19|20)\d\d").fullmatch(number[0]))
