"""Schedules: retrying what has failed, the expiry sweep, and compaction."""

from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import dagster as dg

from kg_pipeline.defs.assets import as_table
from kg_pipeline.defs.instance import busy
from kg_pipeline.defs.resources import HOME, AssetJob, DataFolder
from kg_pipeline.engine.stages.graph_projection import GRAPH_PROJECTION
from kg_pipeline.engine.ticks import stages_to_retry
from kg_pipeline.engine.unattended import Unattended
from kg_pipeline.query.decisions import expired
from kg_pipeline.query.snapshot import ask
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.reports import Progress
from kg_pipeline.store.compaction import compact
from kg_pipeline.store.locks import run_lock_if_free
from kg_pipeline.store.log import Log
from kg_pipeline.store.paths import Paths

_SHOWN = ("id", "valid_until", "document", "start", "end")
_MOST_SHOWN = 10


class Sweep(dg.Config):
    day: str


@dg.op(required_resource_keys={HOME})
def sweep_expired(context: dg.OpExecutionContext, config: Sweep) -> None:
    yesterday = (date.fromisoformat(config.day) - timedelta(days=1)).isoformat()

    def sweep(root: Path) -> None:
        found: list[Any] = ask(Paths(root), lambda snapshot: expired(snapshot, config.day, None), or_empty=True)
        metadata: dict[str, Any] = {
            "expired": len(found),
            "newly_expired": sum(row["valid_until"] == yesterday for row in found),
            "latest_expired": as_table([{name: row[name] for name in _SHOWN} for row in found[:_MOST_SHOWN]]),
        }
        context.log_event(dg.AssetObservation(GRAPH_PROJECTION.name, partition=root.name, metadata=metadata))

    _in_each(context, sweep)


@dg.op(required_resource_keys={HOME})
def compact_logs(context: dg.OpExecutionContext) -> None:
    def pack(root: Path) -> None:
        with run_lock_if_free(paths := Paths(root)) as is_free:
            context.log.info(f"{root.name}: {compact(Log(paths)) if is_free else 'a run is working; left for now'}")

    _in_each(context, pack)


def _in_each(context: dg.OpExecutionContext, work: Callable[[Path], None]) -> None:
    """One run for all workspaces, which fails only when the sound ones are done."""
    folder: DataFolder = getattr(context.resources, HOME)
    problems = []
    for name in folder.partitions(context.instance):
        try:
            if Log(Paths(folder.root / name)).exists():
                work(folder.root / name)
        except Exception as error:
            problems.append(f"{name}: {error if isinstance(error, KgError | OSError) else type(error).__name__}")
    if problems:
        raise dg.Failure("\n".join(problems), allow_retries=False)


@dg.job(executor_def=dg.in_process_executor)
def kg_expiry() -> None:
    """Notes on `graph_projection` which decisions have expired by a day."""
    sweep_expired()


@dg.job(executor_def=dg.in_process_executor)
def kg_compaction() -> None:
    """Packs each log's small segments into few that say the same."""
    compact_logs()


def schedules(folder: DataFolder, build: AssetJob) -> list[dg.ScheduleDefinition]:
    on = dg.DefaultScheduleStatus.RUNNING

    @dg.schedule(job=build, cron_schedule="17 * * * *", default_status=on)
    def retry_failures(context: dg.ScheduleEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
        """Tries failed chunks, search indexes and messages again."""
        requests = []
        for name in sorted(set(folder.partitions(context.instance)) - busy(context.instance)):
            try:
                stages = stages_to_retry(Unattended(folder.root / name, Progress()))
            except Exception:
                # The sensor reports it.
                continue
            if stages:
                assets = [dg.AssetKey(stage) for stage in stages]
                requests.append(dg.RunRequest(run_key=name, partition_key=name, asset_selection=assets))
        return requests or dg.SkipReason("Nothing has failed that could succeed now.")

    @dg.schedule(job=kg_expiry, cron_schedule="5 0 * * *", default_status=on)
    def expiry_sweep(context: dg.ScheduleEvaluationContext) -> dg.RunRequest:
        """Counts the decisions that have expired by the day of the tick."""
        day = context.scheduled_execution_time.date().isoformat()
        return dg.RunRequest(run_config=dg.RunConfig({sweep_expired.name: Sweep(day=day)}))

    compaction = dg.ScheduleDefinition(
        "log_compaction", job=kg_compaction, cron_schedule="35 3 * * *", default_status=on
    )
    return [retry_failures, expiry_sweep, compaction]
