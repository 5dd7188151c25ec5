"""A published table as its base and its patch. What is costly is made for each, so a new patch costs its own size."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from secrets import randbits
from typing import Any, Self, TypeVar

import numpy as np
import polars as pl

from kg_pipeline.schema.patches import GONE, Part, stretches, taken
from kg_pipeline.store.derived import Shelf

T = TypeVar("T")
_SEED = randbits(63)
_FEW = 8


def texts(values: Iterable[str | None]) -> pl.Series:
    return values if isinstance(values, pl.Series) else pl.Series(list(values), dtype=pl.String)


def hashes_of(values: pl.Series) -> np.ndarray:
    return values.hash(_SEED).to_numpy()


class Hashes:
    """Rows by a text of theirs. Under a secret seed, 64 bits are as good as the text."""

    def __init__(self, values: pl.Series, rows: np.ndarray | None = None) -> None:
        known = np.flatnonzero(values.is_not_null().to_numpy()).astype(np.uint32)
        hashes = hashes_of(values)[known]
        order = hashes.argsort()
        self._hashes, self._rows = hashes[order], known[order] if rows is None else rows[known[order]]

    def find(self, hashes: np.ndarray) -> np.ndarray:
        firsts, ends = self._hashes.searchsorted(hashes), self._hashes.searchsorted(hashes, "right")
        if len(hashes) > _FEW:
            return np.asarray(self._rows[stretches(firsts, ends - firsts)])
        return np.concatenate([self._rows[:0], *(self._rows[slice(*span)] for span in zip(firsts, ends, strict=True))])


class Overlay:
    """A row goes by its place in the table."""

    def __init__(self, name: str, parts: Sequence[Part], shelf: Shelf) -> None:
        """`shelf` outlives this patch."""
        self.name, self.parts, self._shelf, self._own = name, parts, shelf, Shelf()
        self.height = sum(int(np.count_nonzero(part.places != GONE)) for part in parts)

    @classmethod
    def of(cls, rows: pl.DataFrame) -> Self:
        return cls("", [Part.of("", np.arange(rows.height), rows)], Shelf())

    def each(self, name: Hashable, make: Callable[[Part], T]) -> list[tuple[T, np.ndarray]]:
        """Something made of each part's rows, those that are gone included, and where those are in the table."""
        return [
            (shelf.get((self.name, name), part.generation, partial(make, part)), part.places)
            for part, shelf in zip(self.parts, (self._shelf, self._own), strict=False)
        ]

    def made(self, name: Hashable, make: Callable[[pl.DataFrame], pl.DataFrame], *columns: str) -> pl.DataFrame:
        """`make` turns some rows, with these columns and their `row`, into others with that `row`, in no set order."""

        def join() -> pl.DataFrame:
            placed = (
                rows.with_columns(row=places[rows["row"].to_numpy()])
                for rows, places in self.each(name, lambda part: make(part.columns(*columns).with_row_index("row")))
            )
            return pl.concat(placed).filter(pl.col("row") != GONE)

        return self._own.get(("made", name), None, join)

    def whole(self) -> pl.DataFrame:
        frames, sources = self._stacked()
        return frames[0] if len(frames) == 1 else taken(pl.concat(frames), sources).rechunk()

    def at(self, rows: np.ndarray | Sequence[int], columns: Sequence[str] | None = None) -> pl.DataFrame:
        (base, *patch), sources = self._stacked()
        chosen, columns = sources[np.asarray(rows, np.int64)], list(columns or base.columns)
        if not (is_new := chosen >= base.height).any():
            return base[columns][pl.Series(chosen)]
        # Apart, since Polars would first copy both parts of a nested column into one.
        old, new = base[columns][pl.Series(chosen[~is_new])], patch[0][columns][pl.Series(chosen[is_new] - base.height)]
        return old.vstack(new)[np.where(is_new, old.height + is_new.cumsum(), (~is_new).cumsum()) - 1]

    def row(self, row: int) -> dict[str, Any]:
        (base, *patch), sources = self._stacked()
        source = int(sources[row])
        return base.row(source, named=True) if source < base.height else patch[0].row(source - base.height, named=True)

    def by(self, key: str) -> list[tuple[Hashes, np.ndarray]]:
        return self.each(("by", key), lambda part: Hashes(part.read(None)[key]))

    def find(self, key: str, values: pl.Series) -> np.ndarray:
        """In order, the rows with one of the values in this column."""
        return found_in(self.by(key), hashes_of(values))

    def _stacked(self) -> tuple[list[pl.DataFrame], np.ndarray]:
        """Each part's rows, and for each row of the table which it is, counting through both."""

        def stack() -> tuple[list[pl.DataFrame], np.ndarray]:
            places = np.concatenate([part.places for part in self.parts])
            sources = np.empty(self.height + 1, np.uint32)
            sources[places] = np.arange(len(places), dtype=np.uint32)
            return [rows for rows, _ in self.each("rows", lambda part: part.read(None).rechunk())], sources[:GONE]

        frames, sources = self._own.get("stacked", None, stack)
        # Polars lets only one thread at a time use a frame in some ways.
        return [rows.clone() for rows in frames], sources


def found_in(indexes: Iterable[tuple[Hashes, np.ndarray]], hashes: np.ndarray) -> np.ndarray:
    """In order, the table's rows that have one of the hashes."""
    hashes = distinct(hashes)
    rows = distinct(np.concatenate([places[index.find(hashes)] for index, places in indexes]))
    return np.asarray(rows[rows != GONE])


def distinct(numbers: np.ndarray) -> np.ndarray:
    """As `np.unique`, which hashes and so takes ten times as long."""
    if len(numbers) < 2:
        return numbers
    ordered = np.sort(numbers)
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])
