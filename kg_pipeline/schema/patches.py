"""A table that knows which of its rows are stored already, so that a small change is written and indexed as one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from kg_pipeline.deferred import np, pl

NEW = GONE = -1
Narrow: TypeAlias = "Callable[[pl.LazyFrame], pl.LazyFrame]"
_MOST_PIECES = 100
"""Up to this many, slices of a table cost less than a copy."""
_FEW, _SCANNED_FROM = 50, 100
_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")


@dataclass(frozen=True, eq=False)
class Patched:
    rows: pl.DataFrame
    origins: np.ndarray
    """For each row, its place in the base, or `NEW`. The base's rows keep their order."""
    base: str | None = None
    """The generation in which the table was last written whole."""
    generation: str | None = None
    """Its own, if it is stored just as it is."""
    hashed: np.ndarray | None = None
    """The `fingerprints` of its rows, if they have been needed."""

    @classmethod
    def new(cls, rows: pl.DataFrame) -> Patched:
        return cls(rows, np.full(rows.height, NEW, np.int32))

    @property
    def added(self) -> np.ndarray:
        """The places of the rows that the base lacks."""
        return np.flatnonzero(self.origins == NEW)

    def replacing(
        self, gone: pl.Expr | pl.Series | np.ndarray, new: pl.DataFrame, by: Sequence[str] = ("document",)
    ) -> Patched:
        """Without the rows that a test or their places give, and with others.

        The table is sorted `by` these columns, and new rows follow their equals.
        """
        is_sorted = new.height < 2 or (len(by) == 1 and new[by[0]].is_sorted())
        new = new if is_sorted else new.sort(by, maintain_order=True)
        gone = places_where(self.rows, gone)
        if len(gone) == new.height and (new.is_empty() or taken(self.rows, gone).equals(new)):
            return self
        if len(gone) == self.rows.height:
            return Patched.new(new)
        places, height = _places(self.rows, new, by), self.rows.height
        sources = np.insert(np.arange(height, dtype=np.int32), places, np.arange(new.height) + height)
        sources = np.delete(sources, gone + np.searchsorted(places, gone, side="right"))
        origins = np.concatenate([self.origins, np.full(new.height, NEW, np.int32)])[sources]
        return Patched(taken(pl.concat([self.rows, new]), sources), origins, self.base)

    def revising(self, stale: pl.Expr | np.ndarray, new: pl.DataFrame, by: Sequence[str]) -> Patched:
        """As `replacing`, where most rows may stay as they are. No two may be equal in `by`."""
        places = places_where(self.rows, stale)
        if not _FEW < len(places) < self.rows.height // 2:
            return self.replacing(places, new, by)
        both = pl.concat([taken(self.rows, places), new]).is_unique()
        return self.replacing(places[both[: len(places)].to_numpy()], new.filter(both[len(places) :]), by)

    def setting(self, places: np.ndarray, values: pl.DataFrame) -> Patched:
        """With other values in some columns, at places that ascend. Those must not be what it is sorted by."""
        if not len(places):
            return self
        sources, origins = np.arange(self.rows.height, dtype=np.int32), self.origins.copy()
        sources[places], origins[places] = np.arange(len(places)) + self.rows.height, NEW
        if _are_few_runs(sources):
            rows = taken(pl.concat([self.rows, taken(self.rows, places).with_columns(values)]), sources)
        else:
            rows = self.rows.rechunk().with_columns(taken(pl.concat([self.rows[values.columns], values]), sources))
        return Patched(rows, origins, self.base)

    def becoming(self, rows: pl.DataFrame) -> Patched:
        """For a table that is cheaper to make whole than to store whole."""
        if self.rows.is_empty():
            return Patched.new(rows) if rows.height else self
        known, hashed = fingerprints(self.rows) if self.hashed is None else self.hashed, fingerprints(rows)
        return self._as(rows, places_in(known, hashed), hashed)

    def spliced(self, places: np.ndarray, new: pl.DataFrame) -> Patched:
        """Its rows at these places, with the next of `new` wherever that is `NEW`."""
        if new.height == len(places):
            return Patched.new(new) if new.height or self.rows.height else self
        sources = places.copy()
        sources[places == NEW] = np.arange(new.height) + self.rows.height
        return self._as(taken(pl.concat([self.rows, new]), sources), places)

    def _as(self, rows: pl.DataFrame, places: np.ndarray, hashed: np.ndarray | None = None) -> Patched:
        if np.array_equal(places, np.arange(self.rows.height)):
            return self
        origins = np.append(self.origins, np.int32(NEW))[places]
        # A row that has fallen behind a later one of the base is stored again.
        origins[1:][origins[1:] <= np.maximum.accumulate(origins)[:-1]] = NEW
        return Patched(rows, origins, self.base, hashed=hashed)


class Part(NamedTuple):
    """A stored table's base, or its patch. What is made of a base serves for as long as only the patch changes."""

    generation: str
    places: np.ndarray
    """For each of its rows, the place in the table, or `GONE`."""
    read: Callable[[Narrow | None], pl.DataFrame]

    @classmethod
    def of(cls, generation: str, places: np.ndarray, rows: pl.DataFrame) -> Part:
        return cls(generation, places, lambda narrow: narrow(rows.lazy()).collect() if narrow else rows.clone())

    def columns(self, *names: str) -> pl.DataFrame:
        return self.read(lambda rows: rows.select(names))


