"""Sensors: a new folder becomes a partition, and a change requests the assets that it has made stale."""

import dagster as dg

from kg_pipeline.defs.instance import busy, requests_for, tags_of, whole_number
from kg_pipeline.defs.remote_sources import polling_sensor
from kg_pipeline.defs.resources import BUILD, AssetJob, DataFolder, workspaces
from kg_pipeline.engine.ticks import Request, request_for, turns


# A `dg.Config` would also take {env: NAME}, and show that variable to whoever starts the run.
@dg.op(config_schema={"message": dg.String})
def open_workspace(context: dg.OpExecutionContext) -> None:
    raise dg.Failure(context.op_config["message"], allow_retries=False)


@dg.job(executor_def=dg.in_process_executor)
def kg_mistake() -> None:
    """Fails with what keeps a workspace from being opened. Its assets stay as they are, being the last good ones."""
    open_workspace()


def sensors(folder: DataFolder, build: AssetJob) -> list[dg.SensorDefinition]:
    seconds, on = interval(), dg.DefaultSensorStatus.RUNNING

    @dg.sensor(minimum_interval_seconds=seconds, default_status=on)
    def new_workspaces(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Adds a partition for each new folder."""
        if new := sorted(set(folder.names()) - set(folder.partitions(context.instance))):
            return dg.SensorResult(dynamic_partitions_requests=[workspaces.build_add_request(new)])
        return dg.SensorResult(skip_reason="No new folder.")

    @dg.sensor(jobs=[build, kg_mistake], minimum_interval_seconds=seconds, default_status=on)
    def stale_assets(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Requests the assets that a changed document, setting, rule, ontology or log has made stale."""
        last, working, requests = context.cursor or "", busy(context.instance), {}
        for last in turns(folder.partitions(context.instance), context.cursor or ""):
            if last not in working and (
                request := request_for(folder.root / last, requests_for(context.instance, last))
            ):
                requests[last] = request
        return dg.SensorResult(
            run_requests=[_run(name, request) for name, request in requests.items()],
            asset_events=[
                dg.AssetObservation(one, partition=name, tags={"dagster/data_version": request.versions[one]})
                for name, request in requests.items()
                for one in request.edited
            ],
            skip_reason=None if requests else "Nothing is due.",
            cursor=last,
        )

    return [new_workspaces, polling_sensor(folder, build, seconds), stale_assets]


def _run(name: str, request: Request) -> dg.RunRequest:
    # With no run key, which would drop an edit back to an earlier state.
    tags = tags_of(name, request)
    if request.mistake:
        config = dg.RunConfig({open_workspace.name: {"config": {"message": f"{name}: {request.mistake}"}}})
        return dg.RunRequest(job_name=kg_mistake.name, run_config=config, tags=tags)
    assets = [dg.AssetKey(stage) for stage in request.stages]
    return dg.RunRequest(job_name=BUILD, partition_key=name, asset_selection=assets, tags=tags)


def interval() -> int:
    return whole_number("KG_SENSOR_SECONDS", 10)
