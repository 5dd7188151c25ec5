"""The six assets, each partitioned by workspace."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import dagster as dg
import polars as pl
from pydantic import Field

from kg_pipeline.defs.resources import HOME, Context, as_failure, open_project, spec_of
from kg_pipeline.engine.outbox import deliver
from kg_pipeline.engine.plan import STAGES, Step, take_step
from kg_pipeline.engine.polls import poll_for_step
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stage import Stage
from kg_pipeline.engine.stages.extracted_events import EXTRACTED_EVENTS, redo
from kg_pipeline.engine.stages.graph_projection import GRAPH_PROJECTION
from kg_pipeline.engine.stages.source_documents import SOURCE_DOCUMENTS
from kg_pipeline.schema.errors import KgError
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
_MOST_NOTICES, _LONGEST = 20, 200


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


def metadata_of(project: Project, stage: Stage, step: Step) -> dict[str, Any]:
    """No document's text goes into it, so Dagster's storage has none to erase."""
    metadata: dict[str, Any] = {**step.figures(), "built": step.was_built}
    for heading, notices in step.receipt.notices.items():
        if notices:
            metadata[f"{heading} (details)"] = listed(notices if heading != "warnings" else _places(notices))
    if found := preview(project, stage, step.receipt):
        schema = dg.TableSchema([dg.TableColumn(name, kind) for name, kind in found.schema.items()])
        metadata |= {"dagster/table_name": found.table, "dagster/row_count": found.height}
        metadata |= {"dagster/column_schema": schema, "preview": as_table(found.rows)}
    return metadata


def as_table(rows: Sequence[dict[str, Any]]) -> dg.MetadataValue[Any]:
    """As JSON, which the UI shows as it is, where a file's name could be taken for Markdown."""
    return dg.MetadataValue.json([{name: _short(value) for name, value in row.items()} for row in rows])


def listed(notices: Sequence[tuple[str, str]]) -> dg.MetadataValue[Any]:
    lines = (f"{_short(place)}: {_own_words(reason)}".removesuffix(": ") for place, reason in notices[:_MOST_NOTICES])
    return dg.MetadataValue.json(list(lines))


def _places(notices: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    """A warning may name a person anywhere in its sentence."""
    return [(place, "") for place, _ in notices[:_MOST_NOTICES]]


def _own_words(reason: str) -> str:
    """A reason up to where it starts to quote a file, a parser or a server."""
    return re.split(r""": |["“(]|\s'""", reason, maxsplit=1)[0].strip()


def _short(value: Any) -> Any:
    return value[:_LONGEST] if isinstance(value, str) else value


class Extraction(dg.Config):
    redo: str | None = Field(None, description="A method or a model whose findings are to be paid for again.")

    def apply(self, project: Project) -> None:
        """Once a run, before the extraction is planned."""
        if not self.redo:
            return
        try:
            redo(project, self.redo)
        except KgError as error:
            # Anyone who can open Dagster's page may give the name as {env: NAME}, so it is not repeated.
            error.args = (str(error).replace(f'"{self.redo}"', "of that name"),)
            with as_failure():
                raise


class Refreshed(NamedTuple):
    metadata: dict[str, Any]
    data_version: dg.DataVersion


def refreshed(context: Context, project: Project, stage: Stage) -> Refreshed:
    """Build the stage unless it is up to date, and say what it holds."""
    with as_failure():
        if stage is SOURCE_DOCUMENTS and not project.is_planned:
            poll_for_step(project)
        step = take_step(project, stage)
        metadata = metadata_of(project, stage, step)
        for problem in deliver(project) if stage is GRAPH_PROJECTION and not project.is_planned else ():
            context.log.warning(f"{problem.place}: {problem.reason}")
    if not step.receipt.inputs:
        raise dg.Failure("The search index could not be written.", metadata=metadata)
    return Refreshed(metadata, dg.DataVersion(step.receipt.inputs))


def _asset_of(stage: Stage) -> dg.AssetsDefinition:
    def plain(context: dg.AssetExecutionContext) -> dg.MaterializeResult[None]:
        metadata, version = refreshed(context, open_project(context), stage)
        return dg.MaterializeResult(metadata=metadata, data_version=version)

    def extracting(context: dg.AssetExecutionContext, config: Extraction) -> dg.MaterializeResult[None]:
        config.apply(open_project(context))
        return plain(context)

    define = dg.multi_asset(name=stage.name, specs=[spec_of(stage)], required_resource_keys={HOME})
    return define(extracting if stage is EXTRACTED_EVENTS else plain)


ASSETS = {stage.name: _asset_of(stage) for stage in STAGES}
