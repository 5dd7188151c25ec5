"""What is around an entity, and the shortest chain between two."""

from collections.abc import Sequence
from datetime import date
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from kg_pipeline.query.lookup import Row, with_evidence
from kg_pipeline.query.snapshot import Snapshot
from kg_pipeline.query.walk import IS_STRUCTURAL, Allowed, Steps, Walk, check_range, known_types, least_by
from kg_pipeline.schema.errors import check_choice
from kg_pipeline.schema.query_results import Chain, Neighbourhood
from kg_pipeline.schema.tables import SCHEMAS, among

_PASSABLE = (~IS_STRUCTURAL, ~IS_STRUCTURAL | (pl.col("type") == "document"), pl.col("id").is_not_null())
"""Tried in turn. Nearly everything shares a folder, so a chain through one is the last resort."""
_EDGES_PER_NODE = 10


def path_between(
    snapshot: Snapshot, a: str, b: str, depth: int, types: Sequence[str], as_of: str | date | None
) -> Chain:
    check_range("depth", depth, 1)
    walk = Walk(snapshot, Allowed.of(snapshot, types, as_of))
    start, goal = walk.find(a), walk.find(b)
    chain, tried = [start] if start == goal else [], -1
    for passable in _PASSABLE:
        is_passable = walk.where(passable)
        is_passable[[start, goal]] = True
        if not chain and tried != (tried := int(is_passable.sum())):
            chain = _shortest(walk, start, goal, is_passable, depth)
    first, last, *nodes = _nodes(walk, [start, goal, *chain])
    return {"from": first, "to": last, "found": bool(chain), "nodes": nodes, "steps": _steps(walk, chain)}


def _nodes(walk: Walk, rows: list[int] | np.ndarray) -> list[Any]:
    return walk.nodes[rows].to_dicts()


class _Side:
    """A search outward from one end."""

    def __init__(self, end: int, is_passable: np.ndarray) -> None:
        self.frontier, self.is_open = np.array([end]), is_passable.copy()
        self.is_open[end] = False
        self.via, self.weak_steps = np.full(is_passable.size, -1), np.zeros(is_passable.size, np.int64)

    def advance(self, walk: Walk) -> None:
        near, far, is_weak = walk.steps(self.frontier, self.is_open)
        self.frontier, best = least_by(far, (self.weak_steps[near] + is_weak) << 32 | near, self.via.size)
        self.is_open[self.frontier] = False
        self.weak_steps[self.frontier], self.via[self.frontier] = best >> 32, best & (2**32 - 1)

    def back_from(self, node: int) -> list[int]:
        chain = [node]
        while (node := int(self.via[node])) >= 0:
            chain.append(node)
        return chain


def _shortest(walk: Walk, start: int, goal: int, is_passable: np.ndarray, depth: int) -> list[int]:
    """Of chains of one length, that with the fewest weak steps."""
    ahead, behind = _Side(start, is_passable), _Side(goal, is_passable)
    for _ in range(depth):
        side, other = (ahead, behind) if ahead.frontier.size <= behind.frontier.size else (behind, ahead)
        side.advance(walk)
        if not side.frontier.size:
            break
        if (met := side.frontier[~other.is_open[side.frontier]]).size:
            middle = int(met[np.argmin(ahead.weak_steps[met] + behind.weak_steps[met])])
            return ahead.back_from(middle)[::-1] + behind.back_from(middle)[1:]
    return []


def _steps(walk: Walk, chain: list[int]) -> list[Any]:
    if len(chain) < 2:
        return []
    edges = walk.edges_between(np.array(chain))
    steps: list[Row] = []
    for near, far in pairwise(chain):
        parallel = edges.filter(
            pl.all_horizontal(pl.col("src", "tgt").is_in([near, far])), pl.col("src") != pl.col("tgt")
        )
        direction = "forward" if parallel["src"][0] == near else "backward"
        steps.append(walk.with_ids(parallel.head(1))[0] | {"direction": direction, "other_edges": parallel.height - 1})
    found: dict[str, Row] = {}
    for table, extra in (("relations", "premises"), ("decisions", "text")):
        if ids := [step["id"] for step in steps if step["kind"] + "s" == table]:
            rows = walk.snapshot.having(table, "id", ids, ["id", "method", "model", extra])
            found |= {row["id"]: row for row in rows.to_dicts()}
    places = pl.DataFrame(steps, {name: SCHEMAS["edges"][name] for name in ("src", "tgt", "document", "start", "end")})
    for step, evidence in zip(steps, with_evidence(walk.snapshot, places, ("src", "tgt")), strict=True):
        source = found.get(step["id"], {})
        step |= evidence | {name: source.get(name) for name in ("method", "model", "premises")}
        # An emitted decision has no document to quote.
        step["quote"] = source.get("text") or step["quote"]
    return steps


