"""Documents and entities a page at a time, one document to read, and the workspace at a glance."""

import json

import polars as pl

from kg_pipeline.query.lookup import Row
from kg_pipeline.query.snapshot import Snapshot
from kg_pipeline.schema.errors import NotFoundError
from kg_pipeline.schema.results import Page
from kg_pipeline.text.unicode import storable

_ABOUT = ["id", "title", "published_at", "source", "uri", "via", "tags", "stale"]


def list_documents(snapshot: Snapshot, text: str | None, limit: int | None, offset: int) -> Page:
    """The newest first."""

    def newest_first() -> pl.DataFrame:
        about = snapshot.rows("documents", columns=_ABOUT)
        return about.sort("published_at", descending=True, nulls_last=True, maintain_order=True)

    found = _containing(snapshot.kept("documents by date", ["documents"], newest_first), text, pl.col("id", "title"))
    return Page(found[offset:][:limit].to_dicts(), found.height)


def list_entities(snapshot: Snapshot, text: str | None, type: str | None, limit: int | None, offset: int) -> Page:
    """The most mentioned first."""

    def ranked() -> pl.DataFrame:
        entities = snapshot["entities"].sort("mentions", descending=True, maintain_order=True)
        return entities.with_columns(names=pl.concat_list("name", "aliases").list.join("\n"))

    found = _containing(snapshot.kept("entities by mentions", ["entities"], ranked), text, pl.col("names"))
    found = found.filter(pl.col("type") == storable(type)) if type else found
    rows = found[offset:][:limit].drop("names").to_dicts()
    return Page((row | {"properties": json.loads(row["properties"])} for row in rows), found.height)


def _containing(rows: pl.DataFrame, text: str | None, columns: pl.Expr) -> pl.DataFrame:
    if not text or not (sought := storable(text).strip().lower()):
        return rows
    return rows.filter(pl.any_horizontal(columns.str.to_lowercase().str.contains(sought, literal=True)))


def read_document(snapshot: Snapshot, name: str, start: int, length: int | None) -> Row:
    if (found := snapshot.rows("documents", pl.col("id") == storable(name))).is_empty():
        raise NotFoundError(f'There is no document "{name}". It may have been moved or removed, or not be read yet.')
    document = found.row(0, named=True)
    whole = document["text"]
    start = min(start, len(whole))
    end = len(whole) if length is None else min(start + length, len(whole))
    inside = (pl.col("document") == name) & (pl.col("start") < end) & (pl.col("end") > start)

    def marks(table: str, *columns: str) -> list[Row]:
        return snapshot.rows(table, inside, columns=["start", "end", *columns]).sort("start", "end").to_dicts()

    return document | {
        "metadata": json.loads(document["metadata"] or "{}"),
        "text": whole[start:end],
        "start": start,
        "end": end,
        "length": len(whole),
        "line": whole.count("\n", 0, start) + 1,
        "turns": [turn for turn in document["turns"] or () if turn["start"] < end and turn["end"] > start],
        "mentions": marks("mentions", "entity", "type"),
        "decisions": marks("decisions", "id", "outcome"),
        "records": marks("records", "id", "class"),
    }


def counts_by_type(snapshot: Snapshot, table: str) -> dict[str, int]:
    """The commonest first."""

    def count() -> dict[str, int]:
        counts = snapshot.rows(table, columns=["type"])["type"].value_counts()
        return dict(counts.sort("count", "type", descending=[True, False]).iter_rows())

    return dict(snapshot.kept(("types of", table), [table], count))
