"""Rosters of entities, in CSV or a sheet. Each entity is a document of its own, so editing a row touches no other."""

import csv
import io
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from kg_pipeline.schema.documents import Document, Notice
from kg_pipeline.sources.files import UnreadableError, decode
from kg_pipeline.sources.formats.roster_columns import (
    NO_NAMES,
    Columns,
    columns_of,
    identifier,
    is_secret,
    is_secret_column,
    relation_of,
    why_no_roster,
)
from kg_pipeline.sources.formats.table_logs import TITLE_ROWS, Log, Row, find_log, log_document
from kg_pipeline.sources.properties import day_in
from kg_pipeline.sources.readers import Source, title_of
from kg_pipeline.sources.supplied import StatedFacts, StatedMention, StatedRelation, annotations

_HINT = re.compile(r"\"?sep=(.)\"?[,;\t ]*\n", re.IGNORECASE)
_DELIMITERS = ",;\t|"

HEAD = 100_000
"""As much of a table as tells what it lists."""
_NOTHING = re.compile(r"(?i)[-–—?]+|#?n/a|null")
_NOBODY = re.compile(r"(?i)none|tb[acd]|vacant|unknown|yes|no|true|false")
_HONORIFIC = re.compile(r"(?i)(?:mr|mrs|ms|mx|miss|dr|prof)\.?")
_ROW_NUMBER = re.compile(r"\d+")
_TYPES = {
    **dict.fromkeys(("people", "employee", "contractor", "staff", "individual"), "person"),
    **dict.fromkeys(("organisation", "org", "company"), "organization"),
    "place": "location",
}


class _Entity(NamedTuple):
    line: int
    name: str
    type: str
    values: dict[str, list[str]]
    """More than one where rows of the same name disagree."""


def read(source: Source) -> Iterator[tuple[str, Document]]:
    if not (text := unicodedata.normalize("NFC", decode(source.content))).strip():
        return
    delimiter = _log_delimiter(source.name, text[:HEAD])
    if delimiter and (log := find_log([*_rows(_without_hint(text), delimiter)], title_of(source.name))):
        yield from log_document(source, source.name, _aligned(source, log))
        return
    reason = _why_skipped(source.name, text[:HEAD])
    if reason or not (table := _table_in(text)) or not (columns := columns_of(table[0].cells)):
        skip(source, source.name, reason or NO_NAMES)
    else:
        yield from _documents(source, source.name, columns, table[1])


def read_sheet(
    source: Source, place: str, rows: list[Row], names: list[str], hidden: list[str]
) -> Iterator[tuple[str, Document]]:
    """`names` are those of the sheet and its file, and `hidden` the headers of the columns that it does not show."""
    reason = why_sheet_is_skipped(rows, names, hidden)
    width = max(len(row.cells) for row in rows)
    rows = [row._replace(cells=row.cells + [""] * (width - len(row.cells))) for row in rows]
    if reason or not (header := _fullest_header(rows)) or not (columns := columns_of(header.cells)):
        skip(source, place, reason or NO_NAMES)
        return
    named = {columns.keys.index(key) for key in columns.name if key in columns.keys}
    body = [row for row in rows if row.line > header.line and row.cells != header.cells and not row.is_banner]
    yield from _documents(replace(source, name=place), source.name, columns, [r for r in body if not r.voided & named])


def why_sheet_is_skipped(rows: list[Row], names: list[str], hidden: list[str]) -> str | None:
    """Its first rows are enough to tell."""
    if not (header := _fullest_header(rows)) or not (columns := columns_of(header.cells + hidden)):
        return NO_NAMES
    body = [row.cells for row in rows[:200] if row.line > header.line]
    reasons = [why_no_roster(name, columns, body) for name in names]
    return reasons[0] if all(reasons) else None


def _fullest_header(rows: list[Row]) -> Row | None:
    return max(_first_header(rows), key=lambda row: len(set(filter(None, row.cells))), default=None)


