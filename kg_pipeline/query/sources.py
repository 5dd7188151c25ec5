"""The evidence for a question: passages, with what the graph knows of them, and what stands in no passage."""

from datetime import date

import polars as pl

from kg_pipeline.query.as_of import decisions_on, holds_on
from kg_pipeline.query.decisions import Wanted, reasons_of, with_audits
from kg_pipeline.query.filters import Filters
from kg_pipeline.query.listings import Row, with_evidence
from kg_pipeline.query.precedents import precedents
from kg_pipeline.query.search import search
from kg_pipeline.query.snapshot import Snapshot, among
from kg_pipeline.schema.progress import Progress

_MOST_DECISIONS, _MOST_FACTS = 3, 8
_OF_A_DECISION = "id src_name relation_type tgt_name polarity text outcome review decided_at valid_until start end"
_OF_A_FACT = "id src_name type tgt_name valid_from valid_until holds_today"


def gather(snapshot: Snapshot, query: str, k: int, progress: Progress) -> list[Row]:
    today = date.today().isoformat()
    hits = search(snapshot, query, k, "passages", Filters(), progress) if snapshot.manifest.tables else []
    sources = [_source("passage", hit, hit["text"]) for hit in hits]
    # The search has said all there is to say about the vectors.
    similar = precedents(snapshot, query, _MOST_DECISIONS, Wanted(), None, True, Progress())
    for row in similar:
        if row["start"] is None:
            sources.append(_source("decision", row, row["text"]) | {"decisions": [_decision(row)]})
        elif not any(overlap(row, source) for source in sources):
            sources.append(_source("decision", row, row["quote"]))
    if not (placed := [source for source in sources if source["start"] is not None]):
        return sources

    is_within = pl.any_horizontal(
        (pl.col("document") == one["document"]) & (pl.col("start") < one["end"]) & (pl.col("end") > one["start"])
        for one in placed
    )
    is_near = among("document", (one["document"] for one in placed))
    inside = snapshot["decisions"].filter(is_within)
    active = decisions_on(inside, today).select("id", "is_active")
    decisions = with_audits(snapshot, inside.join(active, on="id", how="left", maintain_order="left"))
    facts = _facts(snapshot, snapshot.rows("relations", is_near, is_within), today)
    for source in placed:
        # Never cut, since a verdict that is left out would let a refusal pass for a fact.
        source["decisions"] = [_decision(row) for row in decisions if overlap(row, source)]
        own = sorted((row for row in facts if overlap(row, source)), key=lambda row: row["holds_today"])
        source["facts"] = [_part(row, _OF_A_FACT) for row in own[:_MOST_FACTS]]

    named = snapshot.rows("mentions", is_near, is_within, columns=["entity"])["entity"].unique()
    unwritten = snapshot.rows("relations", pl.col("document").is_null(), among("src", named) | among("tgt", named))
    # What a person asserted comes before what was inferred.
    unwritten = unwritten.sort(pl.col("premises").is_not_null(), maintain_order=True).head(_MOST_FACTS)
    for row in _facts(snapshot, unwritten, today):
        said = f"{row['src_name']} {row['type']} {row['tgt_name']}"
        sources.append(_source("fact", row, said) | {"facts": [_part(row, _OF_A_FACT)]})
    return sources


def overlap(one: Row, other: Row) -> bool:
    if one["start"] is None or other["start"] is None or one["document"] != other["document"]:
        return False
    return bool(one["start"] < other["end"] and other["start"] < one["end"])


def _source(kind: str, row: Row, text: str) -> Row:
    place = {name: row.get(name) for name in ("id", "document", "start", "end", "line", "title")}
    return {"kind": kind} | place | {"text": text, "decisions": [], "facts": []}


def _facts(snapshot: Snapshot, relations: pl.DataFrame, today: str) -> list[Row]:
    """Those that the graph affirms: a closed world withholds some, and a follow-up edge may follow a denial."""
    edges = snapshot.rows("edges", among("id", relations["id"]), pl.col("polarity") == "affirmed", columns=["id"])
    relations = relations.filter(among("id", edges["id"]))
    return with_evidence(snapshot, relations.with_columns(holds_today=holds_on(today)), ("src", "tgt"))


def _decision(row: Row) -> Row:
    return _part(row, f"{_OF_A_DECISION} document is_active") | {"reasons": reasons_of(row)}


def _part(row: Row, names: str) -> Row:
    return {name: row[name] for name in names.split()}
