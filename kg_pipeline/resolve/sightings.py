"""Sightings and documents as tables, with an object for only those rows that something asks for.

Most names are like no other, so most of a million mentions need never leave their columns.
"""

from collections.abc import Iterator, Mapping, Sequence
from operator import attrgetter

import polars as pl

from kg_pipeline.resolve.findings import Row, Sighting

_TEXT = pl.String()
COLUMNS: dict[str, pl.DataType] = {
    **dict.fromkeys(("document", "name", "type"), _TEXT),
    **dict.fromkeys(("start", "end"), pl.Int64()),
    "confidence": pl.Float64(),
    **dict.fromkeys(("method", "model", "same_as", "properties", "also_found_by", "identity"), _TEXT),
}
"""In the order of a sighting's fields."""
_FEW = 8


class Sightings:
    """A sighting goes by its `row`, and has one object at most."""

    def __init__(self, frame: pl.DataFrame | None = None) -> None:
        self._frame = pl.DataFrame(schema=COLUMNS) if frame is None else frame.select(*COLUMNS).rechunk()
        self.objects: dict[int, Sighting] = {}
        self.count = self._frame.height

    def at(self, rows: Sequence[int]) -> list[Sighting]:
        if new := [row for row in dict.fromkeys(rows) if row not in self.objects]:
            values = map(self._frame.row, new) if len(new) <= _FEW else self._frame[new].iter_rows()
            self.objects.update(zip(new, (Sighting(*one) for one in values), strict=True))
        return [self.objects[row] for row in rows]

    def table(self, rows: pl.Series) -> pl.DataFrame:
        """Those that were found, where `rows` is true."""
        return self._frame.with_row_index("row").filter(rows)

    def add(self, sightings: Sequence[Sighting]) -> pl.DataFrame:
        """Rows for objects, as they are now."""
        first, self.count = self.count, self.count + len(sightings)
        self.objects.update(enumerate(sightings, first))
        columns = {name: list(map(attrgetter(name), sightings)) for name in COLUMNS}
        return pl.DataFrame(columns, COLUMNS).with_row_index("row", first)


class Documents(Mapping[str, Row]):
    def __init__(self, frame: pl.DataFrame) -> None:
        self.frame = frame
        ids = frame["id"].to_list()
        self.texts: dict[str, str] = dict(zip(ids, frame["text"].to_list(), strict=True))
        self._places = dict(zip(ids, range(len(ids)), strict=True))
        self._about = frame.select("id", "title", "published_at", "uri", "via", "metadata").rechunk()
        self._rows: dict[str, Row] = {}

    def __getitem__(self, name: str) -> Row:
        if (row := self._rows.get(name)) is None:
            row = self._rows[name] = self._about.row(self._places[name], named=True) | {"text": self.texts[name]}
        return row

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)
