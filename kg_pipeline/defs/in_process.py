"""The assets materialised with no Dagster server, as `kg run` does it."""

from threading import RLock

import dagster as dg

from kg_pipeline.defs.assets import ASSETS
from kg_pipeline.defs.instance import RUN_IN, fail_killed_commands, instance_for_commands
from kg_pipeline.defs.resources import HOME, OneProject, partition_of, workspaces
from kg_pipeline.engine.project import Project

_ONE_AT_A_TIME = RLock()
"""Starting a run configures `logging` anew, which deadlocks with another thread's run that is logging an event."""


def materialize(project: Project, names: list[str]) -> None:
    """Needs the run lock. Raises what a stage raised; a failure that a stage recorded is left to the run's report."""
    project.is_planned, partition = True, partition_of(project.paths.root)
    with _ONE_AT_A_TIME, instance_for_commands() as instance:
        fail_killed_commands(instance)
        instance.add_dynamic_partitions(str(workspaces.name), [partition])
        try:
            dg.materialize(
                [ASSETS[name] for name in names],
                instance=instance,
                partition_key=partition,
                resources={HOME: OneProject(project)},
                run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
                tags={RUN_IN: project.paths.root.as_uri()},
            )
        except dg.Failure as failure:
            if failure.__cause__:
                raise failure.__cause__ from None
        except dg.DagsterExecutionInterruptedError:
            raise KeyboardInterrupt from None
