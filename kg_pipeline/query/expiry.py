"""Approvals that have run out by a given day."""

from datetime import date

import polars as pl

from kg_pipeline.query.as_of import read_day
from kg_pipeline.query.decisions import list_decisions
from kg_pipeline.query.listings import Row
from kg_pipeline.query.pending import with_pending
from kg_pipeline.query.snapshot import Snapshot
from kg_pipeline.rules.rule import REJECT
from kg_pipeline.schema.errors import KgError


def expired(snapshot: Snapshot, on: str | date, since: str | date | None) -> list[Row]:
    day, earliest = read_day(on), read_day(since, edge="first") or ""
    if not day or earliest > day:
        raise KgError("Give the day of the sweep, and let `since` be no later than that.")
    until = pl.col("valid_until")
    stood = (pl.col("polarity") == "affirmed") & (pl.col("outcome") != REJECT)
    found = list_decisions(with_pending(snapshot), stood, until < day, until >= earliest)
    return sorted(found, key=lambda row: row["valid_until"], reverse=True)
