"""All that is known of an entity."""

import polars as pl

from kg_pipeline.governance.rules import REJECT
from kg_pipeline.query.listings import Row, list_decisions, list_tasks, with_evidence
from kg_pipeline.query.lookup import find_entity
from kg_pipeline.query.snapshot import Snapshot


def describe(snapshot: Snapshot, name: str) -> Row:
    entity, namesakes = find_entity(snapshot, name)
    touches = (pl.col("src") == entity["id"]) | (pl.col("tgt") == entity["id"])
    return entity | {
        "merges": snapshot["merges"].filter(entity=entity["id"]).drop("entity").to_dicts(),
        "relations": with_evidence(snapshot, snapshot["relations"].filter(touches), ("src", "tgt")),
        "decisions": list_decisions(snapshot, touches & (pl.col("outcome") != REJECT)),
        "tasks": list_tasks(snapshot, entity["id"]),
        "mentions": _in_their_lines(snapshot, snapshot["mentions"].filter(entity=entity["id"])),
        "namesakes": namesakes,
    }


def _in_their_lines(snapshot: Snapshot, mentions: pl.DataFrame) -> list[Row]:
    texts = dict(snapshot["documents"].select("id", "text").iter_rows())
    rows = with_evidence(snapshot, mentions)
    for row in rows:
        text = texts[row["document"]]
        before = text[max(row["start"] - 100, 0) : row["start"]].rpartition("\n")[2]
        row["quote"] = before + row["quote"] + text[row["end"] : row["end"] + 100].partition("\n")[0]
    return rows
