"""The log's present: the active version of each document, and the extractions in use for it."""

from typing import NamedTuple

import polars as pl

from kg_pipeline.model.judgements import Judgement
from kg_pipeline.model.tables import conform
from kg_pipeline.storage.log import Log


class Active(NamedTuple):
    documents: pl.DataFrame
    passages: pl.DataFrame
    chunks: pl.DataFrame
    """Each chunk's `document` and `start`, and what its heading says of it."""
    findings: pl.DataFrame
    """An extraction's columns, once for each `document` and `offset` that uses it."""


def replay(log: Log) -> Active:
    active = log.current("activations").lazy()
    versions = log.scan("documents").join(active.select("version", "stale", "keys"), on="version")
    documents = versions.unique("version").sort("id").collect()
    chunks = active.select("document", "chunks").explode("chunks").unnest("chunks").drop_nulls("start").collect()
    uses = [
        documents.select("keys", document="id", offset="body_start"),
        chunks.select("keys", "document", offset="start"),
    ]
    used = pl.concat(uses).lazy().explode("keys").drop_nulls("keys").rename({"keys": "key"})
    extractions = log.scan("extractions").join(used, on="key", how="semi", maintain_order="left")
    findings = used.join(extractions.unique("key", keep="last", maintain_order=True), on="key").collect()
    return Active(conform("documents", documents), _passages(documents, chunks), chunks.drop("end", "keys"), findings)


def judgements(log: Log) -> list[Judgement]:
    """All that were ever made, oldest first. One about a document that has moved names it as it is called now."""
    if not log.head("judgements"):
        return []
    events = log.scan("judgements").collect().to_dicts()
    placed = [side for event in events for side in (event["left"], event["right"]) if side and side["document"]]
    moves = _moves(log, {side["document"] for side in placed}) if placed else {}
    for side in placed:
        side["document"] = moves.get(side["document"], side["document"])
    return [Judgement.from_event(event) for event in events]


def _moves(log: Log, documents: set[str]) -> dict[str, str]:
    """Where those that are gone are now: the document that first appeared with the last text that one had."""
    present = set(log.current("activations")["document"])
    if documents <= present:
        return {}
    versions = log.scan("documents").select("id", text=pl.col("text").hash()).with_row_index().collect()
    last, first = (versions.unique("id", keep=keep, maintain_order=True) for keep in ("last", "first"))
    heirs = last.join(first, on="text", suffix="_next").filter(pl.col("index_next") > pl.col("index"))
    following = dict(heirs.sort("index_next", descending=True).select("id", "id_next").iter_rows())
    moves = {}
    for start in documents:
        now = start
        while now not in present and now in following:
            now = following[now]
        moves[start] = now if now in present else start
    return moves


def _passages(documents: pl.DataFrame, chunks: pl.DataFrame) -> pl.DataFrame:
    # Sliced here, since a join would copy a long document's text once for each of its chunks.
    texts = dict(zip(documents["id"], documents["text"], strict=True))
    spans = chunks.select("document", "start", "end")
    text = pl.Series("text", [texts[name][start:end] for name, start, end in spans.iter_rows()], dtype=pl.String)
    titles = documents.select("title", document="id")
    return conform("passages", spans.with_columns(text).join(titles, on="document", maintain_order="left"))
