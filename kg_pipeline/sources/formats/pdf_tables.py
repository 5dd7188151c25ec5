"""The tables of a printed page: those that are ruled into cells, and those whose columns only line up."""

from bisect import bisect
from collections.abc import Iterator
from itertools import groupby, pairwise

import numpy as np

from kg_pipeline.sources.formats.pdf_forms import entries
from kg_pipeline.sources.formats.pdf_layout import Box, Line, PrintedLine, Word, fragments, run_together, words_of
from kg_pipeline.sources.marks import BOXES, Cell, table
from kg_pipeline.text.markdown import BULLET

_NEAR = 3.5
"""Points within which rules meet, or are the same one."""
_MOST_RULES, _MOST_CELLS = 3000, 5000
"""More on a page make a drawing."""
_TALLEST = 25
"""Lines. A cell with more is a column of the page."""

_Place = tuple[int, int]
Part = Line | PrintedLine


def printed_lines(lines: list[Line], rules: list[Box]) -> list[PrintedLine]:
    """The lines, with each table as one."""
    parts: list[Part] = [*lines]
    for grid in _grids(rules):
        parts = grid.gather(parts)
    return [line for part in _aligned(parts) for line in _printed(part)]


def _printed(part: Line | PrintedLine) -> Iterator[PrintedLine]:
    if isinstance(part, PrintedLine):
        yield part
        return
    for entry in entries(part):
        if text := words_of(entry):
            level = [word.box for word in entry if word.mark != "raised"] or [entry[0].box]
            size = round(min(level[0].height, level[-1].height), 1)
            stands_alone = len(fragments(entry)) > 1 or entry[-1].name is not None or text.startswith(BOXES)
            yield PrintedLine(text, entry[0].box.left, entry[-1].box.right, level[0].bottom, size, stands_alone)


class _Grid:
    def __init__(self, rules: list[Box]) -> None:
        self.box = Box.around(corner for rule in rules for corner in (rule[:2], rule[2:]))
        # Some tables have no rules around them.
        self.xs = _distinct([self.box.left, self.box.right, *(rule.left for rule in rules if rule.height)])
        # An underline may touch one side of its cell, but not both.
        rules = [one for one in rules if one.height or (self._is_edge(one.left) and self._is_edge(one.right))] or rules
        self.ys = _distinct([-self.box.top, -self.box.bottom, *(-rule.top for rule in rules if rule.width)])
        self._rules = np.array(rules).T

    def _is_edge(self, x: float) -> bool:
        return any(abs(x - edge) <= 2 * _NEAR for edge in self.xs)

    def _is_ruled(self, x: float, y: float) -> bool:
        left, bottom, right, top = self._rules
        return bool(((left - _NEAR <= x) & (x <= right + _NEAR) & (bottom - _NEAR <= -y) & (-y <= top + _NEAR)).any())

    def _cells(self) -> dict[_Place, _Place]:
        """For each row and column, those of the first corner of the cell that it is in."""
        cells: dict[_Place, _Place] = {}
        for row, (top, bottom) in enumerate(pairwise(self.ys)):
            for column, (left, right) in enumerate(pairwise(self.xs)):
                if column and not self._is_ruled(left, (top + bottom) / 2):
                    cells[row, column] = cells[row, column - 1]
                elif row and not self._is_ruled((left + right) / 2, top):
                    cells[row, column] = cells[row - 1, column]
                else:
                    cells[row, column] = row, column
        return cells

    def gather(self, parts: list[Part]) -> list[Part]:
        """With the lines inside the grid as a table, if they make one."""
        cells = self._cells()
        rest: list[Part] = []
        pieces: list[tuple[_Place, Line]] = []
        at = 0

        def place(word: Word) -> _Place | None:
            x, y = word.box.centre
            return cells.get((bisect(self.ys, -y) - 1, bisect(self.xs, x) - 1))

        for part in parts:
            if isinstance(part, PrintedLine):
                rest.append(part)
                continue
            for cell, words in groupby(part, place):
                if cell is None:
                    rest.append([*words])
                else:
                    at = at if pieces else len(rest)
                    pieces.append((cell, [*words]))
        content: dict[_Place, list[Line]] = {}
        for cell, line in pieces:
            content.setdefault(cell, []).append(line)
        # If the text comes back to a cell, that holds several rows with no rules between them, as in an invoice.
        visits = len([*groupby(cell for cell, line in pieces if line[0].name is None)])
        printed = {cell for cell, line in pieces if line[0].name is None}
        if visits > len(printed) or len({x for _, x in content}) < 2 or max(map(len, content.values())) > _TALLEST:
            return parts
        ends = {cell: corner for corner, cell in cells.items()}
        rows: dict[int, list[Cell]] = {row: [] for row, _ in sorted(content)}
        for (row, column), (last_row, last_column) in sorted(ends.items()):
            if spanned := [one for one in rows if row <= one <= last_row]:
                text = _text(content.get((row, column), []))
                rows[spanned[0]].append(Cell(text, max(last_column - column + 1, 1), len(spanned)))
        return [*rest[:at], *_as_line([*rows.values()], self.box, pieces[0][1], self.xs), *rest[at:]]


