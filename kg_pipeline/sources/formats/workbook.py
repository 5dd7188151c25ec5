"""Excel workbooks. A sheet is read if it is a decision log, an action list or a roster, and skipped as data if not."""

import re
import unicodedata
import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple
from xml.etree import ElementTree

from openpyxl import load_workbook
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.cell.rich_text import CellRichText
from openpyxl.packaging.relationship import get_dependents, get_rels_path
from openpyxl.utils import get_column_letter, range_boundaries
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import WorkSheetParser

from kg_pipeline.schema import limits
from kg_pipeline.schema.documents import Document, Notice
from kg_pipeline.sources.files import UnreadableError
from kg_pipeline.sources.formats import office, roster
from kg_pipeline.sources.formats.table_logs import TITLE_ROWS, Row, find_log, log_document
from kg_pipeline.sources.formats.workbook_cells import is_blanked, shown
from kg_pipeline.sources.marks import Mark, Run, said
from kg_pipeline.sources.readers import Source, title_of
from kg_pipeline.text.columns import meaning_of

_KIND = office.Kind("Excel", "workbook", ".xlsx", streamed="xl/worksheets/")
_ON = ("1", "true")
_UNNAMED = re.compile(r"(?i)(?:sheet|tabelle|feuille?|hoja|blad|foglio) ?\d*")
_NEVER_CALCULATED = re.compile(rb'fullCalcOnLoad="(?:1|true)"')
_Area = tuple[int, int, int, int]
_HEAD = TITLE_ROWS + 50
"""Rows that tell what a sheet is."""


def read(source: Source) -> Iterator[tuple[str, Document]]:
    if office.is_skipped(source, _KIND):
        return
    # The library warns of each feature that it would not save again.
    with office.unpacked(source.content, _KIND) as parts, warnings.catch_warnings(action="ignore"):
        cut = {name: _closed(xml) for name, xml in parts.items() if isinstance(xml, office.Head)}
        parts |= cut
        book = load_workbook(office.packed(parts), read_only=True, data_only=True, keep_links=False, rich_text=True)
        if len(book.sheetnames) < len(re.findall(rb"<(?:\w+:)?sheet ", index := parts.get("xl/workbook.xml", b""))):
            raise LookupError("The library passes over a sheet whose part is missing.")
        is_stale = bool(_NEVER_CALCULATED.search(index))
        documents = [
            one
            for sheet in book.worksheets
            for one in _read_sheet(source, sheet, is_stale, sheet._worksheet_path in cut)
        ]
    yield from documents


def _closed(head: bytes) -> bytes:
    """The start of a sheet, as a sheet."""
    *_, last = re.finditer(rb"</(\w+:|)row>", head)
    return head[: last.end()] + b"</%bsheetData></%bworksheet>" % (last[1], last[1])


def _read_sheet(source: Source, worksheet: Any, is_stale: bool, is_cut: bool) -> Iterator[tuple[str, Document]]:
    place = f"{source.name}#{worksheet.title}"
    if worksheet.sheet_state != "visible":
        source.skipped.append(Notice(place, "a hidden sheet"))
        return
    title = "" if _UNNAMED.fullmatch(worksheet.title) else worksheet.title
    names = [f"{title}.xlsx"] * bool(title) + [source.name] * (not title or len(worksheet.parent.worksheets) == 1)
    sheet = _Sheet(worksheet, is_stale)
    # Plain data is left unread, however long it is.
    is_no_log = sheet.load(_HEAD) and not find_log(head := sheet.rows(is_whole=False), title or title_of(source.name))
    if is_no_log and (reason := roster.why_sheet_is_skipped(head, names, [*sheet.hidden_headers.values()])):
        roster.skip(source, place, reason)
        return
    if is_cut:
        cause = f"unpacked, its workbook's XML is past the limit of {limits.LARGEST_OFFICE_XML // limits.MB} MB."
        raise UnreadableError(f'the sheet "{worksheet.title}" is too long: {cause} Split it, or list it in .kgignore.')
    sheet.load(None)
    if not (rows := sheet.rows(is_whole=True)):
        return
    log, hidden = find_log(rows, title or title_of(source.name)), [*sheet.hidden_headers.values()]
    if not log:
        documents = [*roster.read_sheet(source, place, rows, names, hidden)]
    elif not {"status", "decided"}.isdisjoint(map(meaning_of, hidden)):
        reason = "a column of statuses or decisions is hidden, so that a rejection could pass for a yes. Unhide it."
        source.failed.append(Notice(place, reason))
        return
    else:
        documents = [*log_document(source, place, log, title)]
    if documents or log:
        sheet.report(source, place)
    yield from documents


