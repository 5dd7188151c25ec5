"""The judgements in force, and the reasons for which a new one is refused."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import cached_property
from itertools import count

import polars as pl

from kg_pipeline.query.snapshot import Snapshot
from kg_pipeline.resolve.matching.distinct import key_of
from kg_pipeline.schema.errors import KgError, NotFoundError, did_you_mean
from kg_pipeline.schema.ids import short_id
from kg_pipeline.schema.judgements import Judgement, Side, in_force
from kg_pipeline.store.log import Log, now
from kg_pipeline.store.replay import judgements

_Node = tuple[object, ...]


class Ledger:
    def __init__(self, snapshot: Snapshot, history: list[Judgement]) -> None:
        self.snapshot = snapshot
        self.history = history

    @cached_property
    def _namesakes(self) -> set[str]:
        names = self.snapshot["names"].select("key", "type", "identity").unique()
        return set(names.filter(pl.col("key").is_duplicated())["key"])

    def add(self, judgement: Judgement) -> Judgement:
        # A repair may have shortened the history, and a new judgement must not fall to an old undo.
        taken = {name for one in self.history for name in (one.id, one.undoes)}
        ids = (short_id("j", number, str(judgement)) for number in count(len(self.history)))
        made = replace(judgement, id=next(one for one in ids if one not in taken), at=now())
        self.history.append(made)
        return made

    def pair(self, judgement: Judgement) -> Judgement:
        """A merge or a separation. One that is in force already is not made twice."""
        left, right = judgement.sides
        for side in judgement.sides:
            if side.entity:
                raise KgError(f"{side} is a {side.type}, which is only what its name says. Name a person or a thing.")
        ends = {self._node(left), self._node(right)}
        if len(ends) == 1:
            raise KgError(
                f"{left} and {right} are the same name. To mean its use in one document, write NAME@DOCUMENT."
            )
        standing = [one for one in in_force(self.history) if one.action in ("merge", "separate")]
        for one in standing:
            if one.action == judgement.action and set(map(self._node, one.sides)) == ends:
                return one
        if against := self._contradicted(judgement, standing):
            listed = "".join(f"\n  {one.id}  {one}" for one in against)
            raise KgError(f"Cannot {judgement}: that contradicts{listed}\nTake one back first, with `kg undo ID`.")
        return self.add(judgement)

    def undo(self, identifier: str | None, note: str | None) -> Judgement:
        if not (standing := in_force(self.history)) and not identifier:
            raise KgError("There is nothing to undo: no judgement is in force.")
        identifier = identifier or standing[-1].id
        target = next((one for one in self.history if one.id == identifier), None)
        if not target:
            hint = did_you_mean(identifier, (one.id for one in standing)) or " `kg judgements` lists them."
            raise NotFoundError(f'There is no judgement "{identifier}" to undo.{hint}')
        if target.action == "undo":
            raise KgError(f"{identifier} is itself an undo. To bring {target.undoes} back, make that judgement again.")
        if earlier := next((one for one in self.history if one.undoes == identifier), None):
            raise KgError(f"{identifier} was undone already, by {earlier.id} on {earlier.at[:10]}.")
        return self.add(Judgement(action="undo", undoes=identifier, note=note))

    def _node(self, side: Side) -> _Node:
        key = key_of(side.name, side.type)
        return (key, side.document, side.type, side.identity) if key in self._namesakes else (key, side.document)

    def _contradicted(self, judgement: Judgement, standing: list[Judgement]) -> list[Judgement]:
        merged = defaultdict(list)
        for one in standing:
            if one.action == "merge":
                a, b = map(self._node, one.sides)
                merged[a].append((b, one))
                merged[b].append((a, one))

        def reach(side: Side) -> dict[_Node, list[Judgement]]:
            """Each name that merges tie to this one, with those merges."""
            found: dict[_Node, list[Judgement]] = {self._node(side): []}
            for node in (pending := list(found)):
                for other, one in merged[node]:
                    if other not in found:
                        found[other] = [*found[node], one]
                        pending.append(other)
            return found

        left, right = map(reach, judgement.sides)
        if judgement.action == "separate":
            return left.get(self._node(judgement.sides[1]), [])
        for one in standing:
            a, b = map(self._node, one.sides)
            for near, far in ((a, b), (b, a)):
                if one.action == "separate" and near in left and far in right:
                    return [*left[near], one, *right[far]]
        return []


@contextmanager
def ledger_of(snapshot: Snapshot) -> Iterator[Ledger]:
    """What is added is committed together, or not at all. Nobody else judges meanwhile."""
    log = Log(snapshot.paths)
    with log.locked():
        ledger = Ledger(snapshot, judgements(log))
        known = len(ledger.history)
        yield ledger
        log.commit(judgements=[asdict(one) for one in ledger.history[known:]])
