"""Decisions that were emitted after the graph was published, shown with the answers that they got."""

import polars as pl

from kg_pipeline.consolidation.emitted import ENDS, standing, statement_of
from kg_pipeline.governance.answers import as_answered, with_reviews
from kg_pipeline.model.judgements import in_force
from kg_pipeline.model.tables import table
from kg_pipeline.query.snapshot import Snapshot
from kg_pipeline.storage.log import Log
from kg_pipeline.storage.replay import emits, judgements


def with_pending(snapshot: Snapshot) -> Snapshot:
    events = emits(log := Log(snapshot.paths))
    unpublished = {event["request"] + event["id"] for event in events[snapshot.manifest.counts.get("emits", 0) :]}
    if not (pending := [emit for emit in standing(events) if emit["request"] + emit["id"] in unpublished]):
        return snapshot
    statements = table(
        "statements", (statement_of(one) | {end: one[f"{end}_entity"] for end in ENDS} for one in pending)
    )
    answered = as_answered(statements, pending)
    answered["decisions"] = with_reviews(answered["decisions"], answered["audit"], in_force(judgements(log)))
    ids = statements["id"].implode()
    return snapshot.replacing(
        {
            name: pl.concat([snapshot[name].filter(~pl.col(column).cast(pl.String).is_in(ids)), answered[name]])
            for name, column in (("decisions", "id"), ("audit", "decision"))
        }
    )
