"""The shortest chain between two entities."""

from itertools import pairwise

import numpy as np
import polars as pl

from kg_pipeline.query.listings import Row, with_evidence
from kg_pipeline.query.snapshot import among
from kg_pipeline.query.walk import IS_STRUCTURAL, Walk, least_by
from kg_pipeline.schema.tables import SCHEMAS

_PASSABLE = (~IS_STRUCTURAL, ~IS_STRUCTURAL | (pl.col("type") == "document"), pl.col("id").is_not_null())
"""Tried in turn. Nearly everything shares a folder, so a chain through one is the last resort."""


def path_between(walk: Walk, a: str, b: str, depth: int) -> Row:
    start, goal = walk.find(a), walk.find(b)
    chain, tried = [start] if start == goal else [], -1
    for passable in _PASSABLE:
        is_passable = walk.where(passable)
        is_passable[[start, goal]] = True
        if not chain and tried != (tried := int(is_passable.sum())):
            chain = _shortest(walk, start, goal, is_passable, depth)
    first, last = walk.nodes[[start, goal]].to_dicts()
    nodes = walk.nodes[chain].to_dicts() if chain else []
    return {"from": first, "to": last, "found": bool(chain), "nodes": nodes, "steps": _steps(walk, chain)}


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


def _steps(walk: Walk, chain: list[int]) -> list[Row]:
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
            rows = walk.snapshot.rows(table, among("id", ids), columns=["id", "method", "model", extra])
            found |= {row["id"]: row for row in rows.to_dicts()}
    places = pl.DataFrame(steps, {name: SCHEMAS["edges"][name] for name in ("src", "tgt", "document", "start", "end")})
    for step, evidence in zip(steps, with_evidence(walk.snapshot, places, ("src", "tgt")), strict=True):
        source = found.get(step["id"], {})
        step |= evidence | {name: source.get(name) for name in ("method", "model", "premises")}
        # An emitted decision has no document to quote.
        step["quote"] = source.get("text") or step["quote"]
    return steps
