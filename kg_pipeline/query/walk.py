"""Stepping through the published graph, whichever store has it, and Cypher for the one that speaks it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple, Self, cast

import numpy as np
import polars as pl

from kg_pipeline.publish.stores import ladybug
from kg_pipeline.publish.stores.choice import GRAPH_TABLES, open_graph_store, store_of
from kg_pipeline.publish.stores.ports import Graph
from kg_pipeline.query.lookup import find_entity
from kg_pipeline.query.snapshot import Snapshot, counts_by_type, holds_on, read_day
from kg_pipeline.resolve.findings import EXACT_TYPES
from kg_pipeline.schema.errors import KgError, did_you_mean
from kg_pipeline.schema.query_results import CypherRows
from kg_pipeline.schema.tables import among
from kg_pipeline.store.derived import Derived

IS_STRUCTURAL = pl.col("type").is_in(sorted(EXACT_TYPES))
_IS_WEAK = (pl.col("polarity") != "affirmed") | pl.col("needs_review") | pl.col("ended_by").is_not_null()
_ALIKE = ("src", "type", "tgt", "kind", "polarity", "needs_review")
_SHOWN = ("id", *_ALIKE, "ended", "statements", "stated_at", "valid_from", "valid_until", "document", "start", "end")
_MOST_CHOICES = 20


def _graph_of(snapshot: Snapshot) -> Graph:
    def read() -> Graph:
        return open_graph_store(store_of(snapshot.manifest), Derived(snapshot.paths)).read(
            snapshot.manifest, snapshot.shelf
        )

    return snapshot.kept("graph", GRAPH_TABLES, read)


def check_range(what: str, given: float, least: float, most: float = 10**9) -> None:
    if not least <= given <= most:
        bound = f"at most {most:,}" if given > most else f"at least {least}"
        raise KgError(f"{what} is {given}. Make it {bound}.")


def known_types(snapshot: Snapshot, table: str, given: Sequence[str]) -> tuple[str, ...]:
    """The types of "edges" or of "entities" that a user means, whatever the case."""
    if not given:
        return ()
    held = sorted(filter(None, counts_by_type(snapshot, table)))
    meant: set[str] = set()
    for one in [given] if isinstance(given, str) else given:
        if not (same := [name for name in held if _folded(name) == _folded(one)]):
            choices = ", ".join(held[:_MOST_CHOICES]) + (", …" if len(held) > _MOST_CHOICES else "")
            hint = did_you_mean(one, held) or (f" The graph has: {choices}." if held else "")
            raise KgError(f'No {"edge" if table == "edges" else "entity"} has the type "{one}".{hint}')
        meant.update(same)
    return tuple(sorted(meant))


def _folded(name: str) -> list[str]:
    return name.casefold().replace("_", " ").split()


@dataclass(frozen=True)
class Allowed:
    """The edges that may be followed."""

    types: tuple[str, ...]
    day: str | None

    @classmethod
    def of(cls, snapshot: Snapshot, types: Sequence[str], as_of: str | date | None) -> Self:
        return cls(known_types(snapshot, "edges", types), read_day(as_of))

    @property
    def columns(self) -> list[str]:
        """What `test` reads."""
        dated = ["kind", "stated_at", "valid_from", "valid_until", "ended_by"] if self.day else []
        return ["type", *dated] if self.types else dated

    @property
    def test(self) -> pl.Expr:
        test = among("type", self.types) if self.types else pl.lit(True)
        if self.day is None:
            return test
        was_made = (pl.col("stated_at") <= self.day).fill_null(True)
        return test & pl.when(kind="relation").then(holds_on(self.day)).otherwise(was_made)


class Steps(NamedTuple):
    """An entry for each edge that can be followed."""

    near: np.ndarray
    far: np.ndarray
    is_weak: np.ndarray
    """Denied, proposed, flagged or ended."""


class Walk:
    def __init__(self, snapshot: Snapshot, allowed: Allowed) -> None:
        self.snapshot, self.allowed, self.graph = snapshot, allowed, _graph_of(snapshot)
        self.nodes = self.graph.nodes

    def find(self, name: str) -> int:
        return int(self.nodes["id"].search_sorted(find_entity(self.snapshot, name)[0]["id"]))

    @property
    def is_structural(self) -> np.ndarray:
        return self.snapshot.kept("structural", ["entities"], lambda: self.where(IS_STRUCTURAL))

    def where(self, test: pl.Expr) -> np.ndarray:
        return self.nodes.select(test).to_series().to_numpy(writable=True)

    def steps(self, frontier: np.ndarray, is_open: np.ndarray, direction: str = "both") -> Steps:
        """From the frontier to the open nodes, of which the frontier's own are none."""
        columns = sorted({"polarity", "needs_review", "ended_by", *self.allowed.columns})
        edges = self.graph.touching(frontier, columns)
        if tested := self.allowed.columns:
            edges = edges.with_columns(pl.col(tested).cast(pl.String)).filter(self.allowed.test)
        src, tgt = edges["src"].to_numpy(), edges["tgt"].to_numpy()
        is_weak = edges.select(_IS_WEAK.fill_null(False)).to_series().to_numpy()
        forward, back = is_open[tgt] & (direction != "in"), is_open[src] & (direction != "out")
        taken = np.flatnonzero(forward | back)
        src, tgt, forward = src[taken].astype(np.int64), tgt[taken].astype(np.int64), forward[taken]
        return Steps(np.where(forward, src, tgt), np.where(forward, tgt, src), is_weak[taken])

    def edges_between(self, nodes: np.ndarray) -> pl.DataFrame:
        """One for all the statements that say the same, which is the best of them. The firmest edges come first."""
        edges = self.graph.between(nodes).lazy().with_columns(pl.col(pl.Categorical).cast(pl.String))
        edges = edges.filter(self.allowed.test)
        day = self.allowed.day or date.today().isoformat()
        edges = edges.with_columns(ended=(pl.col("valid_until") < day).fill_null(pl.col("ended_by").is_not_null()))
        # An ending is poor evidence that something held.
        is_ending = pl.col("ended_by").eq_missing(pl.col("id"))
        edges = edges.sort("ended", is_ending, pl.col("start").is_null(), "stated_at", "id", nulls_last=True)
        ranked = edges.with_columns(is_weak=_IS_WEAK | pl.col("ended")).collect(engine="in-memory")
        firsts = (
            ranked.lazy()
            .with_row_index("row")
            .group_by(_ALIKE)
            .agg(pl.col("row").min(), pl.col("is_weak").first(), statements=pl.len().cast(pl.Int64))
            .sort("is_weak", -pl.col("statements"), "row")
            .collect(engine="in-memory")
        )
        return ranked[firsts["row"]].with_columns(firsts["statements"])[list(_SHOWN)]

    def with_ids(self, edges: pl.DataFrame) -> list[Any]:
        ids = self.nodes["id"]
        return edges.with_columns(ids.gather(edges[end]).alias(end) for end in ("src", "tgt")).to_dicts()


def least_by(groups: np.ndarray, values: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct groups in order, and the least value of each."""
    none = np.iinfo(np.int64).max
    least = np.full(size, none)
    np.minimum.at(least, groups, values)
    found = np.flatnonzero(least != none)
    return found, least[found]


def cypher(snapshot: Snapshot, query: str, parameters: Mapping[str, Any], limit: int, seconds: float) -> CypherRows:
    check_range("limit", limit, 1)
    check_range("timeout", seconds, 0.001, 86_400)
    if store_of(snapshot.manifest) != "ladybug":
        raise KgError(
            "Cypher needs the Ladybug store, and this graph is in the embedded one. Install kg-pipeline's extra "
            '"ladybug", put graph = "ladybug" under [stores] in kg.toml, and run `kg run`. Nothing is extracted again.'
        )
    # First, since it says what to do if the extra is missing.
    graph = _graph_of(snapshot)
    assert isinstance(graph, ladybug.LadybugGraph)
    return cast(CypherRows, graph.cypher(query, parameters, limit, seconds))
