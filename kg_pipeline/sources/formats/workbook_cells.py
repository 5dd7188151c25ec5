"""A cell's value as text, with the unit that its number format shows, and in full where that would round it."""

import re
from datetime import date, datetime, time
from decimal import Decimal
from functools import lru_cache

from kg_pipeline.text.columns import SCALE_NAMES, unit_in

_LITERAL = re.compile(r'\[\$([^\]-]*)[^\]]*\]|"([^"]*)"|\\(.)|\[[^\]]*\]|[_*].|([$€£¥₹])')
_CURRENCY = re.compile(r"[A-Z]{0,2}[$€£¥₹₩₪₽₺]|[TM]?[A-Z]{3}|kr\.?|zł|Fr\.|Kč")
_SCALE = re.compile(r"(?i)k|m|mn|bn?")


def shown(value: object, format: str) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case int() | float():
            return _number(value, format)
        case datetime():
            return value.date().isoformat() if value.time() == time() else value.isoformat(" ", "minutes")
        case date() | time():
            return value.isoformat()
    return "" if value is None else str(value)


def is_blanked(value: object, format: str) -> bool:
    """Formats such as ";;;" hide what a cell holds."""
    sections = format.split(";")
    return sections[3:4] == [""] if isinstance(value, str) else len(sections) > 1 and not sections[0]


@lru_cache(maxsize=256)
def _parsed(format: str) -> tuple[str, str]:
    """The words that a positive number is shown with, and the rest of its pattern."""
    section = format.split(";")[0]
    words = "".join("".join(found) for found in _LITERAL.findall(section))
    return words.strip(" ()-"), _LITERAL.sub(lambda found: found[3] if found[3] in ("-", " ") else "", section).strip()


def _number(value: float, format: str) -> str:
    words, pattern = _parsed(format)
    # Excel itself keeps 15 digits, and the rest is the noise of binary fractions.
    exact = Decimal(value if isinstance(value, int) else f"{value:.15g}")
    if "%" in pattern:
        return f"{_digits(round(exact * 100, 4))}%"
    if re.fullmatch(r"0[0 -]+0", pattern) and isinstance(value, int) and 0 <= value < 10 ** pattern.count("0"):
        # An id keeps its zeros, and a number such as 000-00-0000 the shape that shows it to be a secret.
        return pattern.replace("0", "{}").format(*str(value).zfill(pattern.count("0")))
    exact = round(exact, 2) if _CURRENCY.fullmatch(words) else exact
    # Each comma after the digits divides what is shown by a thousand, whatever its words call that.
    if commas := re.search(r"[0#?](,{1,3})(?![0#?,])", pattern):
        words = unit_in(words)[0]
        # Named, or "Cost ($k)" above it would multiply it again. A format with conditions has several scales.
        if not re.search(r"\[[<>=]", format):
            exact /= (scale := 1000 ** len(commas[1]))
            words += SCALE_NAMES[scale]
    currency = _CURRENCY.search(words)
    unit = _CURRENCY.sub("", words).strip()
    sign, digits = "-" * (exact < 0), _digits(abs(exact), "," in pattern)
    if re.search(r"\.\d$" if currency and not unit else r"\.\d{3}$", digits):
        # Some would read 1.234 as a thousand and more.
        digits += "0"
    number = digits + (unit if unit == "%" or _SCALE.fullmatch(unit) else f" {unit}").rstrip()
    if not currency:
        return sign + number
    return f"{sign}{number} {currency[0]}" if currency[0][-1] not in "$€£¥₹₩₪₽₺" else f"{sign}{currency[0]}{number}"


def _digits(number: Decimal, is_grouped: bool = False) -> str:
    return format(number.normalize(), ",f" if is_grouped else "f")
