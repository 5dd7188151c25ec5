"""The active findings as flat rows, with spans that count from the start of their document."""

from typing import NamedTuple

import polars as pl

from kg_pipeline.extract.relations.candidates import ANCHOR
from kg_pipeline.resolve.findings import Found, Row
from kg_pipeline.resolve.sightings import Sightings

_ENDS = ("src", "tgt", "owner")


class Flat(NamedTuple):
    found: Found
    """All the facts, and the sightings of the documents in which an extractor found any."""
    supplied: pl.DataFrame
    """The other documents' sightings. What was supplied stands as it is, so these need no aligning."""
    sightings: Sightings


def flatten(findings: pl.DataFrame, chunks: pl.DataFrame) -> Flat:
    """`findings` has a row for each use of an extraction: where it stands beside what it found.

    Each fact is also given what `chunks` says of the chunk and the turn in which it starts.
    """
    count = pl.col("mentions").list.len().cast(pl.Int64)
    findings = findings.sort("document", "offset", "method", "key").with_columns(first=count.cum_sum() - count)

    def rows(kind: str) -> pl.DataFrame:
        held = findings.select("document", "offset", "method", "model", "first", kind)
        flat = held.filter(pl.col(kind).list.len() > 0).explode(kind).unnest(kind)
        ends = [name for name in _ENDS if name in flat.columns]
        return flat.with_columns(pl.col("start", "end") + pl.col("offset"), pl.col(ends) + pl.col("first"))

    mentions = rows("mentions").with_columns(also_found_by=pl.lit(None, pl.String), identity=pl.lit(None, pl.String))
    sightings = Sightings(mentions)
    is_found = (pl.col("method") != "manual") | (pl.col("type") == ANCHOR)
    is_mixed = mentions["document"].is_in(mentions.filter(is_found)["document"].unique().implode())

    def facts(kind: str) -> list[Row]:
        placed = rows(kind).sort("document", "start", nulls_last=True, maintain_order=True)
        ends = [name for name in _ENDS if name in placed.columns]
        sightings.at(pl.concat([placed[end] for end in ends]).drop_nulls().to_list())
        listed = placed.join_asof(chunks, on="start", by="document", check_sortedness=False).to_dicts()
        for fact in listed:
            for end in ends:
                fact[end] = sightings.objects.get(fact[end])
        return listed

    mixed = sightings.at(is_mixed.arg_true().to_list())
    found = Found(mixed, facts("relations"), facts("decisions"), facts("records"))
    return Flat(found, sightings.table(~is_mixed), sightings)
