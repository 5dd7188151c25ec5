"""The code location that `kg ui` and `workspace.yaml` load, and its parts for a location of one's own."""

from os import PathLike

import dagster as dg

from kg_pipeline.defs.assets import ASSETS
from kg_pipeline.defs.batches import fanned_out
from kg_pipeline.defs.broker import broker_url, celery_executor
from kg_pipeline.defs.checks import asset_checks
from kg_pipeline.defs.resources import BUILD, HOME, DataFolder, input_specs
from kg_pipeline.defs.schedules import schedules
from kg_pipeline.defs.sensors import sensors


def kg_definitions(data: str | PathLike[str] | None = None) -> dg.Definitions:
    """The assets, checks, sensors and schedules for the workspaces in `data`, or else in `$KG_DATA` or `data/`.

    They set no default executor, so `Definitions.merge` leaves that of a code location alone.
    """
    folder = DataFolder(data)
    assets = ASSETS | (fanned_out() if broker_url() else {})
    build = dg.define_asset_job(BUILD, list(assets), description="A workspace's assets.", executor_def=_executor())
    return dg.Definitions(
        assets=[*input_specs(), *assets.values()],
        jobs=[build],
        asset_checks=asset_checks(),
        sensors=sensors(folder, build),
        schedules=schedules(folder, build),
        resources={HOME: folder.resource()},
    )


def _executor() -> dg.ExecutorDefinition:
    # A process for each step would cost seconds of imports, and the steps use every core by themselves.
    return celery_executor() if broker_url() else dg.in_process_executor


defs = dg.Definitions.merge(kg_definitions(), dg.Definitions(executor=_executor()))
