"""A table that knows which of its rows are stored already, so that a small change is written and indexed as one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from kg_pipeline.deferred import np, pl

NEW = -1
_MOST_PIECES = 400
"""Up to this many, slices of a table cost less than a copy."""


@dataclass(frozen=True, eq=False)
class Patched:
    rows: pl.DataFrame
    origins: np.ndarray
    """For each row, its place in the base, or `NEW`. The base's rows keep their order."""
    base: str | None = None
    """The generation in which the table was last written whole."""
    generation: str | None = None
    """Its own, if it is stored just as it is."""

    @classmethod
    def new(cls, rows: pl.DataFrame) -> Patched:
        return cls(rows, np.full(rows.height, NEW, np.int32))

    @property
    def added(self) -> np.ndarray:
        """The places of the rows that the base lacks."""
        return np.flatnonzero(self.origins == NEW)

    def replacing(self, is_gone: pl.Expr | pl.Series, new: pl.DataFrame, by: Sequence[str] = ("document",)) -> Patched:
        """Without some rows, and with others. The table is sorted `by` these, and new rows follow their equals."""
        if self.rows.is_empty():
            return Patched.new(new.sort(by, maintain_order=True)) if new.height else self
        gone = (
            (self.rows.select(is_gone).to_series() if isinstance(is_gone, pl.Expr) else is_gone).arg_true().to_numpy()
        )
        new = new.sort(by, maintain_order=True) if new.height > 1 else new
        if len(gone) == new.height and (new.is_empty() or taken(self.rows, gone).equals(new)):
            return self
        places = _places(self.rows, new, by)
        sources = np.insert(
            np.arange(self.rows.height, dtype=np.int32), places, np.arange(new.height) + self.rows.height
        )
        sources = np.delete(sources, gone + np.searchsorted(places, gone, side="right"))
        origins = np.concatenate([self.origins, np.full(new.height, NEW, np.int32)])[sources]
        return Patched(taken(pl.concat([self.rows, new]), sources), origins, self.base)


def runs_of(places: np.ndarray) -> list[tuple[int, int]]:
    """The first and the length of each stretch that counts up by one."""
    firsts = np.flatnonzero(np.diff(places, prepend=places[:1] - 2) != 1)
    return list(zip(places[firsts].tolist(), np.diff(firsts, append=len(places)).tolist(), strict=True))


def taken(rows: pl.DataFrame, places: np.ndarray) -> pl.DataFrame:
    """`rows[places]`, without a copy where those are a few long stretches."""
    if not 0 < np.count_nonzero(np.diff(places) != 1) + bool(len(places)) <= _MOST_PIECES:
        return rows.rechunk()[places] if len(places) else rows.clear()
    joined = pl.concat([rows.slice(*run) for run in runs_of(places)])
    return joined.rechunk() if joined.n_chunks() > _MOST_PIECES else joined


def _places(rows: pl.DataFrame, new: pl.DataFrame, by: Sequence[str]) -> np.ndarray:
    """Before which row each new one goes."""
    if new.is_empty():
        return np.zeros(0, np.int64)
    first = rows[by[0]]
    after = first.search_sorted(new[by[0]], side="right").to_numpy().astype(np.int64)
    if len(by) == 1:
        return after
    # Only among the rows that equal a new one in the first column do the other columns decide.
    before = first.search_sorted(new[by[0]], side="left").to_numpy().astype(np.int64)
    ties = pl.DataFrame({"start": before, "end": after}).unique(maintain_order=True)
    tied = ties.select(pl.int_ranges("start", "end").explode().drop_nulls()).to_series().to_numpy()
    both = pl.concat([taken(rows.select(by), tied), new.select(by)])
    order = both.select(pl.arg_sort_by(by, maintain_order=True)).to_series().to_numpy()
    passed = np.flatnonzero(order >= len(tied)) - np.arange(new.height)
    return np.asarray(before + passed - np.searchsorted(tied, before))
