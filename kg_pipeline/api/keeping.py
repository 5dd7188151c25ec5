"""Looking after the log."""

from __future__ import annotations

from dataclasses import asdict
from os import PathLike
from typing import TYPE_CHECKING, Any

from kg_pipeline.api.building import Running
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.reports import Repair
from kg_pipeline.store.paths import Paths, at_home
from kg_pipeline.text.unicode import storable

if TYPE_CHECKING:
    from kg_pipeline.store.log import Log


class Keeping(Running):
    def compact(self) -> dict[str, int]:
        """Pack the log's small segments into few that say the same. Gives their number `before` and `after`."""
        from kg_pipeline.store.compaction import compact
        from kg_pipeline.store.locks import run_lock

        log = self._existing_log()
        with run_lock(log.paths, self._progress):
            return compact(log)

    def verify(self) -> dict[str, Any]:
        """Check the log's files, and compare what is published with a replay of the log. Changes nothing.

        Gives `ok`, the `problems`, and in `not_replayed` the reason if there was nothing to compare.
        """
        from kg_pipeline.query.verify import damaged, verify
        from kg_pipeline.store.damage import find_damage
        from kg_pipeline.store.segments import DamageError

        try:
            self._existing_log()
        except DamageError:
            return damaged(find_damage(Paths(self.path)))
        return verify(self._open())

    def backup(self, out: str | PathLike[str]) -> dict[str, Any]:
        """Copy the log to a new folder, also during a run. Gives its `path`, and its `commits` and `bytes`."""
        from kg_pipeline.store.backup import back_up, remember_backup

        log, folder = self._existing_log(), at_home(out).resolve()
        if folder.is_relative_to(log.paths.state):
            raise KgError(f"{folder} is inside {log.paths.state}, and would be lost with it. Name a folder elsewhere.")
        made = back_up(log, folder)
        remember_backup(log.paths, folder)
        return {"path": str(folder), **made}

    def repair(self, backup: str | PathLike[str] | None = None) -> Repair:
        """Bring a damaged log back with all that is intact. Calls no LLM and sends no message.

        What is not comes from `backup`, by default the last one, or from the sources. Gives what was `damaged`, the
        `backup` and the events `restored` from it, what is `lost`, the folder `set_aside`, and any `failures`.
        """
        from kg_pipeline.engine.repair import repair

        return repair(Paths(self.path), None if backup is None else at_home(backup).resolve(), self._progress)

    def purge(self, document: str, *, dry_run: bool = False) -> dict[str, Any]:
        """Erase, for good, every version of a document whose source is gone, and all that was derived from it.

        `document` is its id, or a folder or a file of such documents. Gives their names, how much was erased, the
        chunks `kept` for other documents, the user's own files in `.kg` that are `untouched`, and any `failures`.
        """
        from kg_pipeline.engine.plan import DERIVING
        from kg_pipeline.engine.purge import erase, plan_erasure
        from kg_pipeline.engine.reports import report_run
        from kg_pipeline.store.locks import run_lock

        with run_lock(self._existing_log().paths, self._progress):
            erasure = plan_erasure(project := self._open(), storable(document))
            report = erasure.report(project.log)
            if dry_run:
                return report | {"failures": []}
            erase(project, erasure)
            try:
                self._materialize(project, names := [stage.name for stage in DERIVING])
            except KgError as error:
                raise KgError(
                    f"It is erased from the log, but stays in the graph until a run succeeds. {error}"
                ) from None
            return report | {"failures": list(map(asdict, report_run(project, names, from_log=True).failures))}

    def _existing_log(self) -> Log:
        if not (log := self._log()).exists():
            log.verify()
            raise KgError(f"{self.path} has no log yet. Start with `kg run`.")
        return log
