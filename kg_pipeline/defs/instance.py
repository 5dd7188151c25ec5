"""The Dagster instance: how it is set up, where it keeps its history, and what that says of the workspaces."""

import json
import os
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.request import url2pathname

import dagster as dg
import yaml
from platformdirs import user_data_path
from sqlalchemy import NullPool, create_engine
from sqlalchemy.exc import SQLAlchemyError

from kg_pipeline.defs.resources import PARTITION, POSTGRES
from kg_pipeline.engine.ticks import DOUBLINGS, Earlier, Request
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.ids import digest
from kg_pipeline.store.files import replacing
from kg_pipeline.store.locks import run_lock_if_free
from kg_pipeline.store.paths import Paths, at_home

LOCATION = "kg_pipeline"
RUN_IN = "kg/run_in"
"""Tags a command's run with its workspace."""
_OURS = "# `kg ui` writes this file each time it starts. To keep your own changes, delete this line.\n"
_NO_CAPTURE = {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}
_FOR, _STATE, _VERSIONS = "kg/requested_for", "kg/state", "kg/versions"
_STATUS = dg.DagsterRunStatus
_UNDER_WAY = [_STATUS.STARTING, _STATUS.STARTED, _STATUS.CANCELING]


def tags_of(name: str, request: Request) -> dict[str, str]:
    return {_FOR: name, _STATE: request.state, _VERSIONS: json.dumps(request.versions)}


def requests_for(instance: dg.DagsterInstance, name: str) -> list[Earlier]:
    """The latest, newest first. Reading them from the runs spares the sensor a cursor that grows."""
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
    fail_killed_commands(instance)
    runs = instance.get_runs(dg.RunsFilter(statuses=[_STATUS.QUEUED, *_UNDER_WAY]))
    return {run.tags.get(PARTITION) or run.tags.get(_FOR, "") for run in runs}


def instance_for_commands() -> dg.DagsterInstance:
    """That of `$DAGSTER_HOME`, or else one that keeps nothing."""
    # Capturing a step's output would take the terminal from the progress bars.
    own = {"telemetry": {"enabled": False}, "compute_logs": _NO_CAPTURE}
    if not (home := os.environ.get("DAGSTER_HOME")):
        return dg.DagsterInstance.ephemeral(settings={"telemetry": own["telemetry"]})
    if not (folder := at_home(home)).is_dir():
        raise KgError(f"$DAGSTER_HOME is {home}, which is no folder. Create it, or unset it to keep no history.")
    os.environ |= {POSTGRES: url} if (url := postgres_url()) else {}
    try:
        with warnings.catch_warnings(action="ignore"):
            return dg.DagsterInstance.local_temp(str(folder.resolve()), overrides=own)
    except Exception as error:
        # Dagster raises errors of any kind for a wrong dagster.yaml.
        reason = str(error).strip().rpartition("\n")[2].strip(" .")
        raise KgError(f"$DAGSTER_HOME ({home}): {reason}. Mend its dagster.yaml, or unset it.") from None


def fail_killed_commands(instance: dg.DagsterInstance) -> None:
    """A command holds its workspace's lock while its run goes. One left started would hold up the queue for ever."""
    for run in instance.get_runs(dg.RunsFilter(statuses=_UNDER_WAY)):
        if RUN_IN in run.tags:
            paths = Paths(Path(url2pathname(run.tags[RUN_IN].removeprefix("file://"))))
            with run_lock_if_free(paths) if paths.state.is_dir() else nullcontext(True) as is_free:
                if is_free and (latest := instance.get_run_by_id(run.run_id)) and not latest.is_finished:
                    instance.report_run_failed(latest, "The command was killed. The next run goes on from there.")


def home_for(data: Path) -> Path:
    """Not among the data, which may be on a network's disk or in a stranger's repository."""
    if given := os.environ.get("DAGSTER_HOME"):
        return at_home(given).resolve()
    return user_data_path("kg-pipeline") / "dagster" / f"{data.name}-{digest(str(data))[:8]}"


