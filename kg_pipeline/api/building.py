"""Building the graph."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from kg_pipeline.api.workspace import Base
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.reports import Estimate, RunReport, Status
from kg_pipeline.store.paths import Paths, is_workspace

if TYPE_CHECKING:
    from kg_pipeline.engine.project import Project


class Running(Base):
    """What a run and a watcher's pass share."""

    def _run(self, project: Project, *, may_send: bool = True) -> RunReport:
        from kg_pipeline.engine.hashes import save_hashes
        from kg_pipeline.engine.outbox import deliver
        from kg_pipeline.engine.plan import STAGES, catch_up, stale_stages
        from kg_pipeline.engine.reports import report_run
        from kg_pipeline.models.endpoints import endpoints_in_use
        from kg_pipeline.store.compaction import compact, is_cluttered, sweep
        from kg_pipeline.store.locks import run_lock

        for endpoint in endpoints_in_use(project.settings) if may_send else ():
            endpoint.require_trust()
        if not is_workspace(self.path) and (outer := next(filter(is_workspace, self.path.parents), None)):
            self._progress.note(
                f"{self.path} becomes a workspace of its own, which {outer} will no longer read or apply its rules to. "
                f"To undo that, delete {project.paths.state} before you review or emit anything there."
            )
        materialized: list[str] = []
        with run_lock(project.paths, self._progress):
            project.log.verify_if_in_doubt()
            sweep(project.log)
            # What follows is planned after the sources are read, as they may hold nothing new; a first run needs all.
            is_first = not project.derived.receipt(STAGES[1].name)
            for stages in (STAGES,) if is_first else (STAGES[:1], STAGES[1:]):
                if stale := stale_stages(project, stages, retrying=True):
                    if not materialized:
                        project.log.verify()
                    self._materialize(project, stale)
                    materialized += stale
            # A judgement made meanwhile found this run in its way.
            if stale_stages(project, STAGES[2:3]):
                catch_up(project)
            report = report_run(project, materialized)
            save_hashes(project.paths)
            if is_cluttered(project.log):
                compact(project.log)
        return replace(report, failures=[*report.failures, *deliver(project)])

    def _run_unattended(self, growing: Collection[str]) -> RunReport:
        from kg_pipeline.engine.unattended import Unattended

        project = Unattended(self.path, self._progress, growing)
        return self._run(project, may_send=project.may_spend)

    @staticmethod
    def _materialize(project: Project, names: list[str]) -> None:
        from kg_pipeline.defs.in_process import materialize

        materialize(project, names)


class Building(Running):
    def init(self) -> list[Path]:
        """Write a commented `kg.toml`, a sample rule and a `.kgignore`, where missing. Returns what it wrote."""
        from kg_pipeline.engine.starter_files import scaffold

        return scaffold(self.path)

    def run(self, *, redo: str | None = None, allow_empty: bool = False) -> RunReport:
        """Bring the graph up to date with the files, the settings and the rules, redoing only what is stale.

        `redo` names a method or a model whose findings are to be extracted, and paid for, again.
        A source that has become empty stops the run, unless `allow_empty` confirms that its documents are to go.
        """
        project = self._open()
        project.allows_empty = allow_empty
        if redo is not None:
            from kg_pipeline.engine.stages import extracted_events as extracting

            extracting.redo(project, redo)
        return self._run(project)

    def dry_run(self) -> Estimate:
        """What `run` would extract, and the calls, tokens and cost of that. Calls no server and changes nothing."""
        from kg_pipeline.engine.reports import estimate_run

        return estimate_run(self._open())

    def trust(self, *, revoke: bool = False) -> list[str]:
        """Accept the servers that the settings name, for all of this user's workspaces. Returns their addresses."""
        from kg_pipeline.config.addresses import is_loopback, origin_of
        from kg_pipeline.store.trust import set_trust

        settings = self._open().settings
        named = filter(None, (settings.llm.base_url, settings.embeddings.base_url, *dict(settings.actions).values()))
        if origins := sorted({origin_of(address) for address in named if not is_loopback(address)}):
            set_trust(origins, not revoke)
        return origins

    def rebuild(self) -> RunReport:
        """Derive everything again from the log and the settings, with no source file and no extraction."""
        from kg_pipeline.engine.plan import DERIVING
        from kg_pipeline.engine.reports import report_run
        from kg_pipeline.store.locks import run_lock

        project, names = self._open(), [stage.name for stage in DERIVING]
        if not project.log.exists():
            project.log.verify()
            raise KgError(f"{self.path} has no log to rebuild from. Start with `kg run`.")
        with run_lock(project.paths, self._progress):
            if project.log.is_only_short():
                from kg_pipeline.engine.repair import accept_short_log

                accept_short_log(project.paths, self._progress)
            project.log.verify()
            project.afresh = True
            project.derived.forget(names[0])
            # The old vectors serve searches until it is certain that there is a new graph.
            self._materialize(project, names[:-1])
            self._materialize(project, names[-1:])
            return report_run(project, names, from_log=True)

    def status(self) -> Status:
        """What is published, what is stale and what failed. Changes nothing."""
        from kg_pipeline.engine.reports import report_damaged, report_status
        from kg_pipeline.store.damage import find_damage

        if damage := find_damage(paths := Paths(self.path), is_polling=True):
            return report_damaged(paths, damage)
        return report_status(self._open())
