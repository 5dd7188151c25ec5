"""A run and a rebuild from start to end: which stages are due, and what happens around them."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from kg_pipeline.engine import repair
from kg_pipeline.engine.hashes import save_hashes
from kg_pipeline.engine.looks import Look, one_look
from kg_pipeline.engine.outbox import deliver
from kg_pipeline.engine.plan import DERIVING, STAGES, catch_up, stale_stages
from kg_pipeline.engine.polls import forget_dropped
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.reports import report_run
from kg_pipeline.engine.unattended import Unattended
from kg_pipeline.models.endpoints import endpoints_in_use
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.reports import Progress, RunReport
from kg_pipeline.store.compaction import compact, is_cluttered, sweep
from kg_pipeline.store.derived import drop_views
from kg_pipeline.store.locks import run_lock, views_lock
from kg_pipeline.store.paths import Paths, is_workspace

Materialize = Callable[[Project, list[str]], None]
"""Builds the named stages: `refresh`, or Dagster's assets over the same stages."""


def refresh(project: Project, names: list[str]) -> None:
    for stage in STAGES:
        if stage.name in names:
            stage.refresh(project)


def run(project: Project, materialize: Materialize, *, may_send: bool = True, look: Look | None = None) -> RunReport:
    """A `look` must have been taken under the run lock, or it could undo what another run has read since."""
    for endpoint in endpoints_in_use(project.settings) if may_send else ():
        endpoint.require_trust()
    root = project.paths.root
    if not is_workspace(root) and (outer := next(filter(is_workspace, root.parents), None)):
        project.progress.note(
            f"{root} becomes a workspace of its own, which {outer} will no longer read or apply its rules to. "
            f"To undo that, delete {project.paths.state} before you review or emit anything there."
        )
    materialized: list[str] = []
    with run_lock(project.paths, project.progress), one_look(project, look):
        project.log.verify_if_in_doubt()
        sweep(project.log)
        # What follows is planned after the sources are read, as they may hold nothing new; a first run needs all.
        is_first = not project.derived.receipt(STAGES[1].name)
        for stages in (STAGES,) if is_first else (STAGES[:1], STAGES[1:]):
            if stale := stale_stages(project, stages, retrying=True):
                if not materialized:
                    project.log.verify()
                materialize(project, stale)
                materialized += stale
        # A judgement made meanwhile found this run in its way.
        if stale_stages(project, STAGES[2:3]):
            catch_up(project)
        # Also what no stage knows of: a first load that was given up.
        forget_dropped(project)
        report = report_run(project, materialized)
        save_hashes(project.paths)
        if is_cluttered(project.log):
            compact(project.log)
    if not (failures := [*report.failures, *deliver(project)]):
        _clear_error(project.paths)
    return replace(report, failures=failures)


def _clear_error(paths: Paths) -> None:
    """A server goes on reporting its last pass's error for as long as this file has content."""
    with suppress(OSError):
        if paths.behind.stat().st_size:
            paths.behind.write_bytes(b"")


def run_unattended(
    root: Path, progress: Progress, growing: Collection[str] = (), look: Look | None = None
) -> RunReport:
    """For a watcher or a server, whose many small passes need no history and should not wait for Dagster."""
    project = Unattended(root, progress, growing)
    return run(project, refresh, may_send=project.may_spend, look=look)


def rebuild(project: Project, materialize: Materialize) -> RunReport:
    names = [stage.name for stage in DERIVING]
    if not project.log.exists():
        project.log.verify()
        raise KgError(f"{project.paths.root} has no log to rebuild from. Start with `kg run`.")
    with run_lock(project.paths, project.progress):
        if project.log.is_only_short():
            repair.accept_short_log(project.paths, project.progress)
        project.log.verify(afresh=True)
        project.afresh = True
        project.derived.forget(names[0])
        with views_lock(project.paths):
            drop_views(project.paths)
        # The old vectors serve searches until it is certain that there is a new graph.
        materialize(project, names[:-1])
        materialize(project, names[-1:])
        return report_run(project, names, from_log=True)
