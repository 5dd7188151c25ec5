"""A property's value as people and programs give it, read as its declared type. Nothing is guessed."""

import json
import math
import re
from collections.abc import Sequence
from datetime import date, datetime
from typing import Any

from kg_pipeline.text import dates, quantities
from kg_pipeline.text.numerals import IN_DIGITS, IN_WORDS, MAGNITUDE, SCALES, from_digits, from_words

_TRUTHS = dict.fromkeys(("true", "yes", "y", "on", "1"), True) | dict.fromkeys(("false", "no", "n", "off", "0"), False)
# Of the short scales only "k": "5m" may be metres or minutes.
_NUMBER = rf"(?ai:(?P<digits>{IN_DIGITS})(?: ?(?P<scale>k|{MAGNITUDE}))?|(?P<words>{IN_WORDS}))"
_WANTED = {
    "integer": "a whole number",
    "float": "a number",
    "money": "one amount of money",
    "percent": "one percentage",
    "boolean": "yes or no",
    "date": 'one whole day, such as 2026-05-12 or "12 May 2026"',
}
_LONGEST = 200
_EXACT = 2**53


def read_value(given: Any, kind: str, values: Sequence[str]) -> str | float | bool:
    if not isinstance(given, str | int | float | date):
        raise ValueError(f"{shown(given)} is not a single value")
    written = json.dumps(given) if isinstance(given, bool) else str(given)
    text = " ".join(written.split())
    value: str | float | bool | None
    match kind:
        case "text":
            return written
        case "string":
            return text
        case "enum":
            fitting = [one for one in values if " ".join(one.split()).casefold() == text.casefold()]
            if not fitting:
                raise ValueError(f"{shown(given)} is not one of {', '.join(values)}")
            return text if text in fitting else fitting[0]
        case _ if len(text) > _LONGEST:
            value = None
        case "boolean":
            value = _TRUTHS.get(text.casefold())
        case "date":
            value = _day(text)
        case _:
            value = _number(given, text, kind)
    if value is None:
        raise ValueError(f"{shown(given)} is not {_WANTED[kind]}")
    return value


def shown(given: Any) -> str:
    text = json.dumps(given, ensure_ascii=False, default=str)
    return text if len(text) <= 60 else f"{text[:59]}…"


def _day(text: str) -> str | None:
    if re.match(r"\d{4}-\d\d-\d\d", text):
        try:
            return datetime.fromisoformat(text).date().isoformat()
        except ValueError:
            return None
    period = dates.resolve(text, None)
    return period.first.isoformat() if period and period.first == period.last else None


def _number(given: Any, text: str, kind: str) -> float | None:
    sign, unsigned = (-1, text[1:]) if text.startswith(("-", "−")) else (1, text.removeprefix("+"))
    if isinstance(given, int | float) and not isinstance(given, bool):
        value: float | None = abs(float(given))
    elif kind == "money" and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", unsigned):
        raise ValueError(f"{shown(given)} is thousands in much of Europe, and a fraction elsewhere")
    else:
        value = _bare(unsigned)
    if value is None and kind in ("money", "percent"):
        value = _with_unit(unsigned, kind)
    elif value is not None and kind == "percent" and 1 < value < math.inf:
        raise ValueError(f'{shown(given)} may be a fraction or a percentage; write "{value:g}%" or {value / 100:g}')
    if value is None or not math.isfinite(value) or (kind == "integer" and not value.is_integer()):
        return None
    if kind == "integer" and value >= _EXACT:
        raise ValueError(f"{shown(given)} has too many digits to be compared exactly; declare it as a string")
    return sign * value


def _bare(text: str) -> float | None:
    if not (number := re.fullmatch(_NUMBER, text)):
        return float(text) if re.fullmatch(r"\d+(?:\.\d+)?[eE][-+]?\d+", text) else None
    value = from_words(number["words"]) if number["words"] else from_digits(number["digits"])
    return None if value is None else float(value * SCALES.get((number["scale"] or "").lower(), 1))


def _with_unit(text: str, kind: str) -> float | None:
    found = quantities.read_quantities(text)
    # The figure has to be all there is: "under $5" and "$5 a seat" are not $5.
    if found.written != (text,) or re.search(r"[-−–~] ?[\d.]", text):
        return None
    return found.amount if kind == "money" else found.percent
