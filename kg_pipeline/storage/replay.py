"""The log's present: the active version of each document, and the extractions in use for it."""

from typing import NamedTuple

import polars as pl

from kg_pipeline.model.tables import conform
from kg_pipeline.storage.log import Log


class Active(NamedTuple):
    documents: pl.DataFrame
    passages: pl.DataFrame
    findings: pl.DataFrame
    """An extraction's columns, once for each place that uses it: `document`, `offset` and the chunk's heading."""


def replay(log: Log) -> Active:
    active = log.current("activations").lazy()
    versions = log.scan("documents").join(active.select("version", "stale"), on="version")
    documents = conform("documents", versions.unique("version").sort("id").collect())
    chunks = active.select("document", "chunks").explode("chunks").unnest("chunks").drop_nulls("start").collect()
    whole = active.select("document", "keys", offset=pl.lit(0, pl.Int64))
    uses = pl.concat([chunks.lazy().drop("end").rename({"start": "offset"}), whole], how="diagonal")
    used = uses.explode("keys").drop_nulls("keys").rename({"keys": "key"})
    extractions = log.scan("extractions").join(used, on="key", how="semi", maintain_order="left")
    findings = used.join(extractions.unique("key", keep="last", maintain_order=True), on="key").collect()
    return Active(documents, _passages(documents, chunks), findings)


def _passages(documents: pl.DataFrame, chunks: pl.DataFrame) -> pl.DataFrame:
    # Sliced here, since a join would copy a long document's text once for each of its chunks.
    texts = dict(zip(documents["id"], documents["text"], strict=True))
    spans = chunks.select("document", "start", "end")
    text = pl.Series("text", [texts[name][start:end] for name, start, end in spans.iter_rows()], dtype=pl.String)
    titles = documents.select("title", document="id")
    return conform("passages", spans.with_columns(text).join(titles, on="document", maintain_order="left"))
