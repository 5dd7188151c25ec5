"""The two assets that workers share: one step plans batches, each batch is a step, and one step commits them."""

from collections.abc import Callable, Iterator
from typing import Any

import dagster as dg

from kg_pipeline.defs.assets import Extraction, refreshed
from kg_pipeline.defs.broker import batch_characters
from kg_pipeline.defs.resources import HOME, as_failure, open_project, spec_of
from kg_pipeline.engine.batches import plan_round, work_on
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stage import Stage
from kg_pipeline.engine.stages.extracted_events import EXTRACTED_EVENTS
from kg_pipeline.engine.stages.vector_projection import VECTOR_PROJECTION, embed, plan_embedding

_Batches = Iterator[dg.DynamicOutput[str]]


def fanned_out() -> dict[str, dg.AssetsDefinition]:
    def plan_extraction(context: dg.OpExecutionContext, config: Extraction) -> _Batches:
        config.apply(open_project(context))
        yield from _planned(context, EXTRACTED_EVENTS, plan_round)

    def plan_vectors(context: dg.OpExecutionContext) -> _Batches:
        yield from _planned(context, VECTOR_PROJECTION, plan_embedding)

    # So that a run's configuration is the same with workers and without.
    passed_on = dg.ConfigMapping(lambda given: {"plan_extraction": {"config": given}}, Extraction.to_fields_dict())
    return {
        EXTRACTED_EVENTS.name: _asset(EXTRACTED_EVENTS, plan_extraction, work_on, passed_on),
        VECTOR_PROJECTION.name: _asset(VECTOR_PROJECTION, plan_vectors, embed, None),
    }


def _planned(context: dg.OpExecutionContext, stage: Stage, plan: Callable[[Project, int], list[str]]) -> _Batches:
    project = open_project(context)
    with as_failure():
        batches = plan(project, batch_characters()) if stage.is_stale(project) else []
    return (dg.DynamicOutput(batch, mapping_key=str(number)) for number, batch in enumerate(batches))


def _asset(
    stage: Stage, plan: Callable[..., _Batches], work: Callable[[Project, str], int], config: dg.ConfigMapping | None
) -> dg.AssetsDefinition:
    spec = spec_of(stage)
    keys = {dep.asset_key.to_python_identifier(): dep.asset_key for dep in spec.deps}
    planning = dg.op(
        ins={name: dg.In(dg.Nothing) for name in keys}, out=dg.DynamicOut(str), required_resource_keys={HOME}
    )(plan)

    @dg.op(name=f"{stage.name}_batch", required_resource_keys={HOME})
    def working(context: dg.OpExecutionContext, batch: str) -> str:
        with as_failure():
            context.add_output_metadata({"done": work(open_project(context), batch)})
        return batch

    @dg.op(name=f"{stage.name}_commit", out=dg.Out(dg.Nothing), required_resource_keys={HOME})
    def committing(context: dg.OpExecutionContext, batches: list[str]) -> Iterator[dg.Output[None]]:
        project = open_project(context)
        project.round = batches[0].partition("/")[0] if batches and stage is EXTRACTED_EVENTS else None
        metadata, version = refreshed(context, project, stage)
        yield dg.Output(None, metadata=metadata | {"batches": len(batches)}, data_version=version)

    @dg.graph(name=stage.name, ins={name: dg.GraphIn() for name in keys}, config=config)
    def graph(**after: Any) -> Any:
        return committing(planning(**after).map(working).collect())

    return dg.AssetsDefinition.from_graph(
        graph,
        keys_by_input_name=keys,
        keys_by_output_name={"result": spec.key},
        partitions_def=spec.partitions_def,
        group_name=spec.group_name,
        descriptions_by_output_name={"result": spec.description or ""},
    )
