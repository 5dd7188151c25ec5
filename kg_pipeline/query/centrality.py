"""The shape of the whole graph: its central entities, and its communities."""

from collections.abc import Sequence
from datetime import date
from functools import cached_property
from typing import cast

import networkx as nx
import polars as pl

from kg_pipeline.publish.stores.ports import NODE_COLUMNS, numbered
from kg_pipeline.query.snapshot import Snapshot
from kg_pipeline.query.walk import IS_STRUCTURAL, Allowed, check_range, known_types
from kg_pipeline.schema.query_results import CentralNode, Community
from kg_pipeline.schema.tables import among

_STRUCTURAL_WEIGHT = 0.25
"""Sharing a folder or a meeting ties two things less than a fact does."""
_NAMED_BY = 3


class _Shape:
    """Undirected, and two entities are tied once however often it is said."""

    def __init__(self, snapshot: Snapshot, allowed: Allowed) -> None:
        self._nodes = snapshot["entities"].select(NODE_COLUMNS).sort("id")
        edges = numbered(snapshot.rows("edges", allowed.test, columns=["src", "tgt"]), self._nodes)
        ties = edges.select(a=pl.min_horizontal("src", "tgt"), b=pl.max_horizontal("src", "tgt"))
        ties = ties.filter(pl.col("a") != pl.col("b")).unique().sort("a", "b")
        is_structural = self._nodes.select(IS_STRUCTURAL).to_series()
        is_light = is_structural.gather(ties["a"]) | is_structural.gather(ties["b"])
        self._ties = ties.with_columns(weight=pl.when(is_light).then(_STRUCTURAL_WEIGHT).otherwise(1.0))

    def _graph(self) -> "nx.Graph[int]":
        """Built anew each time, being far larger than what is learnt from it."""
        graph: nx.Graph[int] = nx.Graph()
        graph.add_weighted_edges_from(self._ties.iter_rows())
        return graph

    @cached_property
    def ranked(self) -> pl.DataFrame:
        """The nodes that have an edge, most central first."""
        graph = self._graph()
        # The tolerance is for each node, so the default would stop a large graph after a step or two.
        scores = nx.pagerank(graph, tol=1e-7 / max(len(graph), 1), max_iter=500)
        rows = pl.DataFrame(
            [(node, round(score * len(graph), 4), len(graph[node])) for node, score in scores.items()],
            {"row": pl.UInt32, "score": pl.Float64, "neighbours": pl.Int64},
            orient="row",
        )
        return self._nodes.with_row_index("row").join(rows, on="row").sort(-pl.col("score"), "name", "id")

    @cached_property
    def grouped(self) -> pl.DataFrame:
        groups = nx.community.louvain_communities(self._graph(), seed=0) if self._ties.height else []
        community = {node: min_node for group in groups for min_node in [min(group)] for node in group}
        return self.ranked.with_columns(community=pl.col("row").replace_strict(community, return_dtype=pl.Int64))


def _shape(snapshot: Snapshot, types: Sequence[str], as_of: str | date | None) -> _Shape:
    allowed = Allowed.of(snapshot, types, as_of)
    recent = snapshot.kept("shapes", ["entities", "edges"], lambda: list[tuple[Allowed, _Shape]]())
    for its, shape in recent:
        if its == allowed:
            return shape
    recent[:] = [*recent[-3:], (allowed, shape := _Shape(snapshot, allowed))]
    return shape


def _is_listed(snapshot: Snapshot, entity_types: Sequence[str]) -> pl.Expr:
    return among("type", known_types(snapshot, "entities", entity_types)) if entity_types else ~IS_STRUCTURAL


def central(
    snapshot: Snapshot, k: int, types: Sequence[str], entity_types: Sequence[str], as_of: str | date | None
) -> list[CentralNode]:
    check_range("k", k, 1)
    shape, is_listed = _shape(snapshot, types, as_of), _is_listed(snapshot, entity_types)
    return cast(list[CentralNode], shape.ranked.filter(is_listed).drop("row").head(k).to_dicts())


def communities(
    snapshot: Snapshot,
    k: int,
    members: int,
    types: Sequence[str],
    entity_types: Sequence[str],
    as_of: str | date | None,
) -> list[Community]:
    check_range("k", k, 1)
    check_range("members", members, 1)
    shape, is_listed = _shape(snapshot, types, as_of), _is_listed(snapshot, entity_types)
    nodes = shape.grouped.filter(is_listed).drop("row")
    groups = nodes.group_by("community", maintain_order=True).agg(
        name=pl.col("name").head(_NAMED_BY).str.join(", "),
        size=pl.len(),
        members=pl.struct(pl.exclude("community")).head(members),
    )
    largest = groups.filter(pl.col("size") > 1).sort("size", descending=True, maintain_order=True)
    return cast(list[Community], largest.head(k).drop("community").to_dicts())
