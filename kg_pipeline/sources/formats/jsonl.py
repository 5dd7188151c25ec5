"""JSON Lines: one document a line, unless the lines are the turns of one conversation.

Turns are `{speaker, timestamp, text}`, and make one document of a file, which may still be growing.
"""

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from difflib import get_close_matches
from functools import lru_cache
from itertools import islice
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_json

from kg_pipeline.schema import limits
from kg_pipeline.schema.documents import Document, Notice, Turn
from kg_pipeline.schema.errors import did_you_mean
from kg_pipeline.schema.ids import digest_bytes
from kg_pipeline.schema.readers import KEYS
from kg_pipeline.sources import properties
from kg_pipeline.sources.conversations import with_turns
from kg_pipeline.sources.files import UnreadableError, decode
from kg_pipeline.sources.readers import Lines, Source
from kg_pipeline.sources.supplied import Annotations, SuppliedDecision, SuppliedDocument
from kg_pipeline.sources.turns import Said, clock, day_named, storable, transcript

_SHAPE = 'Each line is one turn, such as {"speaker": "Tavi", "timestamp": "2026-05-12T09:30:00Z", "text": "…"}.'
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_OFFSET = re.compile(r"(?:(\d{1,3}):)?(\d{1,3}):(\d\d)(?:[.,]\d+)?")
_TIME_OF_DAY = re.compile(r"(?i)\s([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?\s?([ap]m)?$")

_LIST = re.compile(r"\s*\[[ \t]*(?:\n\s*\{|\{.*,[ \t]*\n)")


def read(source: Source) -> Iterator[tuple[str, Document]]:
    # A file that is being written may end in the middle of a character, where a whole line ends in ASCII.
    whole = source.content.rstrip(bytes(range(0x80, 0x100)))
    if _LIST.match(text := decode(whole), 0, 100_000):
        raise UnreadableError("this is one JSON list, not JSON Lines. Write one object a line, as `jq -c '.[]'` does.")
    if _holds_turns(text):
        return _read_turns(source, text)
    text = text if whole is source.content else decode(source.content)
    return read_lines(source.name, text, source.failed, source.warnings, source.lines)


def _each_line(text: str) -> Iterator[str]:
    """As `text.split("\\n")`, without a second copy of a large file."""
    start = 0
    while (end := text.find("\n", start)) >= 0:
        yield text[start:end]
        start = end + 1
    yield text[start:]


def _holds_turns(text: str) -> bool:
    """The first line that has an `id` or a `speaker` decides."""
    for line in islice(_each_line(text), 20):
        try:
            keys = _entry(line).keys()
        except UnreadableError:
            continue
        if keys & {"id", "speaker"}:
            return "id" not in keys
    return bool(re.match(r'(?i)\s*\{(?!.*"id").*"speaker"', text[:2000]))


def _read_turns(source: Source, text: str) -> Iterator[tuple[str, Document]]:
    lines = text.split("\n")
    said: list[Said] = []
    header: dict[str, Any] = {}
    readers: dict[str, Any] = {}
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        place = f"{source.name}:{number}"
        entry = None
        try:
            entry = _entry(line)
            readers = _with_readers(readers, entry)
            if not said and entry.keys() & {"title", *KEYS} and not entry.keys() & {"speaker", "text"}:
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
        title = storable(properties.declared_text(header, "title") or "")
        day = next(dates, None) or declared or day_named(source.name)
        via = None if _is_correspondence(turns) else "meeting"
        about = {"format": "turns", "published_at": day, "via": via, "metadata": json.dumps(readers)}
        yield source.name, source.document(text, title, turns=turns, **about)


def _with_readers(metadata: dict[str, Any], entry: dict[str, Any]) -> dict[str, Any]:
    """Where a line or a call names readers more than once, each counts, under a key with one more space."""
    inner = entry.get("metadata")
    for key, value in (*entry.items(), *(inner.items() if isinstance(inner, dict) else ())):
        if key.casefold() in KEYS and value not in (one for name, one in metadata.items() if name.strip() == key):
            metadata = metadata | {key + " " * sum(name.strip() == key for name in metadata): value}
    return metadata


def _is_correspondence(turns: list[Turn]) -> bool:
    """A call has times of day, and is over by the next one."""
    moments = [at for turn in turns if "-" in (at := turn["at"] or "")]
    return bool(moments) and (all("T" not in at for at in moments) or len({at[:10] for at in moments}) > 2)


def check_turn(line: str) -> str | None:
    """Why a line would not be read in full as a turn."""
    warnings: list[Notice] = []
    try:
        _said(_entry(line), "", warnings)
    except UnreadableError as error:
        return str(error)
    return warnings[0].reason if warnings else None