def _grids(rules: list[Box]) -> Iterator[_Grid]:
    """Each set of rules that touch one another and make at least two columns."""
    if len(rules) > _MOST_RULES or not any(rule.height for rule in rules):
        return
    left, bottom, right, top = np.array(rules).T
    reaches = (left[:, None] <= right + _NEAR) & (bottom[:, None] <= top + _NEAR)
    touches, free = reaches & reaches.T, np.ones(len(rules), dtype=bool)
    while free.any():
        members = new = np.arange(len(rules)) == free.argmax()
        while (new := touches[new].any(axis=0) & ~members).any():
            members = members | new
        free &= ~members
        grid = _Grid([rules[n] for n in np.flatnonzero(members)])
        if len(grid.xs) > 2 and len(grid.ys) > 1 and len(grid.xs) * len(grid.ys) <= _MOST_CELLS:
            yield grid


def _distinct(places: list[float]) -> list[float]:
    ordered = sorted(places)
    return [ordered[0], *(place for before, place in pairwise(ordered) if place - before > 2 * _NEAR)]


def _text(lines: list[Line]) -> str:
    if len(lines) == 1 and len(lines[0]) == 1:
        return words_of(lines[0])
    return run_together([words_of(entry) for line in lines for entry in entries(line)])


def _as_line(rows: list[list[Cell]], box: Box, sample: Line, columns: list[float]) -> Iterator[PrintedLine]:
    if text := table(rows).strip():
        size = round(sample[0].box.height, 1)
        yield PrintedLine(text, box.left, box.right, box.bottom, size, True, tuple(map(round, columns)))


def _aligned(parts: list[Part]) -> Iterator[Part]:
    n = 0
    while n < len(parts):
        part = parts[n]
        rows, count = _rows_under(part, parts[n + 1 :]) if isinstance(part, list) else ([], 0)
        if rows:
            words = [word for row in rows for cell in row for line in cell for word in line]
            box = Box.around(corner for word in words for corner in (word.box[:2], word.box[2:]))
            cells = [[Cell(_text(cell)) for cell in row] for row in rows]
            yield from _as_line(cells, box, words, [cell[0][0].box.left for cell in rows[0]])
        else:
            yield part
        n += count + 1


def _rows_under(header: Line, later: list[Part]) -> tuple[list[list[list[Line]]], int]:
    """The table that a line of three or more headings starts, if any, and how many of the later lines it takes."""
    headings = fragments(header)
    if len(headings) < 3 or BULLET.match(words_of(header)) or any(one[-1].text.endswith(":") for one in headings):
        return [], 0
    if any(len(one) > 5 or one[-1].name is not None for one in headings):
        return [], 0
    rows, last, taken = [[[one] for one in headings]], (len(headings), header[0]), [0]
    for count, line in enumerate(later, 1):
        if isinstance(line, PrintedLine) or abs(last[1].base - line[0].base) > 4 * line[0].size:
            break
        pieces = fragments(line)
        columns = [_column(piece, headings) for piece in pieces]
        if -1 in columns or columns != sorted(set(columns)):
            break
        step = last[1].base - line[0].base
        wraps = columns[0] == last[0] and 0 < step < 1.35 * line[0].size and line[0].text[:1].isalpha()
        if not (wraps or (columns[0] > last[0] and step < line[0].size)):
            rows.append([_spanning(rows[-1], n) if n < columns[0] else [] for n in range(len(headings))])
            taken.append(count)
        for column, piece in zip(columns, pieces, strict=True):
            rows[-1][column].append(piece)
        last, taken[-1] = (columns[-1], line[0]), count
    # A row of the first column alone is the text after the table.
    end = next((n for n, row in enumerate(rows) if not any(row[1:])), len(rows))
    return (rows[:end], taken[end - 1]) if any(sum(map(bool, row)) > 1 for row in rows[1:end]) else ([], 0)


def _spanning(row: list[list[Line]], column: int) -> list[Line]:
    """The cell, if it is set lower than the end of its row, and so spans the next one too."""
    cell, last = row[column], next((one for one in reversed(row) if one), [])
    return [*cell] if cell and cell[-1][0].base < last[-1][0].base - 0.3 * cell[0][0].size else []


def _column(piece: Line, headings: list[Line]) -> int:
    """That of the nearest heading, or -1 if the piece lies under two."""
    gaps = [max(one[0].box.left - piece[-1].box.right, piece[0].box.left - one[-1].box.right) for one in headings]
    return -1 if sum(gap < 0 for gap in gaps) > 1 else gaps.index(min(gaps))