class _Parser(WorkSheetParser):  # type: ignore[misc]
    """Also says which cells are formulas that have no result."""

    is_stale = False

    def parse_cell(self, element: Any) -> dict[str, Any]:
        cell: dict[str, Any] = super().parse_cell(element)
        if len(element) and element[0].tag.endswith("}f"):
            # Programs that cannot calculate leave nothing there, or 0 with a request that Excel do it.
            is_missing = cell["value"] is None and element.get("t") != "str"
            if is_missing or (self.is_stale and element.findtext("{*}v") == "0"):
                cell["data_type"], cell["value"] = "e", "#"
        return cell


class _Cell(NamedTuple):
    text: str
    """Empty if all that it holds is struck out, hidden or an error."""
    is_error: bool = False
    is_faint: bool = False
    """Its text has the colour of its background, unless a table's style or a condition gives that another."""


class _Sheet:
    """Streamed, so that neither the size that a sheet declares nor that of a merged range costs anything."""

    def __init__(self, sheet: Any, is_stale: bool) -> None:
        book = sheet.parent
        formats = book.epoch, book._date_formats, book._timedelta_formats
        self._sheet = sheet
        self._parser = _Parser(sheet._get_source(), sheet._shared_strings, True, *formats, rich_text=True)
        self._parser.is_stale = is_stale
        self._stream = (row for row in self._parser.parse() if any(cell["value"] is not None for cell in row[1]))
        self._cells: dict[int, dict[int, _Cell]] = {}
        self._looks: dict[int, tuple[Mark | None, bool, str, Any]] = {}
        self._hidden_rows: list[int] = []
        self._hidden_columns: set[int] = set()
        self._errors: list[str] = []
        self._letters = 0
        self.hidden_headers: dict[int, str] = {}

    def load(self, most: int | None) -> bool:
        """Whether there may be more rows."""
        count = 0
        for line, cells in islice(self._stream, most):
            self._cells[line] = {one["column"]: self._cell(one) for one in cells if one["value"] is not None}
            count += 1
        return count == most

    def _cell(self, stored: dict[str, Any]) -> _Cell:
        if stored["data_type"] == "e":
            return _Cell("", is_error=True)
        if (style := stored["style_id"] or 0) not in self._looks:
            styled = ReadOnlyCell(self._sheet, 1, 1, None, style_id=style)
            font, fill = styled.font, styled.fill
            self._looks[style] = _mark(font), _is_faint(font, fill), styled.number_format, fill
        value, (mark, is_faint, format, fill) = stored["value"], self._looks[style]
        if isinstance(value, CellRichText):
            faint = [is_faint if isinstance(one, str) else _is_faint(one.font, fill) for one in value]
            runs = [Run(one, mark) if isinstance(one, str) else Run(one.text, _mark(one.font)) for one in value]
            is_faint = all(faint)
            runs = [Run(run.text, "hidden") if faint[n] and not is_faint else run for n, run in enumerate(runs)]
        else:
            runs = [Run(shown(value, format), None if mark == "raised" else mark)]
        # A string is stored once, however many cells show it.
        self._count(sum(len(run.text) for run in runs))
        if not any(run.text.strip() for run in runs):
            return _Cell(" ")
        text = "" if is_blanked(value, format) else unicodedata.normalize("NFC", unescape(said(runs)))
        return _Cell(" ".join(re.sub(r"[\0-\x08\u200b\ud800-\udfff]", "", text).split()), is_faint=is_faint)

    def _count(self, letters: int) -> None:
        self._letters += letters
        if self._letters > limits.LONGEST_TEXT:
            cause = f'the sheet "{self._sheet.title}" has more than the limit of {limits.LONGEST_TEXT:,} characters.'
            raise UnreadableError(f"{cause} Split it, or list it in .kgignore.")

    def rows(self, *, is_whole: bool) -> list[Row]:
        """Merged ranges and filters are stored after the cells, and only known once all are loaded."""
        banners = self._merge() if is_whole else set()
        styled = self._styled() if is_whole else []
        self._hidden_rows = self._rows_hidden_by_hand() if is_whole else []
        for given in self._parser.column_dimensions.values():
            if _is_hidden(given, "width"):
                self._hidden_columns.update(range(int(given["min"]), min(int(given["max"]), limits.WIDEST_SHEET) + 1))
        used = sorted({column for cells in self._cells.values() for column in cells})
        if len(used) > limits.WIDEST_SHEET and is_whole:
            cause = (
                f'the sheet "{self._sheet.title}" has {len(used):,} columns, and the limit is {limits.WIDEST_SHEET}.'
            )
            raise UnreadableError(f"{cause} Delete some, or list it in .kgignore.")
        places = {column: n for n, column in enumerate(one for one in used if one not in self._hidden_columns)}
        self._hidden_columns &= set(used)
        # Empty cells take room too.
        self._count(len(self._cells) * len(used))
        rows = []
        for line in sorted(self._cells.keys() - self._hidden_rows):
            texts = {}
            for column, cell in self._cells[line].items():
                if column in places:
                    is_unseen = cell.is_faint and is_whole and not any(_holds(one, column, line) for one in styled)
                    texts[places[column]] = "" if is_unseen else cell.text
                    self._errors += [f"{get_column_letter(column)}{line}"] if cell.is_error and is_whole else []
                elif cell.text.strip() and len(self._cells[line]) > 2:
                    self.hidden_headers.setdefault(column, cell.text)
            if any(cells := [texts.get(n, "").strip() for n in range(max(texts, default=-1) + 1)]):
                voided = frozenset(n for n, text in texts.items() if not text)
                errors = frozenset(places[n] for n, cell in self._cells[line].items() if cell.is_error and n in places)
                rows.append(Row(line, cells, voided, line in banners and sum(map(bool, cells)) == 1, errors))
        return rows

    def _merge(self) -> set[int]:
        """Puts a cell that spans rows in each that has anything else. Gives the rows where one spans columns."""
        banners, lines = set(), sorted(self._cells)
        for merged in self._parser.merged_cells.mergeCell if self._parser.merged_cells else ():
            left, top, right, bottom = merged.bounds
            banners |= {top} if right > left else set()
            first = self._cells.get(top, {}).get(left)
            for line in lines[bisect_left(lines, top) : bisect_right(lines, bottom)]:
                # LibreOffice keeps what a merge covers.
                row = {column: cell for column, cell in self._cells[line].items() if not left <= column <= right}
                self._count(len(self._cells[line]) + (len(first.text) if first else 0))
                self._cells[line] = row | ({left: first} if first else {})
        return banners

    def _rows_hidden_by_hand(self) -> list[int]:
        """A filter only changes the view, and would otherwise remove decisions each time that someone saved it on."""
        hidden = [int(line) for line, given in self._parser.row_dimensions.items() if _is_hidden(given, "ht")]
        filtered = [(area[1], area[3]) for area in map(range_boundaries, self._filters() if hidden else ())]
        return [line for line in hidden if line in self._cells and not any(a < line <= b for a, b in filtered)]

    def _filters(self) -> Iterator[str]:
        """The ranges of those that are set, on the sheet or on a table in it."""
        if (own := getattr(self._parser, "auto_filter", None)) and own.filterColumn:
            yield own.ref
        for table in self._tables():
            yield from (one.attrib["ref"] for one in table.findall("{*}autoFilter[{*}filterColumn]"))

    def _tables(self) -> list[ElementTree.Element]:
        package, path = self._sheet.parent._archive, get_rels_path(self._sheet._worksheet_path)
        links = get_dependents(package, path) if self._parser.tables.tablePart else ()
        return [ElementTree.fromstring(package.read(link.target)) for link in links if link.Type.endswith("/table")]

    def _styled(self) -> list[_Area]:
        """Where a condition, or a table's style for its header, may give the cells another background."""
        tables = (range_boundaries(table.attrib["ref"]) for table in self._tables())
        conditions = (area.bounds for one in self._parser.formatting for area in one.sqref.ranges)
        return [*((left, top, right, top) for left, top, right, _ in tables), *islice(conditions, 1000)]

    def report(self, source: Source, place: str) -> None:
        columns = [get_column_letter(column) for column in sorted(self._hidden_columns)]
        for what, which in (("rows", self._hidden_rows), ("columns", columns)):
            if which:
                source.skipped.append(Notice(f"{place} ({what} {_some(which)})", "hidden"))
        if self._errors:
            cause = f"a formula has an error or no saved result in {_some(self._errors)}, which cannot be read."
            source.warnings.append(Notice(place, f"{cause} Mend it, or open the file in Excel and save it again."))


