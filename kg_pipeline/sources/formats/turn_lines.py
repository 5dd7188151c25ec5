"""JSON Lines of turns, `{speaker, timestamp, text}`: one document a file, which may still be growing."""

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from pathlib import PurePosixPath
from typing import Any

from kg_pipeline.schema import limits
from kg_pipeline.schema.documents import Document, Notice
from kg_pipeline.sources import properties
from kg_pipeline.sources.decoding import UnreadableError, each_line
from kg_pipeline.sources.readers import Source
from kg_pipeline.sources.turns import Said, clock, day_named, storable, transcript

_SHAPE = 'Each line is one turn, such as {"speaker": "Tavi", "timestamp": "2026-05-12T09:30:00Z", "text": "…"}.'
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_OFFSET = re.compile(r"(?:(\d{1,3}):)?(\d{1,3}):(\d\d)(?:[.,]\d+)?")
_TIME_OF_DAY = re.compile(r"(?i)\s([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?\s?([ap]m)?$")


def holds_turns(text: str) -> bool:
    """The first line that has an `id` or a `speaker` decides."""
    for line in islice(each_line(text), 20):
        try:
            keys = _entry(line).keys()
        except UnreadableError:
            continue
        if keys & {"id", "speaker"}:
            return "id" not in keys
    return bool(re.match(r'(?i)\s*\{(?!.*"id").*"speaker"', text[:2000]))


def read_turns(source: Source, text: str) -> Iterator[tuple[str, Document]]:
    lines = text.split("\n")
    said: list[Said] = []
    header: dict[str, Any] = {}
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        place = f"{source.name}:{number}"
        entry = None
        try:
            entry = _entry(line)
            if not said and "title" in entry and not entry.keys() & {"speaker", "text"}:
                header = entry
            else:
                said.append(_said(entry, place, source.warnings))
        except UnreadableError as error:
            if entry is not None or number < len(lines):
                source.failed.append(Notice(place, f"{error} {_SHAPE}"))
    text, turns = transcript(said)
    dates = (turn["at"] for turn in turns if "-" in (turn["at"] or ""))
    declared = properties.iso_date(properties.declared_text(header, "date") or "") if header else None
    if turns:
        document = Document(
            id=source.name,
            source=source.name,
            format="turns",
            title=storable(properties.declared_text(header, "title") or PurePosixPath(source.name).stem),
            text=text,
            published_at=next(dates, None) or declared or day_named(source.name),
            via="meeting",
            turns=turns,
        )
        yield source.name, document


def check_turn(line: str) -> str | None:
    """Why a line would not be read in full as a turn."""
    warnings: list[Notice] = []
    try:
        _said(_entry(line), "", warnings)
    except UnreadableError as error:
        return str(error)
    return warnings[0].reason if warnings else None


def overlong(line: str) -> str | None:
    """Why a line of JSON is not even parsed."""
    if len(line) <= limits.LONGEST_JSON_LINE:
        return None
    return f"{limits.too_long('this line', len(line), limits.LONGEST_JSON_LINE)} Split it into several."


def _entry(line: str) -> dict[str, Any]:
    if reason := overlong(line):
        raise UnreadableError(reason)
    try:
        entry = json.loads(line.lstrip("\ufeff"))
    except RecursionError:
        raise UnreadableError(limits.too_deep("this line")) from None
    except ValueError as error:
        raise UnreadableError(f"this is not valid JSON ({getattr(error, 'msg', 'a number is too long')}).") from None
    if not isinstance(entry, dict):
        raise UnreadableError("this is not a JSON object.")
    return {key.strip().casefold(): value for key, value in entry.items()}


def _said(entry: dict[str, Any], place: str, warnings: list[Notice]) -> Said:
    speaker, text = entry.get("speaker"), entry.get("text")
    if not isinstance(text, str):
        raise UnreadableError('"text" is missing, or is not a string.')
    if isinstance(speaker, dict | list):
        raise UnreadableError('"speaker" is not a name.')
    written = properties.declared_text(entry, "timestamp", "time", "ts", "start")
    at = _moment(storable(written)) if written else None
    if written and not at:
        warnings.append(Notice(place, properties.unreadable_date(storable(written[:60]))))
    # Diarisation numbers the voices that it cannot name.
    return Said(f"Speaker {speaker}" if isinstance(speaker, int | float) else speaker, text, at)


def _moment(written: str) -> str | None:
    if offset := _OFFSET.fullmatch(written):
        hours, minutes, whole = map(int, offset.groups("0"))
        return clock(hours * 3600 + minutes * 60 + whole)
    if not _NUMBER.fullmatch(written):
        return _dated(written)
    if (number := float(written)) < 1e6:
        return clock(number)
    # Since 1970, in whichever of seconds, milli-, micro- and nanoseconds gives a year from 1973 to 2286.
    seconds = next((number / unit for unit in (1, 1e3, 1e6, 1e9) if 1e8 <= number / unit < 1e10), None)
    return datetime.fromtimestamp(int(seconds), UTC).isoformat() if seconds else None


def _dated(written: str) -> str | None:
    """A day in any spelling, with the time that follows it."""
    day, time = properties.iso_date(written), _TIME_OF_DAY.search(written)
    if not day or "T" in day or not time:
        return day
    hour = int(time[1]) % 12 + 12 * (time[4].lower() == "pm") if time[4] else int(time[1])
    return f"{day}T{hour:02}:{time[2]}:{time[3] or '00'}"