def _overlong(line: str) -> str | None:
    """Why a line of JSON is not even parsed."""
    if len(line) <= limits.LONGEST_JSON_LINE:
        return None
    return f"{limits.too_long('this line', len(line), limits.LONGEST_JSON_LINE)} Split it into several."


def _entry(line: str) -> dict[str, Any]:
    if reason := _overlong(line):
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


def read_lines(
    name: str, text: str, failed: list[Notice], warnings: list[Notice], lines: Lines | None = None
) -> Iterator[tuple[str, Document]]:
    """Each good line's place and document. A bad line is added to `failed`, and stops nothing."""
    lines = lines or Lines()
    # Not splitlines(): JSON strings may hold U+2028 and its like unescaped.
    for number, line in enumerate(_each_line(text), 1):
        if not line.strip():
            continue
        place, warned = f"{name}:{number}", len(warnings)
        if reason := _overlong(line):
            failed.append(Notice(place, reason))
            continue
        if (hashed := digest_bytes(line.encode(errors="surrogatepass"))) in lines.known and hashed not in lines.passed:
            lines.passed[hashed] = lines.known[hashed]
            continue
        try:
            supplied = SuppliedDocument.model_validate_json(line.lstrip("\ufeff"))
        except ValidationError as error:
            failed.append(Notice(place, _explain(error.errors()[0])))
            continue
        if reason := _why_refused(supplied):
            failed.append(Notice(place, reason))
            continue
        document = _document(name, place, supplied, warnings)
        if len(warnings) == warned:
            lines.parsed[hashed] = document
        yield place, document


def _why_refused(line: SuppliedDocument) -> str | None:
    if len(line.id) > limits.LONGEST_ID:
        return f"{limits.too_long('its id', len(line.id), limits.LONGEST_ID)} Shorten it."
    for n, decision in enumerate(line.decisions):
        for end in (decision.src, decision.tgt):
            if isinstance(end, str) and re.fullmatch(r"[0-9]{1,9}", end) and int(end) < len(line.mentions):
                return (
                    f'"{end}" in decisions[{n}] could be a name or mention {end}. '
                    "Write the index without quotes, or give a fuller name."
                )
    return None


def _document(name: str, place: str, line: SuppliedDocument, warnings: list[Notice]) -> Document:
    extra = line.model_extra or {}
    for key in extra:
        if meant := _fields_like(key[:100].casefold()):
            warnings.append(Notice(place, f'the key "{key}" is kept only as metadata. Did you mean "{meant[0]}"?'))
    metadata = _with_readers(extra | line.metadata, extra)
    written = line.published_at or properties.declared_text(metadata, "date")
    annotated = line.mentions or line.relations or line.decisions
    document = Document(
        id=line.id,
        source=name,
        format="jsonl",
        title=line.title or line.id,
        text=line.text,
        published_at=properties.first_date([written], place, warnings),
        uri=line.uri,
        via=properties.declared_channel(metadata),
        tags=properties.declared_tags(metadata),
        metadata=to_json(dict(sorted(metadata.items())), inf_nan_mode="null").decode(),
        annotations=line.model_dump_json(include=set(Annotations.model_fields), exclude_defaults=True)
        if annotated
        else None,
    )
    return with_turns(document, warnings)


@lru_cache(maxsize=1024)
def _fields_like(key: str) -> list[str]:
    return get_close_matches(key, SuppliedDocument.model_fields, n=1, cutoff=0.8)


def _explain(problem: Any) -> str:
    shape = 'Each line is one object, such as {"id": "a", "text": "…"}.'
    path = [part for part in problem["loc"] if not str(part).startswith("constrained-")]
    field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")
    match problem["type"]:
        case "json_invalid" if "recursion limit" in problem["ctx"]["error"]:
            return f"{limits.too_deep('this line')} Flatten it."
        case "json_invalid":
            return f"this is not valid JSON ({problem['ctx']['error'].replace('line 1 ', '')}). {shape}"
        case "model_type" if not field:
            return f"this is not a JSON object. {shape}"
        case "missing":
            return f'"{field}" is missing.' + (f" {shape}" if len(path) == 1 else " Add it.")
        case "extra_forbidden":
            return f'unknown key "{field}".{did_you_mean(path[-1], SuppliedDecision.model_fields)}'
        case "value_error":
            return f"{problem['ctx']['error']}."
    return f'"{field}" {problem["msg"].removeprefix("Input ")}, but is {json.dumps(problem["input"])[:60]}.'