def _holds(area: _Area, column: int, line: int) -> bool:
    return area[0] <= column <= area[2] and area[1] <= line <= area[3]


def _some(places: list[int] | list[str]) -> str:
    return ", ".join(map(str, places[:5])) + (f" and {len(places) - 5:,} more" if len(places) > 5 else "")


def _is_hidden(given: dict[str, str], size: str) -> bool:
    """Of a row or a column. A group that is folded only changes the view."""
    is_folded = given.get("outlineLevel", "0") != "0"
    return not is_folded and (given.get("hidden") in _ON or float(given.get(size, 1)) == 0)


def _mark(font: Any) -> Mark | None:
    if font.sz is not None and font.sz <= 1:
        return "hidden"
    return "struck" if font.strike else "raised" if font.vertAlign == "superscript" else None


def _is_faint(font: Any, fill: Any) -> bool:
    if fill.tagname != "patternFill" or fill.patternType not in (None, "solid"):
        return False
    return font.color is not None and _colour(font.color) == (_colour(fill.fgColor) if fill.patternType else "FFFFFF")


def _colour(colour: Any) -> object:
    if colour.type == "rgb":
        return colour.rgb[-6:].upper()
    named = colour.type, colour.value, colour.tint
    return "FFFFFF" if named in (("theme", 0, 0), ("indexed", 1, 0), ("indexed", 9, 0)) else named