def skip(source: Source, place: str, reason: str) -> None:
    source.skipped.append(notice := Notice(place, reason))
    source.withheld.append(notice)


def _log_delimiter(name: str, head: str) -> str | None:
    """None unless the table is a decision log or an action list."""
    found = []
    for delimiter in _delimiters(head):
        rows = list(islice(_rows(_without_hint(head), delimiter, careful=False), TITLE_ROWS + 50))
        if log := find_log(rows, title_of(name)):
            found.append((len(log.header.cells), delimiter))
    return max(found)[1] if found else None


def _aligned(source: Source, log: Log) -> Log:
    """Without the rows whose cells have slipped, as after a bare comma in "$4,000"."""
    width = len(log.header.cells)
    for line, cells, *_ in log.rows:
        if any(cells[width:]):
            source.failed.append(Notice(f"{source.name}:{line}", _too_many_cells(len(cells), width)))
    return log._replace(rows=[row for row in log.rows if not any(row.cells[width:])])


def _too_many_cells(count: int, width: int) -> str:
    return f"this row has {count} cells, but the header {width}. Quote any cell that holds the delimiter."


def _documents(source: Source, file: str, columns: Columns, rows: list[Row]) -> Iterator[tuple[str, Document]]:
    """The source's name is the table's place, which in a workbook has the sheet's name too."""
    entities = _united(source, list(_entities(source, columns, rows)))
    namesakes = Counter(entity.name.casefold() for entity in entities.values())
    references: dict[str, tuple[str, str | None]] = {}
    identities = {}
    for key, entity in entities.items():
        identity = entity.values.get("id", [""])[0]
        # Equal ids merge entities across files, and every spreadsheet counts from 1.
        if _ROW_NUMBER.fullmatch(identity):
            identity = f"{source.name}#{identity}" if namesakes[entity.name.casefold()] > 1 else ""
        identities[key] = identity
        for handle in (*entity.values.get("id", []), *entity.values.get("email", [])):
            references[handle.casefold()] = entity.name, identity
    day = day_in(source.name)
    for key, entity in entities.items():
        text, facts = _described(entity, identities[key], references)
        name, stated = f"{source.name}#{key}", annotations(facts)
        more = {"source": file, "format": "roster", "published_at": day, "annotations": stated}
        yield f"{source.name}:{entity.line}", source.document(text, entity.name, id=name, **more)


def why_skipped_at_any_size(name: str, head: bytes) -> str | None:
    # Headers that are known are ASCII, in any encoding, and the head may end within a letter.
    text = "\n".join(head.replace(b"\0", b"").decode("ascii", errors="ignore").splitlines())
    return None if _log_delimiter(name, text) else _why_skipped(name, text)


def _why_skipped(name: str, head: str) -> str | None:
    if not (table := _table_in(head, careful=False)) or not (columns := columns_of(table[0].cells)):
        return NO_NAMES
    if {"id", "name", "type", "aliases", "mentions"} <= set(table[0].cells):
        return "a copy of an exported table"
    return why_no_roster(name, columns, (row.cells for row in table[1]))


def _table_in(text: str, careful: bool = True) -> tuple[Row, list[Row]] | None:
    """The header and the rows below it. Unless `careful`, these end without an error at one that cannot be read."""
    if not (found := _header_in(text)):
        return None
    line, delimiter = found
    header, *rows = (row for row in _rows(_without_hint(text), delimiter, careful) if row.line >= line)
    return header, [row for row in rows if row.cells != header.cells]


def _header_in(text: str) -> tuple[int, str] | None:
    """Its line, and the delimiter, which is the one that gives the fullest header."""
    headers = [
        (len(set(filter(None, row.cells))), -row.line, delimiter)
        for delimiter in _delimiters(text)
        for row in _first_header(_rows(_without_hint(text[:100_000]), delimiter, careful=False))
    ]
    if not headers:
        return None
    _, line, delimiter = max(headers, key=lambda header: header[:2])
    return -line, delimiter


