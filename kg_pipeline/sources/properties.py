"""A document's title, date, channel and tags, from what its author or its program declared."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from kg_pipeline.model.dates import find_day, resolve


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
    return channel and channel.casefold()


def declared_tags(properties: Mapping[str, Any]) -> list[str]:
    """Tags as a list, or as one string parted by commas or else by spaces."""
    value = declared(properties, "tags", "tag")
    if not isinstance(value, list):
        written = "" if value is None else str(value)
        value = re.split("[,;]", written) if re.search("[,;]", written) else written.split()
    tags = (str(tag).strip().lstrip("#") for tag in value if isinstance(tag, str | int))
    return list(dict.fromkeys(filter(None, tags)))


def iso_date(written: str) -> str | None:
    """A declared date in ISO 8601, keeping a time of day if it has one; None if it names no single day."""
    if re.match(r"\d{4}-\d\d-\d\d[T ]\d", written):
        try:
            return datetime.fromisoformat(written).isoformat()
        except ValueError:
            pass
    period = resolve(written, None)
    day = period.first if period and period.first == period.last else find_day(written)
    return day.isoformat() if day else None


def unreadable_date(written: str) -> str:
    return f'the date "{written}" is not one unambiguous day, and is not used. Write it as YYYY-MM-DD.'