def neighbours(
    snapshot: Snapshot,
    name: str,
    depth: int,
    types: Sequence[str],
    entity_types: Sequence[str],
    direction: str,
    as_of: str | date | None,
    limit: int,
    offset: int,
) -> Neighbourhood:
    check_choice("direction", direction, ("both", "out", "in"))
    check_range("depth", depth, 1)
    check_range("limit", limit, 1, 1000)
    check_range("offset", offset, 0)
    walk = Walk(snapshot, Allowed.of(snapshot, types, as_of))
    entity_types = known_types(snapshot, "entities", entity_types)
    start, size = walk.find(name), walk.nodes.height
    is_wanted = walk.where(among("type", entity_types)) if entity_types else np.ones(size, bool)
    depths, via = np.full(size, -1), np.full(size, -1)
    depths[start], frontier = 0, np.array([start])
    ranked: list[int] = []
    # All of it is walked, even once there is enough to show, so that the count of the rest is true.
    for level in range(1, depth + 1):
        steps = walk.steps(frontier, depths < 0, direction)
        # A node hangs from its firmest edge, and then from the node that leads to the fewest others.
        fan = np.bincount(steps.near, minlength=size)[steps.near]
        frontier, best = least_by(steps.far, steps.is_weak.astype(np.int64) << 62 | fan << 31 | steps.near, size)
        if not frontier.size:
            break
        depths[frontier], via[frontier] = level, best & (2**31 - 1)
        if room := offset + limit - len(ranked):
            wanted = is_wanted[frontier]
            ranked += _best(walk, frontier[wanted], via, (best >> 62)[wanted], steps, room)
    listed = ranked[offset:]
    shown = {start: None}
    for node in listed:
        while node not in shown:
            shown[node], node = None, int(via[node])
    rows = np.array(sorted(shown, key=lambda node: depths[node]))
    is_cut = (depths > 0) & is_wanted
    total = int(is_cut.sum())
    is_cut[rows] = False
    by_type = walk.nodes["type"].filter(is_cut).value_counts().sort("count", "type", descending=[True, False])
    edges = walk.edges_between(rows)
    kept = _enough(edges, via, _EDGES_PER_NODE * rows.size)
    ids = walk.nodes["id"]
    return {
        "nodes": [
            node | {"depth": int(depths[row]), "via": None if row == start else ids[int(via[row])]}
            for row, node in zip(rows, _nodes(walk, rows), strict=True)
        ],
        "edges": walk.with_ids(kept),
        "total": total,
        "cut": {"nodes": int(is_cut.sum()), "edges": edges.height - kept.height, "by_type": dict(by_type.iter_rows())},
    }


def _best(walk: Walk, nodes: np.ndarray, via: np.ndarray, is_weak: np.ndarray, steps: Steps, room: int) -> list[int]:
    """Things before structure. The nodes that lead to them take turns, so that a hub cannot crowd the others out."""
    is_structural = walk.is_structural[nodes].astype(np.int64)
    ties = np.bincount(steps.far, minlength=via.size)[nodes]
    mentions = walk.nodes["mentions"].fill_null(0).to_numpy()[nodes]
    # One number to sort by is several times as fast as five.
    merit = is_structural << 61 | is_weak << 60 | _most_first(ties, 12) << 48 | _most_first(mentions, 17) << 31 | nodes
    merit.sort()
    nodes = merit & (2**31 - 1)
    turns = pl.DataFrame({"via": via[nodes]}).select(pl.int_range(pl.len()).over("via")).to_series().to_numpy()
    order = np.sort(merit >> 61 << 62 | turns << 31 | np.arange(nodes.size))[:room] & (2**31 - 1)
    return list(nodes[order].tolist())


def _most_first(counts: np.ndarray, bits: int) -> np.ndarray:
    return np.asarray(2**bits - 1 - np.minimum(counts, 2**bits - 1))


def _enough(edges: pl.DataFrame, via: np.ndarray, most: int) -> pl.DataFrame:
    """The firmest, after one for each node that ties it to the node that it was reached by."""
    if edges.height <= most:
        return edges
    src, tgt = edges["src"].to_numpy(), edges["tgt"].to_numpy()
    hanging = pl.Series(np.where(via[tgt] == src, tgt.astype(int), np.where(via[src] == tgt, src.astype(int), -1)))
    is_needed = hanging.is_first_distinct() & (hanging >= 0)
    return edges.filter(is_needed | ((~is_needed).cum_sum() <= most - is_needed.sum()))