def _delimiters(text: str) -> str:
    hint = _HINT.match(text)
    return hint[1] if hint and hint[1] not in '" ' else _DELIMITERS


def _without_hint(text: str) -> str:
    return "\n" + text[hint.end() :] if (hint := _HINT.match(text)) else text


def _first_header(rows: Iterable[Row]) -> list[Row]:
    """A row such as "Company,Quorvane" may stand above the header, so a later one with more cells counts too."""
    found: list[Row] = []
    widest = fullest = last_line = 0
    for row in islice(rows, TITLE_ROWS):
        width = max((n for n, cell in enumerate(row.cells, 1) if cell), default=0)
        # A row in the midst of a table is data, even if a cell of it says "name".
        starts_table = width > widest or (width == widest and row.line > last_line + 1 and not found)
        # Titles of groups of columns may stand right above it.
        filled = sum(map(bool, row.cells))
        if (starts_table or (filled > fullest and not found)) and columns_of(row.cells):
            found.append(row)
        widest, fullest, last_line = max(widest, width), max(fullest, filled), row.line
    return found


def _rows(text: str, delimiter: str, careful: bool = True) -> Iterator[Row]:
    # With one more line, which an unclosed quote would take in.
    reader = csv.reader(io.StringIO(f"{text}\n\0"), delimiter=delimiter, skipinitialspace=True)
    line = 1
    unclosed = 'a quote opens in this row and never closes. Close it, or write a quote inside a cell as "".'
    try:
        for cells in reader:
            if cells and cells[-1].endswith("\0"):
                if careful and cells != ["\0"]:
                    raise UnreadableError(unclosed, line)
            elif any(cleaned := [" ".join(cell.replace("\u200b", "").split()) for cell in cells]):
                yield Row(line, cleaned)
            line = reader.line_num + 1
    except csv.Error:
        if careful:
            too_long = f"a cell is past the limit of {csv.field_size_limit():,} characters and must be shortened"
            raise UnreadableError(f"{too_long}, or {unclosed}", line) from None


def _entities(source: Source, columns: Columns, rows: list[Row]) -> Iterator[_Entity]:
    width = len(columns.keys)
    # A header may go on in a second row, which then has no name.
    below = dict(zip(columns.keys, rows[0].cells if rows else (), strict=False))
    below = {} if any(map(below.get, columns.name)) else below
    secret = (key for key in columns.keys if is_secret_column(key) or is_secret_column(identifier(below.get(key, ""))))
    hidden = dict.fromkeys(secret, "this column")
    secret_columns = set(hidden)
    for line, cells, *_ in rows:
        place = f"{source.name}:{line}"
        if cells[0].startswith(("#", "```")) and not any(cells[1:]):
            continue
        if any(cells[width:]):
            source.failed.append(Notice(place, _too_many_cells(len(cells), width)))
            continue
        given = {key: cell for key, cell in zip(columns.keys, cells, strict=False) if cell}
        given = {key: cell for key, cell in given.items() if not _NOTHING.fullmatch(cell)}
        for key in [key for key, cell in given.items() if key in secret_columns or is_secret(key, cell)]:
            hidden.setdefault(key, "a cell of this column")
            del given[key]
        name = " ".join(given.pop(key) for key in columns.name if key in given)
        if not any(map(str.isalpha, name)) or name.casefold() in ("total", "grand total"):
            source.warnings.append(Notice(place, "this row has no name, and is left out. Name it, or delete it."))
            continue
        if len(cells) < width and not all(key.startswith("column_") for key in columns.keys[len(cells) :]):
            if secret_columns:
                reason = f"this row has {len(cells)} of {width} cells, so any may be a secret. Add its empty cells."
                source.failed.append(Notice(place, reason))
                continue
            reason = f"this row has {len(cells)} of {width} cells, and the last are taken as empty. Check its columns."
            source.warnings.append(Notice(place, reason))
        if _HONORIFIC.fullmatch(given.get("role", "")):
            given["honorific"] = given.pop("role")
        kind = identifier(given.pop("type", "")).rstrip("_") or columns.usual_type
        yield _Entity(line, name, _TYPES.get(kind, kind), {key: [cell] for key, cell in given.items()})
    for key, what in hidden.items():
        source.skipped.append(Notice(f"{source.name} ({key})", f"{what} looks like a secret, and is left out"))


