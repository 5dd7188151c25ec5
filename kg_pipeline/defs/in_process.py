"""Materialise the same assets without a Dagster server, as `kg run` does."""

from threading import RLock

import dagster as dg

from kg_pipeline.defs.resources import HOME, OneProject, as_failure, open_project, spec_of, workspaces
from kg_pipeline.engine.plan import STAGES
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stage import Stage

_PARTITION = "workspace"
_ONE_AT_A_TIME = RLock()
"""Starting a run configures `logging` anew, which deadlocks with another thread's run that is logging an event."""


def _bare(stage: Stage) -> dg.AssetsDefinition:
    """The caller has found what is stale and no history is kept, so there is nothing to compare, check or show."""

    @dg.multi_asset(name=stage.name, specs=[spec_of(stage, with_inputs=False)], required_resource_keys={HOME})
    def asset(context: dg.AssetExecutionContext) -> None:
        with as_failure():
            stage.refresh(open_project(context))

    return asset


_ASSETS = [_bare(stage) for stage in STAGES]


def materialize(project: Project, names: list[str]) -> None:
    """Raises what a stage raised. A failure that a stage recorded is left to the run's report."""
    with _ONE_AT_A_TIME, dg.DagsterInstance.ephemeral(settings={"telemetry": {"enabled": False}}) as instance:
        instance.add_dynamic_partitions(str(workspaces.name), [_PARTITION])
        try:
            dg.materialize(
                _ASSETS,
                selection=names,
                instance=instance,
                partition_key=_PARTITION,
                resources={HOME: OneProject(project)},
                run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
            )
        except dg.Failure as failure:
            if failure.__cause__:
                raise failure.__cause__ from None
        except dg.DagsterExecutionInterruptedError:
            raise KeyboardInterrupt from None
