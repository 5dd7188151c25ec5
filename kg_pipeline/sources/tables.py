"""A table as Markdown, with each cell under its own heading."""

from collections.abc import Iterable
from typing import NamedTuple

_WIDEST = 200
"""Columns that a span may reach into."""


class Cell(NamedTuple):
    text: str
    columns: int = 1
    rows: int = 1
    is_heading: bool = False


def table(rows: Iterable[list[Cell]]) -> str:
    """A cell that spans rows stands in each of them. A title above the header goes above the table."""
    grid = [row for row in _placed(rows) if any(cell.text.strip() for cell in row)]
    titles = []
    while grid and (len(grid[0]) == 1 or grid[0][0].columns >= len(grid[0])):
        titles.append(grid.pop(0)[0].text)
    # Under a heading that spans columns, the next row names each of them.
    while len(grid) > 2 and _is_second_header(*grid[:2]):
        upper, lower = grid[:2]
        grid[:2] = [[below if below.text.strip() else above for above, below in zip(upper, lower, strict=True)]]
    lines = ["| " + " | ".join(" ".join(cell.text.split()).replace("|", "/") for cell in row) + " |" for row in grid]
    body = "\n".join([lines[0], "|" + " --- |" * len(grid[0]), *lines[1:]]) if grid else ""
    return "\n\n".join([*titles, body])


def _is_second_header(upper: list[Cell], lower: list[Cell]) -> bool:
    is_parted = any(cell.columns > 1 for cell in upper) and len(upper) == len(lower)
    return is_parted and (all(cell.is_heading for cell in lower if cell.text) or any(cell.rows > 1 for cell in upper))


def _placed(rows: Iterable[list[Cell]]) -> Iterable[list[Cell]]:
    above: dict[int, Cell] = {}
    for cells in rows:
        row, column = dict(above), 0
        for cell in cells:
            while column in row:
                column += 1
            row[column] = cell
            covered = range(column + 1, min(column + cell.columns, _WIDEST))
            row |= {at: cell._replace(text="", columns=1) for at in covered if at not in row}
        yield [row.get(at, Cell("")) for at in range(max(row, default=-1) + 1)]
        # What is repeated is cut, since a long cell over many rows would multiply the text.
        above = {at: one._replace(rows=one.rows - 1, text=one.text[:2000]) for at, one in row.items() if one.rows > 1}
