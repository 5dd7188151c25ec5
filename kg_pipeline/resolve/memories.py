"""The memories that stand: a language model's, and the keyless atoms of whatever it passed over."""

from collections import Counter

import polars as pl

from kg_pipeline.resolve.findings import Row
from kg_pipeline.schema.ids import short_id
from kg_pipeline.schema.tables import table

_RESTATED = 0.7
"""The share of an atom that a model's quotes must cover to take its place."""


def resolve_memories(findings: pl.DataFrame) -> pl.DataFrame:
    held = findings.filter(pl.col("memories").list.len() > 0)
    flat = held.select("document", "offset", "method", "model", "memories").explode("memories").unnest("memories")
    placed = flat.with_columns(pl.col("start", "end") + pl.col("offset")).sort("document", "start", "end", "text")
    rows = []
    for document in placed.partition_by("document", maintain_order=True):
        seen: Counter[str] = Counter()
        for row in _standing(document.to_dicts()):
            # Neither its place nor its heading is in the id, so that edits around a rule leave it alone.
            rows.append(row | {"id": short_id("m", row["document"], row["text"], seen[row["text"]])})
            seen[row["text"]] += 1
    return table("memories", rows)


def _standing(rows: list[Row]) -> list[Row]:
    quoted = {at for row in rows if row["method"] == "llm" for at in range(row["start"], row["end"])}

    def is_restated(row: Row) -> bool:
        span = range(row["start"], row["end"])
        return len(quoted.intersection(span)) >= _RESTATED * len(span)

    return [row for row in rows if row["method"] == "llm" or not is_restated(row)]
