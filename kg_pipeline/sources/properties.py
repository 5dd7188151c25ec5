"""What a document's author or program declared: its title, date, channel and tags."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any
from unicodedata import normalize

from kg_pipeline.schema.documents import Notice
from kg_pipeline.text.dates import find_day, resolve

HEAD = 2000
"""How far into a text its title and its date are looked for."""

_DATE_LINE = re.compile(
    r"(?im)^[\W_]{0,8}(?:(?:meeting )?(?:date(?: (?:and|&) time)?|when|held on)"
    r"|(?P<made>(?:date )?(?:created|published|written)(?: (?:time|date|at|on))?))\b[ *_]*(?P<mark>[:|])(?P<value>.+)"
)
_NOT_ITS_DATE = re.compile(r"(?i)^[-|•]|\b(?:due|by|until|deadline|expires|next|from|to)\b")


def declared(properties: Mapping[str, Any], *keys: str) -> Any:
    """The first of the keys that has a value, in any letter case."""
    folded = {str(key).casefold(): value for key, value in properties.items()}
    return next((folded[key] for key in keys if folded.get(key) not in (None, "", [])), None)


def declared_text(properties: Mapping[str, Any], *keys: str) -> str | None:
    value = declared(properties, *keys)
    while isinstance(value, list):
        value = value[0] if value else None
    return None if value is None or isinstance(value, dict) else str(value).strip() or None


def declared_channel(properties: Mapping[str, Any]) -> str | None:
    channel = declared_text(properties, "via")
    return channel and normalize("NFKC", channel).casefold().removesuffix(".")


def declared_tags(properties: Mapping[str, Any]) -> list[str]:
    """Tags as a list, or as one string parted by commas or else by spaces."""
    value = declared(properties, "tags", "tag")
    if not isinstance(value, list):
        written = "" if value is None else str(value)
        value = re.split("[,;]", written) if re.search("[,;]", written) else written.split()
    tags = (str(tag).strip().lstrip("#") for tag in value if isinstance(tag, str | int))
    return list(dict.fromkeys(filter(None, tags)))


@lru_cache(maxsize=8192)
def iso_date(written: str) -> str | None:
    """A declared date in ISO 8601, keeping a time of day if it has one; None if it names no single day."""
    if re.match(r"\d{4}-\d\d-\d\d[T ]\d", written):
        with suppress(ValueError):
            return datetime.fromisoformat(written).isoformat()
    period = resolve(written, None)
    return period.first.isoformat() if period and period.first == period.last else day_in(written)


def day_in(*texts: str) -> str | None:
    """The first complete day in the first of these titles, lines or paths that has one."""
    return next((day.isoformat() for day in map(find_day, texts) if day), None)


def unreadable_date(written: str) -> str:
    return f'the date "{written}" is not one unambiguous day, and is not used. Write it as YYYY-MM-DD.'


def first_date(candidates: Iterable[str | None], name: str, warnings: list[Notice]) -> str | None:
    """The first that names one day, with a warning for each before it that does not."""
    for candidate in filter(None, candidates):
        if day := iso_date(candidate):
            return day
        warnings.append(Notice(name, unreadable_date(candidate)))
    return None


def date_line(text: str) -> str | None:
    """The value of a `Date:` line, or else of one that says when the page was made."""
    for line in sorted(_DATE_LINE.finditer(text, 0, HEAD), key=lambda line: bool(line["made"])):
        value, *others = line["value"].strip(" *_|:@").split("|")
        # A table's header names a column of dates, and gives none.
        if not (line["mark"] == "|" or line["made"] or others) or (re.search(r"\d", value) and len(others) < 2):
            return value.strip(" *_")
    return None


def written_date(text: str, title: str, name: str, warnings: list[Notice]) -> str | None:
    """From a `Date:` line, a line near the top that is only a date (as in a letter), the title or the path."""
    if day := first_date([date_line(text)], name, warnings):
        return day
    top = [line for line in text[:HEAD].split("\n") if line][:6]
    bare = (line for line in top if len(re.findall(r"[^\W\d]{3,}", line)) <= 2 and not _NOT_ITS_DATE.search(line))
    return day_in(*bare, title, name)


def first_heading(text: str) -> str | None:
    """Of a text that a reader has written as Markdown."""
    heading = re.search(r"^# (.+)", text[:HEAD], re.MULTILINE)
    return heading[1] if heading else None
