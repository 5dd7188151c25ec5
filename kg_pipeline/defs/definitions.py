"""The code location that `workspace.yaml` loads."""

import dagster as dg

from kg_pipeline.defs.assets import ASSETS
from kg_pipeline.defs.resources import DataFolder, workspaces


@dg.sensor(minimum_interval_seconds=10, default_status=dg.DefaultSensorStatus.RUNNING)
def new_workspaces(context: dg.SensorEvaluationContext) -> dg.SensorResult:
    """Adds a partition for each new folder under data/."""
    known = set(context.instance.get_dynamic_partitions(str(workspaces.name)))
    if new := [name for name in DataFolder().names() if name not in known]:
        return dg.SensorResult(dynamic_partitions_requests=[workspaces.build_add_request(new)])
    return dg.SensorResult(skip_reason="No new folder.")


# A process for each step would cost seconds of imports, and the steps use every core by themselves.
defs = dg.Definitions(
    assets=list(ASSETS.values()),
    sensors=[new_workspaces],
    resources={"home": DataFolder()},
    executor=dg.in_process_executor,
)