def settings(*, on_postgres: bool) -> dict[str, Any]:
    one_each = {"key": PARTITION, "value": {"applyLimitPerUniqueValue": True}, "limit": 1}
    chosen: dict[str, Any] = {
        "telemetry": {"enabled": False},
        "nux": {"enabled": False},
        "concurrency": {"runs": {"max_concurrent_runs": 2, "tag_concurrency_limits": [one_each]}},
        "run_queue": {"dequeue_interval_seconds": 1},
        "retention": {"sensor": {"purge_after_days": {"skipped": 1}}},
    }
    return chosen | ({"storage": {"postgres": {"postgres_url": {"env": POSTGRES}}}} if on_postgres else {})


def prepare(home: Path) -> dict[str, str]:
    """Write `dagster.yaml`, unless the one there is the user's. Gives the variables that Dagster's processes need."""
    file, url = home / "dagster.yaml", postgres_url()
    if not file.exists() or file.read_bytes().startswith(_OURS.encode()):
        with replacing(file) as out:
            out.write((_OURS + yaml.safe_dump(settings(on_postgres=bool(url)), sort_keys=False)).encode())
    elif url and POSTGRES.encode() not in file.read_bytes():
        raise KgError(f"{file} is your own and does not use ${POSTGRES}. Delete the file, or unset the variable.")
    # Telemetry is off under a file of the user's too.
    return {"DAGSTER_HOME": str(home), "DAGSTER_DISABLE_TELEMETRY": "1"} | ({POSTGRES: url} if url else {})


def postgres_url() -> str | None:
    if not (url := os.environ.get(POSTGRES, "").strip()):
        return None
    scheme, _, rest = url.partition("://")
    if scheme.partition("+")[0] not in ("postgres", "postgresql") or not rest:
        raise KgError(f"${POSTGRES} must look like postgresql://user:password@host/database.")
    if not find_spec("dagster_postgres"):
        raise KgError(f"${POSTGRES} needs the extra \"postgres\". In the repository: pip install '.[postgres]'")
    # SQLAlchemy would choose psycopg 3, with which Dagster cannot announce its events.
    url = f"postgresql+psycopg2://{rest}"
    try:
        create_engine(url, poolclass=NullPool, connect_args={"connect_timeout": 10}).connect().close()
    except (SQLAlchemyError, ValueError) as error:
        # Only the driver's words: a parser's may quote the password.
        reason = str(getattr(error, "orig", "it is no address")).splitlines()[0]
        raise KgError(f"${POSTGRES}: {reason}. Check the address, and that the server is running.") from None
    return url


@contextmanager
def alone_on_postgres() -> Iterator[None]:
    """A second `kg ui` would take the first one's runs for abandoned."""
    if not (url := postgres_url()):
        yield
        return
    import psycopg2

    with closing(psycopg2.connect(url.replace("+psycopg2", "", 1))) as connection, connection.cursor() as cursor:
        connection.autocommit = True
        cursor.execute("SELECT pg_try_advisory_lock(hashtext('kg ui'))")
        if not cursor.fetchone()[0]:
            raise KgError(f"Another `kg ui` is using the database of ${POSTGRES}. Stop it, or name another.")
        yield


def fail_abandoned(instance: dg.DagsterInstance) -> None:
    """Dagster never notices that a run died with its machine, and would queue its workspace's next run for ever."""
    for run in instance.get_runs(dg.RunsFilter(statuses=_UNDER_WAY)):
        if run.remote_job_origin and run.remote_job_origin.location_name == LOCATION:
            instance.report_run_failed(run, "Dagster was stopped during this run. The next goes on from there.")


def whole_number(variable: str, default: int) -> int:
    given = os.environ.get(variable, "").strip() or str(default)
    if not given.isdecimal() or not int(given):
        raise KgError(f'${variable} is "{given}". Give a whole number above 0, or unset it.')
    return int(given)
