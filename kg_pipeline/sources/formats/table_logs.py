"""Decision logs and action lists among the rows of a sheet or a CSV file, written as a table in a note would be."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from kg_pipeline.schema import limits
from kg_pipeline.schema.documents import Document, Notice
from kg_pipeline.sources.formats.roster_columns import (
    columns_of,
    identifier,
    is_secret,
    is_secret_column,
    lists_no_decisions,
)
from kg_pipeline.sources.marks import Cell, table
from kg_pipeline.sources.properties import written_date
from kg_pipeline.sources.readers import Source, title_of
from kg_pipeline.text.columns import is_status, is_voided, meaning_of, names_columns, objection_in, unit_in, verdict_of
from kg_pipeline.text.markers import STATUSES, role_of
from kg_pipeline.text.numerals import ILLEGIBLE

TITLE_ROWS = 20
"""Among how many rows a header is looked for."""

_NO_ENTRY = re.compile(
    r"(?i)(?:grand |sub.?)?totals?:?(?:\|.*)?|(?:\w+ )?(?:sub.?)?totals?(?: \w+)?:?(?:\|[\W\d]+)+|```.*"
)
_ALL_IN = re.compile(
    r"(?i)(?:\b(?:amounts?|figures|values|costs)\b[\w ]{0,12}\bin |^in |\((?:in |(?=[$€£¥])))([^;)\n]{1,24})"
)
_PROSE = re.compile(r"[^\W\d_]{2} [^\W\d_]")
_KIND = re.compile(r"(?:\w{1,30}_)?(?:(decision)|action|task|to_?do)s?(?:_(?:items|log|list|tracker|register))?[\d_]*")
_UNIT = re.compile(r"\(?(?:%|[kTM]?(?:[$€£¥]|USD|EUR|GBP|CHF) ?(?:[kKmM]|'?000s?)?)\)?")


class Row(NamedTuple):
    """One that has anything in it."""

    line: int
    cells: list[str]
    voided: frozenset[int] = frozenset()
    """The cells that had something which does not count, as when it is struck out."""
    is_banner: bool = False
    """Its only cell spans several columns."""
    errors: frozenset[int] = frozenset()
    """The formulas that have no result."""


class Log(NamedTuple):
    above: list[Row]
    header: Row
    rows: list[Row]
    """More tables may follow among them, each with its own header."""


def find_log(rows: list[Row], name: str) -> Log | None:
    """`name` is that of the sheet or the file."""
    for n, row in enumerate(rows[:TITLE_ROWS]):
        titles = [name, *(cell for above in rows[:n] for cell in above.cells[:5])]
        for cells in (row.cells, _named(row.cells, titles)):
            if _is_header(cells, rows[n + 1 : n + 51]):
                return Log(rows[:n], row._replace(cells=cells), rows[n + 1 :])
    return None


def _named(header: list[str], titles: list[str]) -> list[str]:
    """In "Action tracker", the column "Description" has the actions."""
    meanings = [*map(meaning_of, header)]
    kind = next(filter(None, map(_KIND.fullmatch, map(identifier, titles))), None)
    if not kind or "what" not in meanings or not {"owner", "due", "approver", "status"} & {*meanings}:
        return header
    at = max((n for n, meaning in enumerate(meanings) if meaning == "what"), key=lambda n: len(header[n]))
    return [*header[:at], "Decision" if kind[1] else "Action", *header[at + 1 :]]


def _is_header(cells: list[str], below: Sequence[Row]) -> bool:
    filled = [cell for cell in cells if cell]
    meanings = [meaning_of(cell) if cell else None for cell in cells]
    # A form has its labels and their values side by side.
    if len(filled) < 2 or (filled[0].endswith(":") and not filled[1].endswith(":")):
        return False
    has, keys = set(meanings), [*map(identifier, filled)]

    def under(*wanted: str) -> list[str]:
        at = [n for n, meaning in enumerate(meanings) if meaning in wanted]
        return [cell for row in below for n in at for cell in row.cells[n : n + 1]]

    # Programs log their actions and decisions too, at length and in codes.
    is_coded = len(below) >= 20 and not any(_PROSE.search(cell) for row in below for cell in row.cells)
    if is_coded and not has & {"approver", "what", "party"}:
        return False
    # A test has an outcome, and a ticket or a screen a resolution.
    vague = [key for key in keys if meaning_of(key) == "decided" and key.startswith(("outcome", "resolution"))]
    is_worded = any(key.startswith("resolution") for key in vague) and any(
        one.count(" ") > 2 for one in under("decided")
    )
    if ("task" in has and has & {"owner", "due"}) or meanings.count("decided") > len(vague) or is_worded:
        return not lists_no_decisions(keys, is_named=True)
    verdicts = {verdict_of(cell) for cell in under("status", "decided") if len(cell) > 5}
    # In a list of people, "Approver" says who would have to.
    is_signed = "approver" in has and (has & {"status", "what"} or "approver" not in keys or not columns_of(cells))
    has_matter = has & {"what", "amount", "granted", "percent"}
    return (
        bool(is_signed or verdicts & {"approved", "rejected"})
        and bool(has_matter)
        and not lists_no_decisions(keys, is_named=False)
    )


def log_document(source: Source, place: str, log: Log, sheet: str = "") -> Iterator[tuple[str, Document]]:
    sizes = (len(log.rows), "rows", limits.MOST_LOG_ROWS), (len(log.header.cells), "columns", limits.WIDEST_SHEET)
    for size, what, limit in sizes:
        if size > limit:
            cause = f"this log has {size:,} {what}, and the limit is {limit:,}."
            # So long a table of actions or statuses is a program's, and must not fail each run.
            is_kept = not {"decided", "approver"}.isdisjoint(map(meaning_of, log.header.cells))
            notices = source.failed if is_kept else source.warnings
            notices.append(Notice(place, f"{cause} Split it, or list it in .kgignore."))
            return
    lines = [line for row in log.above if (line := _line(source, place, row))]
    status = next(filter(None, map(_status_in, [*lines[-1:], sheet or title_of(source.name)])), "")
    unit = next((named for line in lines for found in _ALL_IN.findall(line) if any(named := unit_in(found))), ("", ""))
    # What stands under "Decision log" counts as decided, and so only the table may.
    said = (line for line in lines if verdict_of(line) != "approved" or not _status_in(line))
    above = "\n\n".join(sorted(said, key=lambda line: role_of(line) is not None))
    if body := _tables(source, place, [log.header, *log.rows], status, unit):
        title = ": ".join(filter(None, [title_of(source.name), sheet]))
        day = written_date(above, title, place, source.warnings)
        yield place, source.document(f"{above}\n\n{body}\n".lstrip(), title, id=place, format="table", published_at=day)


def _status_in(title: str) -> str:
    """A title such as "Rejected requests" gives one to the rows below it."""
    words = re.sub(r"(?i)(?: (?:requests|items|decisions|proposals|purchases|approvals?))?:?$", "", title)
    return words if is_status(words) and (words.casefold() == "approved" or objection_in(words)) else ""


def _tables(source: Source, place: str, rows: Sequence[Row], usual: str, unit: tuple[str, str]) -> str:
    """`usual` is the status, and `unit` the currency and scale, that the titles give."""
    blocks: list[str] = []
    grid, status = _Grid(rows[0].cells), usual
    for n, row in enumerate(rows[1:], 1):
        filled = [at for at, cell in enumerate(row.cells) if cell]
        is_apart = row.line > rows[n - 1].line + 1 or not grid.rows
        lone = row.cells[filled[0]] if len(filled) == 1 and not grid.holds_secret(filled[0]) else ""
        own = _status_in(lone) if lone and not row.voided and grid.meaning(filled[0]) != "status" else ""
        if names_columns(row.cells) and (n == 1 or _is_header(row.cells, rows[n + 1 : n + 51])):
            blocks.append(grid.text(status, unit))
            status = usual if grid.rows else status
            # Under titles of groups of columns, the second row names each of them.
            grid = _Grid(row.cells, grid if n == 1 else None)
        elif n == 1 and all(_UNIT.fullmatch(row.cells[at]) for at in filled):
            pairs = zip_longest(rows[0].cells, row.cells, fillvalue="")
            grid = _Grid([f"{name} ({given.strip('()')})" if given else name for name, given in pairs])
        elif own or (lone and (row.is_banner or _is_remark(rows, n) or role_of(lone) not in (None, *STATUSES))):
            blocks += grid.text(status, unit), "" if own else _line(source, place, row)
            grid.rows, status = [], own or usual
        elif filled and not _NO_ENTRY.fullmatch("|".join(filter(None, row.cells))):
            grid.add(source, place, row, may_be_header=is_apart)
    return "\n\n".join(filter(None, [*blocks, grid.text(status, unit)]))


def _is_remark(rows: Sequence[Row], n: int) -> bool:
    """Of a lone cell: whether it stands apart, as "Last updated in May" does below the table."""
    return rows[n].line > rows[n - 1].line + 1 and not rows[n].voided


def _line(source: Source, place: str, row: Row) -> str:
    """Of a title or a remark outside the table. It may be a label with its value."""
    filled = [cell for cell in row.cells if cell]
    line = f"{filled[0].rstrip(':')}: {filled[1]}" if len(filled) == 2 else "; ".join(filled)
    if is_secret("", line) or any(is_secret_column(identifier(label)) for label in filled[:-1]):
        _report(source, f"{place}:{row.line}", "this row looks like a secret, and is left out")
        return ""
    # A CSV file may have been pasted with its code fence, within which nothing is said.
    return "" if line.startswith("```") else line


def _report(source: Source, place: str, reason: str) -> None:
    if (notice := Notice(place, reason)) not in source.skipped[-50:]:
        source.skipped.append(notice)


class _Grid:
    """One table, without its secrets."""

    def __init__(self, header: list[str], above: "_Grid | None" = None) -> None:
        upper = dict(enumerate(above._header)) if above else {}
        self._header: list[str] = [cell or upper.get(n, "") for n, cell in enumerate(header)]
        names = [*enumerate(header), *upper.items()]
        self._secret = {n for n, cell in names if is_secret_column(identifier(cell)) or is_secret("", cell)}
        self.rows: list[dict[int, str]] = []

    def _name(self, column: int) -> str:
        return self._header[column] if column < len(self._header) else ""

    def meaning(self, column: int) -> str | None:
        return meaning_of(self._name(column))

    def holds_secret(self, column: int) -> bool:
        return column in self._secret

    def add(self, source: Source, place: str, row: Row, may_be_header: bool) -> None:
        cells = {n: cell for n, cell in enumerate(row.cells) if cell}
        if may_be_header and not any(char.isdigit() for cell in cells.values() for char in cell):
            # A table of another kind may start here.
            self._secret |= {
                n for n, cell in cells.items() if cell.count(" ") < 2 and is_secret_column(identifier(cell))
            }
        secret = {n for n, cell in cells.items() if n in self._secret or is_secret("", cell)}
        for n in sorted(secret):
            what = "this column" if n in self._secret else "a cell of this column"
            name = "" if is_secret("", self._name(n)) else identifier(self._name(n))
            _report(source, f"{place} ({name or f'column_{n + 1}'})", f"{what} looks like a secret, and is left out")
        cells |= {n: ILLEGIBLE for n in row.errors if self.meaning(n) in ("amount", "granted", "percent")}
        if not is_voided(self._header, row.voided | secret):
            self.rows.append({n: cell for n, cell in cells.items() if n not in secret})

    def text(self, status: str, unit: tuple[str, str]) -> str:
        """What titles say goes into the table, since its rows may be read far from them."""
        if not self.rows:
            return ""
        named = {n: cell for n, cell in enumerate(self._header) if cell and n not in self._secret}
        columns = sorted({*named, *(n for row in self.rows for n in row)})
        for n, cell in named.items():
            lacking = " ".join(given for given, own in zip(unit, unit_in(cell), strict=True) if given and not own)
            named[n] += f" ({lacking})" if lacking and self.meaning(n) in ("amount", "granted") else ""
        is_lacking = status and not {"status", "task"} & {*map(self.meaning, columns)}
        lines = [[Cell(row.get(n, "")) for n in columns] for row in (named, *self.rows)]
        return table([*line, Cell(status if n else "Status")] if is_lacking else line for n, line in enumerate(lines))
