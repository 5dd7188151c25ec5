"""One whole published state, and the graph as it stood on a day. What is undated is kept on every day."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from copy import copy
from datetime import date
from itertools import chain
from threading import Lock
from typing import Literal, TypeVar

import polars as pl

from kg_pipeline.query.overlays import Overlay, found_in, hashes_of, texts
from kg_pipeline.rules.rule import REJECT
from kg_pipeline.schema.errors import KgError, NoGraphError
from kg_pipeline.schema.patches import GONE
from kg_pipeline.schema.tables import Tables, among, table
from kg_pipeline.store.derived import Derived, Receipt, Shelf
from kg_pipeline.store.log import Log
from kg_pipeline.store.paths import Paths
from kg_pipeline.store.replay import turn_days
from kg_pipeline.text.dates import resolve

T = TypeVar("T")
_FEW_QUESTIONS, _LARGEST_KEPT = 3, 256 * 2**20
_ANY_DAY = date(2000, 1, 1)


class Snapshot:
    def __init__(self, paths: Paths, manifest: Receipt, shelf: Shelf, replaced: Tables | None = None) -> None:
        self.paths, self.manifest, self.shelf = paths, manifest, shelf
        self._replaced = replaced or {}
        self._kept = shelf.get("published", None, _Published).shelf_for(manifest)
        self._question = object()

    @classmethod
    def of(cls, paths: Paths, tables: Tables) -> "Snapshot":
        """Tables that are not published. Any other is empty."""
        return cls(paths, Receipt(""), Shelf(), tables)

    def __getitem__(self, name: str) -> pl.DataFrame:
        """A whole table, which stays in memory. For a few rows of a long one, use `having` or `rows`."""
        if not self._is_stored(name):
            return self._replaced[name] if name in self._replaced else table(name)
        return self.kept(name, [name], lambda: self.table(name).whole())

    def table(self, name: str) -> Overlay:
        """Held in memory from now on."""
        if not self._is_stored(name):
            return Overlay.of(self[name])
        return self.kept(
            ("parts", name), [name], lambda: Overlay(name, Derived(self.paths).parts(self.manifest, name), self.shelf)
        )

    def rows(self, name: str, *where: pl.Expr, columns: Sequence[str] | None = None) -> pl.DataFrame:
        """Some rows of a table, read without the rest."""

        def chosen(rows: pl.LazyFrame) -> pl.LazyFrame:
            return rows.filter(pl.lit(True), *where).select(columns or pl.all())

        if not self._is_stored(name) or self._is_worth_keeping(name):
            return chosen(self[name].lazy()).collect()
        return Derived(self.paths).read(self.manifest, name, chosen)

    def having(
        self, name: str, keys: str | Sequence[str], values: Iterable[str | None], columns: Sequence[str] | None = None
    ) -> pl.DataFrame:
        """The rows with one of the values in one of the columns `keys`. A server finds them without a scan."""
        keys, values = [keys] if isinstance(keys, str) else keys, texts(values)
        if self._is_stored(name) and self._is_asked_often(name):
            stored = self.table(name)
            return stored.at(found_in(chain(*map(stored.by, keys)), hashes_of(values)), columns)
        return self.rows(name, pl.any_horizontal(among(key, values) for key in keys), columns=columns)

    def _is_stored(self, name: str) -> bool:
        return bool(self.manifest.tables) and name not in self._replaced

    def _is_worth_keeping(self, name: str) -> bool:
        """One question is answered sooner from the file. Many, as a server gets, are answered sooner from memory."""
        return name == "entities" or self._kept.has(name, self._versions([name])) or self._is_asked_often(name)

    def _is_asked_often(self, name: str) -> bool:
        askers = self.shelf.get(("askers", name), None, set[object])
        if len(askers) <= _FEW_QUESTIONS:
            askers.add(self._question)
        return len(askers) > _FEW_QUESTIONS and self.kept(
            ("is small", name),
            [name],
            lambda: Derived(self.paths).file(self.manifest, name).stat().st_size <= _LARGEST_KEPT,
        )

    def kept(self, name: Hashable, tables: Sequence[str], make: Callable[[], T]) -> T:
        """Something made from these tables, and made again only when a run has changed one of them.

        Most runs change most tables a little, so what is costly belongs with their parts: see `Overlay`.
        """
        if any(one in self._replaced for one in tables):
            return make()
        return self._kept.get(name, self._versions(tables), make)

    def replacing(self, tables: Tables) -> "Snapshot":
        other = copy(self)
        other._replaced = self._replaced | tables
        return other

    def _versions(self, tables: Sequence[str]) -> list[str | None]:
        return [self.manifest.tables.get(name) for name in tables]


class _Published:
    """Each state has a shelf of its own, or a question to the one before would throw out what is made for this one."""

    def __init__(self) -> None:
        self._lock, self._tables, self._shelf = Lock(), dict[str, str](), Shelf()

    def shelf_for(self, manifest: Receipt) -> Shelf:
        with self._lock:
            if manifest.tables != self._tables:
                self._tables, self._shelf = manifest.tables, self._shelf.copy()
            return self._shelf


def ask(paths: Paths, question: Callable[[Snapshot], T], shelf: Shelf | None = None, *, or_empty: bool = False) -> T:
    """Answer from the published state; if a run replaces it meanwhile, start again on the new one."""
    derived, log, shelf = Derived(paths), Log(paths), shelf or Shelf()
    while manifest := derived.manifest():
        if paths.screen and not paths.view and paths.screen():
            raise NoGraphError("A run has just changed who may read what. Ask again.")
        try:
            return question(Snapshot(paths, manifest, shelf))
        except FileNotFoundError:
            if derived.receipt("graph_projection") == manifest:
                raise
    if or_empty:
        return question(Snapshot(paths, Receipt(""), shelf))
    command = "`kg run`, or `kg rebuild` to use the log alone" if log.exists() else "`kg run`"
    raise NoGraphError(f"{paths.root} has no graph yet. Build it with {command}.")


def counts_by_type(snapshot: Snapshot, name: str) -> dict[str, int]:
    """Of "edges" or of "entities", the commonest first."""

    def count() -> dict[str, int]:
        parts = snapshot.table(name).each("types", lambda part: part.columns("type").cast(pl.Categorical))
        counts = pl.concat(types.filter(places != GONE) for types, places in parts)["type"].value_counts()
        return dict(counts.cast({"type": pl.String}).sort("count", "type", descending=[True, False]).iter_rows())

    return dict(snapshot.kept(("types of", name), [name], count))


def read_day(as_of: str | date | None, edge: Literal["first", "last"] = "last") -> str | None:
    """The ISO day that a user means: of a longer period, that at its `edge`."""
    if as_of is None:
        return None
    if isinstance(as_of, date):
        return as_of.isoformat()[:10]
    written = str(as_of).strip()
    if written.casefold() in ("today", "now"):
        return date.today().isoformat()
    if period := resolve(written, None):
        return (period.first if edge == "first" else period.last).isoformat()
    fault = "depends on when it is said" if resolve(written, _ANY_DAY) else "is no date, or could be more than one"
    raise KgError(f'"{written}" {fault}. Write 2024-03-01, "March 2024", 2024-Q1, 2024 or today.')


def read_period(since: str | date | None, until: str | date | None) -> tuple[str | None, str | None]:
    first, last = read_day(since, "first"), read_day(until)
    if first and last and first > last:
        raise KgError(f"The period would begin on {first}, after its end on {last}. Swap the two dates.")
    return first, last


def holds_on(day: str | None) -> pl.Expr:
    """Whether a relation has begun and not ended. One that was ended at an unknown time holds on no day."""
    if day is None:
        return pl.lit(True)
    return _has_begun("stated_at", day) & (pl.col("valid_until") >= day).fill_null(pl.col("ended_by").is_null())


def decisions_on(decisions: pl.DataFrame, day: str | None) -> pl.DataFrame:
    """Those made by then, with `is_active`, which is null where it hangs on a date that could not be read."""
    if day is None:
        return decisions

    def if_read(name: str, test: pl.Expr) -> pl.Expr:
        return pl.when(~pl.col("unreadable").list.contains(name).fill_null(False)).then(test)

    has_begun = if_read("valid_from", _has_begun("decided_at", day))
    still_runs = if_read("valid_until", (pl.col("valid_until") >= day).fill_null(True))
    made = decisions.filter((pl.col("decided_at") <= day).fill_null(True))
    was_taken = (pl.col("outcome") != REJECT) & pl.col("polarity").ne_missing("proposed")
    return made.with_columns(is_active=was_taken & has_begun & still_runs)


def day_written(snapshot: Snapshot) -> pl.Expr:
    """The day of the turn in which a row starts, or else of its document."""

    stored = snapshot.table("documents")
    whole = pl.col("published_at").str.slice(0, 10)
    documents = stored.made(
        "days", lambda rows: rows.select("row", document="id", whole=whole), "id", "published_at"
    ).drop("row")

    def days_of_turns(rows: pl.DataFrame) -> pl.DataFrame:
        return turn_days(rows).join(rows.select("row", document="id"), on="document", maintain_order="left")

    turns = stored.made("days of turns", days_of_turns, "id", "published_at", "turns").drop("row")

    def day_of(places: pl.Series) -> pl.Series:
        rows = places.struct.unnest().join(documents, on="document", how="left", maintain_order="left")
        if turns.is_empty():
            return rows["whole"]
        rows = rows.with_row_index().sort("start", nulls_last=True)
        rows = rows.join_asof(turns, on="start", by="document", check_sortedness=False).sort("index")
        return rows["day"].fill_null(rows["whole"])

    return pl.struct("document", "start").map_batches(day_of, pl.String)


def written_by(snapshot: Snapshot, day: str | None) -> pl.Expr:
    """Whether a row was not written later than the day."""
    return pl.lit(True) if day is None else (day_written(snapshot) <= day).fill_null(True)


def entities_on(snapshot: Snapshot, day: str | None) -> pl.DataFrame:
    """All but those that only later documents and turns know."""
    if day is None:
        return snapshot["entities"]
    ends = [("mentions", "entity"), *((name, end) for name in ("relations", "decisions") for end in ("src", "tgt"))]
    # An inferred edge has no document, and would pass for undated.
    stated = pl.col("method").ne_missing("inferred")
    seen = pl.concat(
        snapshot.rows(name, stated, columns=["document", "start", end]).rename({end: "id"}) for name, end in ends
    )
    later = (
        seen.with_columns(known=written_by(snapshot, day))
        .group_by("id")
        .agg(pl.col("known").any())
        .filter(~pl.col("known"))
    )
    return snapshot["entities"].join(later, on="id", how="anti", maintain_order="left")


def edges_on(snapshot: Snapshot, day: str | None) -> pl.DataFrame:
    """The relations that hold, and the decisions made by then."""
    if day is None:
        return snapshot["edges"]
    relations = snapshot["edges"].filter(holds_on(day), kind="relation").with_columns(is_active=True)
    made = decisions_on(snapshot["decisions"], day).select("id", "is_active")
    return pl.concat([relations, snapshot["edges"].filter(kind="decision").join(made, on="id", maintain_order="left")])


def _has_begun(said_on: str, day: str) -> pl.Expr:
    return (pl.coalesce("valid_from", said_on) <= day).fill_null(True)
