"""What Dagster's runs say of the workspaces, which spares the sensor a cursor that grows with their number."""

import json

import dagster as dg

from kg_pipeline.defs.resources import PARTITION
from kg_pipeline.engine.ticks import DOUBLINGS, Earlier, Request

_FOR, _STATE, _VERSIONS = "kg/requested_for", "kg/state", "kg/versions"
_STATUS = dg.DagsterRunStatus
_UNDER_WAY = [_STATUS.STARTING, _STATUS.STARTED, _STATUS.CANCELING]


def tags_of(name: str, request: Request) -> dict[str, str]:
    return {_FOR: name, _STATE: request.state, _VERSIONS: json.dumps(request.versions)}


def requests_for(instance: dg.DagsterInstance, name: str) -> list[Earlier]:
    """The latest, newest first."""
    found: list[Earlier] = []
    for record in instance.get_run_records(dg.RunsFilter(tags={_FOR: name}), limit=DOUBLINGS + 1):
        run, ended_at = record.dagster_run, record.end_time or record.update_timestamp.timestamp()
        if {_STATE, _VERSIONS} <= run.tags.keys():
            unrecorded = frozenset() if found or run.is_success else _unrecorded(instance, run)
            found.append(Earlier(run.tags[_STATE], json.loads(run.tags[_VERSIONS]), ended_at, unrecorded))
    return found


def _unrecorded(instance: dg.DagsterInstance, run: dg.DagsterRun) -> frozenset[str]:
    records = instance.get_records_for_run(run.run_id, of_type=dg.DagsterEventType.ASSET_MATERIALIZATION).records
    return frozenset(
        key.to_user_string() for key in set(run.asset_selection or ()) - {one.asset_key for one in records}
    )


def busy(instance: dg.DagsterInstance) -> set[str]:
    """The workspaces that have a run going or waiting."""
    runs = instance.get_runs(dg.RunsFilter(statuses=[_STATUS.QUEUED, *_UNDER_WAY]))
    return {run.tags.get(PARTITION) or run.tags.get(_FOR, "") for run in runs}


def under_way(instance: dg.DagsterInstance) -> list[dg.DagsterRun]:
    return list(instance.get_runs(dg.RunsFilter(statuses=_UNDER_WAY)))
