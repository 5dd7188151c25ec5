"""The rows of a CSV or TSV file, as spreadsheets and people save them."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from kg_pipeline.sources.decoding import UnreadableError

_HINT = re.compile(r"\"?sep=(.)\"?[,;\t ]*\n", re.IGNORECASE)
_DELIMITERS = ",;\t|"
_TITLE_ROWS = 20


class Row(NamedTuple):
    line: int
    cells: list[str]


def table_in(text: str, is_header: Callable[[list[str]], bool], careful: bool = True) -> tuple[Row, list[Row]] | None:
    """The header and the rows below it. Unless `careful`, these end without an error at one that cannot be read."""
    if not (found := _header_in(text, is_header)):
        return None
    line, delimiter = found
    header, *rows = (row for row in _rows(_without_hint(text), delimiter, careful) if row.line >= line)
    return header, [row for row in rows if row.cells != header.cells]


def _header_in(text: str, is_header: Callable[[list[str]], bool]) -> tuple[int, str] | None:
    """Its line, and the delimiter, which is the one that gives the fullest header."""
    hint = _HINT.match(text)
    headers = [
        (len(set(filter(None, row.cells))), -row.line, delimiter)
        for delimiter in (hint[1] if hint and hint[1] not in '" ' else _DELIMITERS)
        for row in _first_header(_without_hint(text[:100_000]), delimiter, is_header)
    ]
    if not headers:
        return None
    _, line, delimiter = max(headers, key=lambda header: header[:2])
    return -line, delimiter


def _without_hint(text: str) -> str:
    return "\n" + text[hint.end() :] if (hint := _HINT.match(text)) else text


def _first_header(text: str, delimiter: str, is_header: Callable[[list[str]], bool]) -> list[Row]:
    """A row such as "Company,Quorvane" may stand above the header, so a later one with more cells counts too."""
    found: list[Row] = []
    widest = fullest = last_line = 0
    for row in islice(_rows(text, delimiter, careful=False), _TITLE_ROWS):
        width = max(n for n, cell in enumerate(row.cells, 1) if cell)
        # A row in the midst of a table is data, even if a cell of it says "name".
        starts_table = width > widest or (width == widest and row.line > last_line + 1 and not found)
        # Titles of groups of columns may stand right above it.
        filled = sum(map(bool, row.cells))
        if (starts_table or (filled > fullest and not found)) and is_header(row.cells):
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