def _united(source: Source, rows: list[_Entity]) -> dict[str, _Entity]:
    """By name, with the id where that alone tells namesakes apart."""
    ids = defaultdict(set)
    owners: dict[str, _Entity] = {}
    for row in rows:
        ids[row.name.casefold()].update(row.values.get("id", []))
    entities: dict[str, _Entity] = {}
    seen: set[tuple[int, str, str]] = set()
    for row in rows:
        place, given = f"{source.name}:{row.line}", row.values.get("id", [""])[0]
        if given and (owner := owners.setdefault(given, row)).name.casefold() != row.name.casefold():
            reason = f'the id "{given}" is also that of {owner.name} on line {owner.line}. Give each its own id.'
            source.failed.append(Notice(place, reason))
            continue
        key = f"{row.name} ({given})" if len(ids[row.name.casefold()]) > 1 else row.name
        first = entities.setdefault(key.casefold(), row)
        for column, [value] in row.values.items():
            known = first.values.setdefault(column, [])
            if value not in known[:1] and (first.line, column, value) not in seen:
                seen.add((first.line, column, value))
                known.append(value)
                if len(known) == 2:
                    reason = f"{row.name} is also on line {first.line}, with another {column}, and gets both. "
                    source.warnings.append(
                        Notice(place, reason + 'If they are two, tell them apart in an "id" column.')
                    )
    return entities


def _described(
    entity: _Entity, identity: str, references: dict[str, tuple[str, str | None]]
) -> tuple[str, StatedFacts]:
    properties: dict[str, Any] = {key: one[0] if len(one) == 1 else one for key, one in entity.values.items()}
    properties.pop("aliases", None)
    if (given := properties.pop("id", None)) and given != identity:
        properties["roster_id"] = given
    if identity:
        properties["id"] = identity
    subject = StatedMention(name=entity.name, type=entity.type, start=0, end=len(entity.name), properties=properties)
    facts = StatedFacts(method="manual", model="roster", mentions=[subject])
    text = f"{entity.name}\n"
    for key, value in ((key, value) for key, values in entity.values.items() for value in values):
        text += f"- {key.replace('_', ' ').strip()}: "
        start, end = len(text), len(text) + len(value)
        text += f"{value}\n"
        if key == "aliases":
            for alias in re.finditer(r"[^;|\s][^;|]*" if re.search("[;|]", value) else r"[^,\s][^,]*", value):
                name, at = alias[0].rstrip(), start + alias.start()
                facts.mentions.append(
                    StatedMention(name=name, type=entity.type, start=at, end=at + len(name), same_as=entity.name)
                )
        elif (meaning := relation_of(key)) and not _NOBODY.fullmatch(value):
            relation, kind = meaning
            name, known = references.get(value.casefold(), (value, None))
            is_name = name != value or not ("@" in value or key.endswith("_id") or not any(map(str.isalpha, value)))
            if is_name and name != entity.name and (relation != "WORKS_AT" or entity.type == "person"):
                facts.relations.append(StatedRelation(src=0, type=relation, tgt=len(facts.mentions), start=0, end=end))
                other = StatedMention(name=name, type=kind, start=start, end=end)
                other.properties = {"id": known} if known else {}
                facts.mentions.append(other)
    return text, facts
