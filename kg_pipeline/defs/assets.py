"""The six assets, each partitioned by workspace."""

from typing import Any, NamedTuple

import dagster as dg
from pydantic import Field

from kg_pipeline.defs.metadata import metadata_of
from kg_pipeline.defs.resources import HOME, Context, as_failure, open_project
from kg_pipeline.defs.specs import spec_of
from kg_pipeline.engine.outbox import deliver
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stage import Stage
from kg_pipeline.engine.stages.extracted_events import EXTRACTED_EVENTS, redo
from kg_pipeline.engine.stages.graph_projection import GRAPH_PROJECTION
from kg_pipeline.engine.steps import take_step
from kg_pipeline.schema.errors import KgError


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
        step = take_step(project, stage)
        metadata = metadata_of(project, stage, step)
        for problem in deliver(project) if stage is GRAPH_PROJECTION else ():
            context.log.warning(f"{problem.place}: {problem.reason}")
    if not step.receipt.inputs:
        raise dg.Failure("The search index could not be written.", metadata=metadata)
    return Refreshed(metadata, dg.DataVersion(step.receipt.inputs))


def asset_of(stage: Stage) -> dg.AssetsDefinition:
    def plain(context: dg.AssetExecutionContext) -> dg.MaterializeResult[None]:
        metadata, version = refreshed(context, open_project(context), stage)
        return dg.MaterializeResult(metadata=metadata, data_version=version)

    def extracting(context: dg.AssetExecutionContext, config: Extraction) -> dg.MaterializeResult[None]:
        config.apply(open_project(context))
        return plain(context)

    define = dg.multi_asset(name=stage.name, specs=[spec_of(stage)], required_resource_keys={HOME})
    return define(extracting if stage is EXTRACTED_EVENTS else plain)
