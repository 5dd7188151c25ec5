"""Decisions that were emitted after the graph was published, shown with the answers that they got."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import polars as pl

from kg_pipeline.query.listings import Row
from kg_pipeline.query.snapshot import Snapshot, among
from kg_pipeline.rules.rule import REJECT
from kg_pipeline.schema.tables import Tables, table
from kg_pipeline.store.log import Log

T = TypeVar("T")


def with_pending(snapshot: Snapshot) -> Snapshot:
    return _kept(snapshot, "with pending", lambda: joined(snapshot, pending(snapshot)))


def pending(snapshot: Snapshot) -> Tables:
    """The `decisions` and `audit` that the graph does not have yet."""
    return _kept(snapshot, "pending", lambda: _pending(snapshot))


def _kept(snapshot: Snapshot, name: str, make: Callable[[], T]) -> T:
    log = Log(snapshot.paths)
    return snapshot.shelf.get(name, (snapshot.manifest, log.head("emits"), log.head("judgements")), make)


def joined(snapshot: Snapshot, answered: Tables) -> Snapshot:
    """With these `decisions` and their `audit` in place of any that were published under their ids."""
    if (ids := answered["decisions"]["id"]).is_empty():
        return snapshot
    return snapshot.replacing(
        {
            name: pl.concat([snapshot[name].filter(~among(column, ids)), answered[name]])
            for name, column in (("decisions", "id"), ("audit", "decision"))
        }
    )


def _pending(snapshot: Snapshot) -> Tables:
    log = Log(snapshot.paths)
    late = log.read("emits", after=snapshot.manifest.details.get("log", 0))
    if late.is_empty():
        return {name: table(name) for name in ("decisions", "audit")}
    # Most questions find nothing pending, and need not wait for these.
    from kg_pipeline.resolve.emitted import ENDS, standing, statement_of
    from kg_pipeline.rules.overrides import as_answered, with_reviews
    from kg_pipeline.schema.judgements import in_force
    from kg_pipeline.store.replay import judgements

    # An addition that was refused leaves a published decision as it is.
    is_known = among("id", snapshot["decisions"]["id"]) & (pl.col("outcome") == REJECT)
    emits = standing(late.filter(~is_known).to_dicts())
    statements = table("statements", (statement_of(one) | {end: one[f"{end}_entity"] for end in ENDS} for one in emits))
    answered = as_answered(statements, emits)
    return answered | {"decisions": with_reviews(answered["decisions"], answered["audit"], in_force(judgements(log)))}


def emits_of(log: Log, decisions: Iterable[str]) -> list[Row]:
    return log.read("emits", among("id", decisions)).to_dicts()
