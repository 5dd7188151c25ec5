"""Materialise the same assets without a Dagster server, as `kg run` does."""

from threading import RLock

import dagster as dg

from kg_pipeline.defs.assets import ASSETS
from kg_pipeline.defs.resources import OneProject, workspaces
from kg_pipeline.pipeline.project import Project

_PARTITION = "workspace"
_ONE_AT_A_TIME = RLock()
"""Starting a run configures `logging` anew, which deadlocks with another thread's run that is logging an event."""


def materialize(project: Project, names: list[str]) -> None:
    """Raises what a stage raised. A failure that a stage recorded is left to the run's report."""
    with _ONE_AT_A_TIME, dg.DagsterInstance.ephemeral(settings={"telemetry": {"enabled": False}}) as instance:
        instance.add_dynamic_partitions(str(workspaces.name), [_PARTITION])
        try:
            dg.materialize(
                list(ASSETS.values()),
                selection=names,
                instance=instance,
                partition_key=_PARTITION,
                resources={"home": OneProject(project)},
                run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
            )
        except dg.Failure as failure:
            if failure.__cause__:
                raise failure.__cause__ from None
        except dg.DagsterExecutionInterruptedError:
            raise KeyboardInterrupt from None
