"""The log's present: the active version of each document, and the extractions in use for it."""

from typing import Any, NamedTuple

import polars as pl

from kg_pipeline.schema.events import EVENTS
from kg_pipeline.schema.judgements import Judgement
from kg_pipeline.schema.tables import conform
from kg_pipeline.store.lineage import moves
from kg_pipeline.store.log import Log


class Active(NamedTuple):
    documents: pl.DataFrame
    passages: pl.DataFrame
    chunks: pl.DataFrame
    """The `document` and `start` of each chunk and dated turn, with what its heading says and its turn's `date`."""
    findings: pl.DataFrame
    """An extraction's columns, once for each `document` and `offset` that uses it."""
    emits: list[dict[str, Any]]


def replay(log: Log) -> Active:
    active = log.current("activations")
    documents = _with_events(active.select("version", "stale", "keys"), log, "documents")
    chunks = active.select("document", "chunks").explode("chunks").unnest("chunks").drop_nulls("start")
    uses = [
        documents.select("keys", document="id", offset="body_start"),
        chunks.select("keys", "document", offset="start"),
    ]
    used = pl.concat(uses).explode("keys").drop_nulls("keys").rename({"keys": "key"})
    findings = _with_events(used, log, "extractions")
    passages = _passages(documents, chunks)
    stretches = _dated_by_turn(chunks.drop("end", "keys"), turn_days(documents))
    return Active(conform("documents", documents), passages, stretches, findings, emits(log))


def _with_events(uses: pl.DataFrame, log: Log, kind: str) -> pl.DataFrame:
    """Each use, in its order, beside the last event that its first column names."""
    key, columns = uses.columns[0], [name for name in EVENTS[kind] if name != "annotations"]
    # Only the keys are joined: Polars takes seconds over nested columns that come in many pieces.
    wanted = log.read(kind, pl.col(key).is_in(uses[key].implode()), columns=columns).rechunk()
    places = wanted.select(key).with_row_index("place").filter(pl.col(key).is_last_distinct())
    placed = uses.join(places, on=key, maintain_order="left")
    return placed.drop("place").hstack(wanted.drop(key)[placed["place"]])


def turn_days(documents: pl.DataFrame) -> pl.DataFrame:
    """The `day` that holds from each `start` on, in conversations that have dates. It is null for an undated turn."""
    spoken = documents.filter(pl.col("turns").list.len() > 0).select("turns", document="id")
    day = pl.col("at").str.extract(r"^(\d{4}-\d\d-\d\d)")
    turns = spoken.explode("turns").unnest("turns").select("document", pl.col("start").cast(pl.Int64), day=day)
    return turns.filter(pl.col("day").ne_missing(pl.col("day").shift().over("document")))


def _dated_by_turn(chunks: pl.DataFrame, days: pl.DataFrame) -> pl.DataFrame:
    """One chunk may hold several days' turns, so it is parted where the day changes."""
    if days.is_empty():
        return chunks
    days = days.cast({"start": chunks.schema["start"]})
    parts = pl.concat(frame.select("document", "start") for frame in (chunks, days)).unique().sort("document", "start")
    for frame in (chunks, days):
        parts = parts.join_asof(frame, on="start", by="document", check_sortedness=False)
    return parts.with_columns(date=pl.coalesce("day", "date")).drop("day")


def emits(log: Log) -> list[dict[str, Any]]:
    return log.read("emits").to_dicts() if log.head("emits") else []


def judgements(log: Log) -> list[Judgement]:
    """All that were ever made, oldest first. One about a document that has moved names it as it is called now."""
    if not log.head("judgements"):
        return []
    events = log.read("judgements").to_dicts()
    placed = [side for event in events for side in (event["left"], event["right"]) if side and side["document"]]
    moved = moves(log, {side["document"] for side in placed}) if placed else {}
    for side in placed:
        side["document"] = moved.get(side["document"], side["document"])
    return [Judgement.from_event(event) for event in events]


def _passages(documents: pl.DataFrame, chunks: pl.DataFrame) -> pl.DataFrame:
    # Sliced here, since a join would copy a long document's text once for each of its chunks.
    texts = dict(zip(documents["id"], documents["text"], strict=True))
    spans = chunks.select("document", "start", "end")
    text = pl.Series("text", [texts[name][start:end] for name, start, end in spans.iter_rows()], dtype=pl.String)
    titles = documents.select("title", document="id")
    return conform("passages", spans.with_columns(text).join(titles, on="document", maintain_order="left"))
