"""A glance at each stage's main table: its schema, and a few rows by their ids, spans and counts, with no text."""

from typing import Any, NamedTuple

import polars as pl

from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stage import Stage
from kg_pipeline.schema.events import EVENTS
from kg_pipeline.schema.tables import SCHEMAS
from kg_pipeline.store.derived import Receipt
from kg_pipeline.store.locks import run_lock

_ROWS = 5
_SPAN = ["document", "start", "end"]
_LOGGED: dict[str, tuple[str, list[str | pl.Expr]]] = {
    "source_documents": ("listings", ["document", "version", "stale"]),
    "extracted_events": ("activations", ["document", "version", pl.col("chunks").list.len(), "stale"]),
}
_DERIVED: dict[str, tuple[str, list[str | pl.Expr], pl.Expr]] = {
    "consolidated_entities": ("entities", ["id", "mentions", pl.col("aliases").list.len()], pl.col("mentions")),
    "gated_decisions": ("decisions", ["id", "outcome", *_SPAN], pl.col("outcome") != "PASS"),
    "graph_projection": ("edges", ["id", "kind", "src", "tgt", *_SPAN], pl.col("kind") == "decision"),
}
"""The table, its columns, and what puts a row first."""


class Preview(NamedTuple):
    table: str
    height: int
    schema: dict[str, str]
    rows: list[dict[str, Any]]


def preview(project: Project, stage: Stage, receipt: Receipt) -> Preview | None:
    """None for the vectors, which are in no table."""
    if stage.name in _LOGGED:
        name, columns = _LOGGED[stage.name]
        rows, schema = project.log.current(name).select(columns), EVENTS[name]
    elif stage.name in _DERIVED:
        name, columns, rank = _DERIVED[stage.name]
        # Another run may have replaced the receipt's files since.
        with run_lock(project.paths, project.progress):
            latest = project.derived.receipt(stage.name) or receipt
            rows = project.derived.read(latest, name, lambda table: table.select(columns))
        rows, schema = rows.sort(rank, descending=True, maintain_order=True), SCHEMAS[name]
    else:
        return None
    kinds = {column: str(kind.base_type()) for column, kind in schema.items()}
    return Preview(name, rows.height, kinds, rows.head(_ROWS).to_dicts())
