"""All that is known of an entity."""

import json
from datetime import date

import polars as pl

from kg_pipeline.query.as_of import holds_on, written_by
from kg_pipeline.query.decisions import list_decisions
from kg_pipeline.query.listings import Row, list_tasks, with_evidence
from kg_pipeline.query.lookup import find_entity
from kg_pipeline.query.snapshot import Snapshot, among
from kg_pipeline.query.spells import spells_of
from kg_pipeline.rules.rule import REJECT

_OF_A_PREMISE = ("id", "src_name", "type", "tgt_name", "document", "line", "page", "at", "quote")


def describe(snapshot: Snapshot, name: str, day: str | None = None, limit: int | None = None) -> Row:
    """With `limit`, no more than that of each kind of thing, a relation's statements counting as one."""
    entity, namesakes = find_entity(snapshot, name)
    touches = (pl.col("src") == entity["id"]) | (pl.col("tgt") == entity["id"])
    stated = snapshot.rows("relations", touches)
    relations = _with_periods(snapshot, stated if limit is None else _best_attested(stated, day, limit), day)
    mentions = snapshot.rows("mentions", pl.col("entity") == entity["id"]).filter(written_by(snapshot, day))
    decisions = list_decisions(snapshot, touches & (pl.col("outcome") != REJECT), day=day, limit=limit)
    tasks = list_tasks(snapshot, entity["id"], day)
    return entity | {
        "properties": json.loads(entity["properties"]),
        "merges": snapshot["merges"].filter(entity=entity["id"]).drop("entity").to_dicts(),
        "relations": relations,
        "decisions": decisions,
        "tasks": tasks[:limit],
        "mentions": in_their_lines(snapshot, mentions[:limit]),
        "namesakes": namesakes,
        "totals": {
            "relations": stated.filter(holds_on(day)).height,
            "decisions": decisions.total,
            "tasks": len(tasks),
            "mentions": mentions.height,
            "documents": mentions["document"].n_unique(),
        },
    }


def _best_attested(relations: pl.DataFrame, day: str | None, limit: int) -> pl.DataFrame:
    """Every statement of the relations that are stated most, since it takes them all to know a period."""
    if relations.height <= limit:
        return relations
    triple = ["src", "type", "tgt"]
    best = relations.filter(holds_on(day)).group_by(triple).len().sort(-pl.col("len").cast(pl.Int64), *triple)
    return (
        best.head(limit).drop("len").join(relations, on=triple, maintain_order="left_right").select(relations.columns)
    )


def _with_periods(snapshot: Snapshot, relations: pl.DataFrame, day: str | None) -> list[Row]:
    """Each with the whole `period` of which it is evidence, and whether that has `ended`."""
    rows = with_evidence(snapshot, relations, ("src", "tgt"))
    today = date.today().isoformat()
    _name_premises(snapshot, inferred := [row for row in rows if row["premises"]])
    # Apart, so that a period which is shown beside a quote is never one that was only inferred.
    for spell in (*spells_of([row for row in rows if not row["premises"]]), *spells_of(inferred)):
        period = {"period": str(spell) or None, "ended": not day and spell.has_ended(today)}
        for row in spell.rows:
            row |= period
    holding = set(relations.filter(holds_on(day))["id"])
    return [row for row in rows if row["id"] in holding]


def _name_premises(snapshot: Snapshot, inferred: list[Row]) -> None:
    # The premise of a rule's edge is a decision, whose sentence the edge cites itself.
    inferred = [row for row in inferred if row["method"] != "rule"]
    if ids := {premise for row in inferred for premise in row["premises"]}:
        stated = with_evidence(snapshot, snapshot.rows("relations", among("id", ids)), ("src", "tgt"))
        premises = {row["id"]: {column: row[column] for column in _OF_A_PREMISE} for row in stated}
        for row in inferred:
            row["inferred_from"] = [premises[premise] for premise in row["premises"]]


def in_their_lines(snapshot: Snapshot, mentions: pl.DataFrame) -> list[Row]:
    texts = dict(snapshot.rows("documents", among("id", mentions["document"]), columns=["id", "text"]).iter_rows())
    rows = with_evidence(snapshot, mentions)
    for row in rows:
        text = texts[row["document"]]
        before = text[max(row["start"] - 100, 0) : row["start"]].rpartition("\n")[2]
        after = text[row["end"] : row["end"] + 100].partition("\n")[0]
        # A line that goes on is cut between words.
        before = "… " + before.partition(" ")[2] if len(before) == 100 else before
        after = after.rpartition(" ")[0] + " …" if len(after) == 100 else after
        row["quote"] = before + row["quote"] + after
    return rows