Kept = dict[str, Patched]
"""Tables by their names."""


def places_where(rows: pl.DataFrame, test: pl.Expr | pl.Series | np.ndarray) -> np.ndarray:
    """Of the rows that pass a test. It may have been made already, or the places found."""
    if rows.is_empty():
        return np.zeros(0, np.int64)
    mask = rows.select(test).to_series() if isinstance(test, pl.Expr) else test
    return mask.arg_true().to_numpy() if isinstance(mask, pl.Series) else mask


def places_of(column: pl.Series, texts: Iterable[str]) -> np.ndarray:
    """Where a sorted column has any of these. A few are found without a scan."""
    if not len(column) or not len(wanted := texts if isinstance(texts, pl.Series) else list(texts)):
        return np.zeros(0, np.int64)
    if len(wanted) * _SCANNED_FROM > len(column):
        return column.is_in(pl.Series(wanted, dtype=pl.String).implode()).arg_true().to_numpy()
    wanted = pl.Series(sorted(set(wanted)), dtype=pl.String)
    firsts, ends = (column.search_sorted(wanted, side).to_numpy().astype(np.int64) for side in _SIDES)
    return stretches(firsts, ends - firsts)


def rows_of(table: pl.DataFrame, column: str, texts: Iterable[str]) -> pl.DataFrame:
    """Of a table that is sorted by this column."""
    return taken(table, places_of(table[column], texts))


def stretches(firsts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The reverse of `runs_of`."""
    return np.asarray(np.repeat(firsts - lengths.cumsum() + lengths, lengths) + np.arange(lengths.sum()))


def fingerprints(rows: pl.DataFrame) -> np.ndarray:
    """A hash of each row. Another release of Polars may give others, which only costs the work that they spare."""
    return rows.hash_rows().to_numpy(writable=True)


def places_in(known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where each wanted fingerprint is among the known ones, or `NEW`."""
    if np.array_equal(known, wanted):
        return np.arange(len(wanted), dtype=np.int32)
    places = np.full(len(wanted), NEW, np.int32)
    if len(known):
        # Searching in order is several times as fast.
        order, turns = known.argsort(), wanted.argsort()
        places[turns] = order[np.minimum(known[order].searchsorted(wanted[turns]), len(known) - 1)]
        places[known[places] != wanted] = NEW
    return places


def recalled(last: Patched, wanted: np.ndarray, work_out: Callable[[np.ndarray], pl.DataFrame]) -> Patched:
    """A row for each `fingerprint` of some inputs. `work_out` gets the places of those that `last` has none for."""
    places = places_in(last.rows["fingerprint"].to_numpy(), wanted)
    new = np.flatnonzero(places == NEW)
    rows = work_out(new).with_columns(fingerprint=wanted[new]) if len(new) else last.rows.clear()
    return last.spliced(places, rows[last.rows.columns])


def runs_of(places: np.ndarray) -> list[tuple[int, int]]:
    """The first and the length of each stretch that counts up by one."""
    firsts = np.flatnonzero(np.diff(places, prepend=places[:1] - 2) != 1)
    return list(zip(places[firsts].tolist(), np.diff(firsts, append=len(places)).tolist(), strict=True))


def taken(rows: pl.DataFrame, places: np.ndarray) -> pl.DataFrame:
    """`rows[places]`, without a copy where those are a few long stretches."""
    if not len(places):
        return rows.clear()
    # Differences of unsigned places would wrap around.
    places = places.astype(np.int64, copy=False)
    if _are_few_runs(places):
        joined = pl.concat([rows.slice(*run) for run in runs_of(places)])
        return joined.rechunk() if joined.n_chunks() > _MOST_PIECES else joined
    if (np.diff(places) > 0).all():
        # A filter works piece by piece, where picking rows first copies the pieces into one.
        mask = np.zeros(rows.height, bool)
        mask[places] = True
        return rows.filter(mask).rechunk()
    return rows.rechunk()[places]


def _are_few_runs(places: np.ndarray) -> bool:
    return bool(np.count_nonzero(np.diff(places) != 1) < _MOST_PIECES)


def _places(rows: pl.DataFrame, new: pl.DataFrame, by: Sequence[str]) -> np.ndarray:
    """Before which row each new one goes."""
    if new.is_empty():
        return np.zeros(0, np.int64)
    before, after = (rows[by[0]].search_sorted(new[by[0]], side).to_numpy().astype(np.int64) for side in _SIDES)
    if len(by) == 1:
        return after
    # Only among the rows that equal a new one in the first column do the other columns decide.
    is_first = np.diff(before + after, prepend=-1) > 0
    tied = stretches(before[is_first], (after - before)[is_first])
    both = pl.concat([taken(rows.select(by), tied), new.select(by)])
    order = both.select(pl.arg_sort_by(by, maintain_order=True)).to_series().to_numpy()
    passed = np.flatnonzero(order >= len(tied)) - np.arange(new.height)
    return np.asarray(before + passed - np.searchsorted(tied, before))
