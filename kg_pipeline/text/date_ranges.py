"""A range as written, taken apart into two dates that `dates` can read."""

import re
from collections.abc import Iterator

from kg_pipeline.text.date_forms import MONTH_NAME

_TO = r"(?i) ?(?:[-–—]|\.\.) ?| (?:to|through|thru|until|till) "
_BARE_DAY = r"(?i)(?:the )?\d\d?(?:st|nd|rd|th)?(?:,? \d{4})?"


def possible_ends(written: str) -> Iterator[tuple[str, str]]:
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
