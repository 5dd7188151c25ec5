"""The active findings as flat rows, with spans that count from the start of their document."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

Row = dict[str, Any]
EXACT_TYPES = frozenset({"document", "tag", "folder", "url"})
"""Entities of these types are what their name says, and are never merged with anything."""


@dataclass(slots=True, eq=False)
class Sighting:
    """One extractor's mention. Facts hold their ends as sightings, which learn their entity in the end."""

    document: str
    name: str
    type: str | None
    start: int | None = None
    end: int | None = None
    confidence: float = 0.0
    method: str = "structure"
    model: str = ""
    same_as: str | None = None
    properties: str | None = None
    stands_for: "Sighting | None" = None
    """The better sighting of the same words, if another extractor has one."""
    also_found_by: str | None = None
    """The other model, where a language model and another method saw exactly the same words."""
    identity: str | None = None
    """The supplied id of the entity that it means, where it has no properties of its own."""
    entity: Row | None = None

    @property
    def best(self) -> "Sighting":
        return self.stands_for or self


class Found(NamedTuple):
    sightings: list[Sighting]
    relations: list[Row]
    decisions: list[Row]
    records: list[Row]


def flatten(findings: pl.DataFrame, chunks: pl.DataFrame) -> Found:
    """`findings` has a row for each use of an extraction: where it stands beside what it found.

    Each fact is also given what `chunks` says of the chunk and the turn in which it starts.
    """
    count = pl.col("mentions").list.len().cast(pl.Int64)
    findings = findings.sort("document", "offset", "method", "key").with_columns(first=count.cum_sum() - count)

    def rows(kind: str) -> pl.DataFrame:
        held = findings.filter(pl.col(kind).list.len() > 0)
        flat = held.select("document", "offset", "method", "model", "first", kind).explode(kind).unnest(kind)
        ends = [name for name in ("src", "tgt", "owner") if name in flat.columns]
        return flat.with_columns(pl.col("start", "end") + pl.col("offset"), pl.col(ends) + pl.col("first"))

    columns = "document", "name", "type", "start", "end", "confidence", "method", "model", "same_as", "properties"
    sightings = [Sighting(*row) for row in rows("mentions").select(columns).iter_rows()]

    def facts(kind: str) -> list[Row]:
        placed = rows(kind).sort("document", "start", nulls_last=True, maintain_order=True)
        listed = placed.join_asof(chunks, on="start", by="document", check_sortedness=False).to_dicts()
        for fact in listed:
            for end in fact.keys() & {"src", "tgt", "owner"}:
                fact[end] = None if fact[end] is None else sightings[fact[end]]
        return listed

    return Found(sightings, facts("relations"), facts("decisions"), facts("records"))
