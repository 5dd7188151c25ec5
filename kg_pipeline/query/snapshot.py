"""One whole published state."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from copy import copy
from typing import TypeVar

import polars as pl

from kg_pipeline.schema.errors import NoGraphError
from kg_pipeline.schema.tables import Tables, table
from kg_pipeline.store.derived import Derived, Receipt
from kg_pipeline.store.log import Log
from kg_pipeline.store.paths import Paths
from kg_pipeline.store.shelf import Shelf

T = TypeVar("T")
_OFTEN_ASKED, _FEW_QUESTIONS, _LARGEST_KEPT = ("documents", "mentions", "relations"), 3, 256 * 2**20


class Snapshot:
    def __init__(self, paths: Paths, manifest: Receipt, shelf: Shelf, replaced: Tables | None = None) -> None:
        self.paths, self.manifest, self.shelf = paths, manifest, shelf
        self._replaced = replaced or {}
        self._question = object()

    @classmethod
    def of(cls, paths: Paths, tables: Tables) -> "Snapshot":
        """Tables that are not published. Any other is empty."""
        return cls(paths, Receipt(""), Shelf(), tables)

    def __getitem__(self, name: str) -> pl.DataFrame:
        """A whole table, which stays in memory. For a few rows of a long one, use `rows`."""
        if name in self._replaced:
            return self._replaced[name]
        if not self.manifest.tables:
            return table(name)
        return self.kept(name, [name], lambda: Derived(self.paths).read(self.manifest, name))

    def rows(self, name: str, *where: pl.Expr, columns: Sequence[str] | None = None) -> pl.DataFrame:
        """Some rows of a table, read without the rest."""

        def chosen(rows: pl.LazyFrame) -> pl.LazyFrame:
            return rows.filter(pl.lit(True), *where).select(columns or pl.all())

        if name in self._replaced or not self.manifest.tables or self._is_worth_keeping(name):
            return chosen(self[name].lazy()).collect()
        return Derived(self.paths).read(self.manifest, name, chosen)

    def _is_worth_keeping(self, name: str) -> bool:
        """One question is answered sooner from the file. Many, as a server gets, are answered sooner from memory."""
        if self.shelf.has(name, self._versions([name])):
            return True
        if name not in _OFTEN_ASKED or Derived(self.paths).file(self.manifest, name).stat().st_size > _LARGEST_KEPT:
            return False
        askers = self.shelf.get(("askers", name), self._versions([name]), set[object])
        askers.add(self._question)
        return len(askers) > _FEW_QUESTIONS

    def kept(self, name: Hashable, tables: Sequence[str], make: Callable[[], T]) -> T:
        """Something made from these tables, and made again only when a run has changed one of them."""
        if any(one in self._replaced for one in tables):
            return make()
        return self.shelf.get(name, self._versions(tables), make)

    def replacing(self, tables: Tables) -> "Snapshot":
        other = copy(self)
        other._replaced = self._replaced | tables
        return other

    def _versions(self, tables: Sequence[str]) -> list[str | None]:
        return [self.manifest.tables.get(name) for name in tables]


def among(column: str, values: Iterable[str | None]) -> pl.Expr:
    return pl.col(column).is_in(
        pl.Series(values if isinstance(values, pl.Series) else list(values), dtype=pl.String).implode()
    )


def ask(paths: Paths, question: Callable[[Snapshot], T], shelf: Shelf | None = None, *, or_empty: bool = False) -> T:
    """Answer from the published state; if a run replaces it meanwhile, start again on the new one."""
    derived, log, shelf = Derived(paths), Log(paths), shelf or Shelf()
    # Asked twice, since a swap between reading a manifest and checking its files makes it look incomplete.
    while manifest := derived.receipt("graph_projection") or derived.receipt("graph_projection"):
        try:
            return question(Snapshot(paths, manifest, shelf))
        except FileNotFoundError:
            if derived.receipt("graph_projection") == manifest:
                raise
    if or_empty:
        return question(Snapshot(paths, Receipt(""), shelf))
    command = "`kg run`, or `kg rebuild` to use the log alone" if log.exists() else "`kg run`"
    raise NoGraphError(f"{paths.root} has no graph yet. Build it with {command}.")
