"""The Python API. Each method imports only what it needs, so that a query never waits for Dagster."""

from __future__ import annotations

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from kg_pipeline.model.errors import KgError, check_choice
from kg_pipeline.model.progress import Progress
from kg_pipeline.model.reports import Estimate, RunReport, Status
from kg_pipeline.storage.paths import Paths, at_home, find_workspace, is_workspace

if TYPE_CHECKING:
    import networkx as nx
    import polars as pl

    from kg_pipeline.pipeline.project import Project
    from kg_pipeline.query.snapshot import Snapshot

T = TypeVar("T")


class Workspace:
    """A folder of documents and the graph built from it. A user's mistake raises `KgError`."""

    def __init__(self, path: str | PathLike[str], *, progress: Progress | None = None) -> None:
        self.path = at_home(path).resolve()
        if not self.path.is_dir():
            state = "is a file" if self.path.exists() else "does not exist"
            raise KgError(f"{path} {state}. Name the folder that holds the documents.")
        self._progress = progress or Progress()

    def __repr__(self) -> str:
        return f"Workspace({str(self.path)!r})"

    @classmethod
    def find(cls, start: str | PathLike[str] = ".", *, progress: Progress | None = None) -> Workspace:
        """The workspace that holds `start`."""
        return cls(find_workspace(Path(start).resolve()), progress=progress)

    def init(self) -> list[Path]:
        """Write a commented `kg.toml`, a sample rule and a `.kgignore`, where missing. Returns what it wrote."""
        from kg_pipeline.pipeline.scaffold import scaffold

        return scaffold(self.path)

    def run(self) -> RunReport:
        """Bring the graph up to date with the files, the settings and the rules, redoing only what is stale."""
        from kg_pipeline.pipeline.reports import report_run
        from kg_pipeline.pipeline.stages import STAGES, stale_stages
        from kg_pipeline.providers.endpoints import endpoints_in_use
        from kg_pipeline.storage.lock import run_lock

        project = self._open()
        for endpoint in endpoints_in_use(project.settings):
            endpoint.require_trust()
        if not is_workspace(self.path) and (outer := next(filter(is_workspace, self.path.parents), None)):
            self._progress.note(
                f"{self.path} becomes a workspace of its own, which {outer} will no longer read or apply its rules to. "
                f"To undo that, delete {project.paths.state}."
            )
        materialized: list[str] = []
        with run_lock(project.paths, self._progress):
            # What follows is planned after the sources are read, as they may hold nothing new; a first run needs all.
            is_first = not project.derived.receipt(STAGES[1].name)
            for stages in (STAGES,) if is_first else (STAGES[:1], STAGES[1:]):
                if stale := stale_stages(project, stages):
                    if not materialized:
                        project.log.verify()
                    self._materialize(project, stale)
                    materialized += stale
            return report_run(project, materialized)

    def dry_run(self) -> Estimate:
        """What `run` would extract, and the calls, tokens and cost of that. Calls no server and changes nothing."""
        from kg_pipeline.pipeline.reports import estimate_run

        return estimate_run(self._open())

    def trust(self, *, revoke: bool = False) -> list[str]:
        """Accept the servers that the settings name, for all of this user's workspaces. Returns their addresses."""
        from kg_pipeline.model.addresses import is_loopback, origin_of
        from kg_pipeline.storage.trust import set_trust

        settings = self._open().settings
        named = filter(None, (settings.llm.base_url, settings.embeddings.base_url))
        if origins := sorted({origin_of(address) for address in named if not is_loopback(address)}):
            set_trust(origins, not revoke)
        return origins

    def rebuild(self) -> RunReport:
        """Derive everything again from the log and the settings, with no source file and no extraction."""
        from kg_pipeline.pipeline.publishing import discard_vectors
        from kg_pipeline.pipeline.reports import report_run
        from kg_pipeline.pipeline.stages import DERIVING
        from kg_pipeline.storage.lock import run_lock

        project, names = self._open(), [stage.name for stage in DERIVING]
        if not project.log.exists():
            raise KgError(f"{self.path} has no log to rebuild from. Start with `kg run`.")
        with run_lock(project.paths, self._progress):
            project.log.verify()
            # The old index serves searches until it is certain that a new one can be built.
            self._materialize(project, names[:-1])
            discard_vectors(project)
            self._materialize(project, names[-1:])
            return report_run(project, names, from_log=True)

    def status(self) -> Status:
        """What is published, what is stale and what failed. Changes nothing."""
        from kg_pipeline.pipeline.reports import report_status

        return report_status(self._open())

    def search(
        self, query: str, *, k: int = 5, among: Literal["passages", "entities", "decisions"] = "passages"
    ) -> list[dict[str, Any]]:
        """The `k` best matches, by keywords and by meaning."""
        from kg_pipeline.projections.vectors import KINDS
        from kg_pipeline.query.search import search

        if not query.strip() or k < 1:
            raise KgError("Give some words to search for, and ask for at least one result.")
        check_choice("kind of result", among, KINDS)
        return self._ask(lambda snapshot: search(snapshot, query, k, among, self._progress))

    def show(self, name: str) -> dict[str, Any]:
        """An entity, by name, alias or id, with its merges, relations, decisions, tasks and mentions."""
        from kg_pipeline.query.entities import describe

        return self._ask(lambda snapshot: describe(snapshot, name))

    def decisions(self, *, outcome: Literal["PASS", "FLAG", "REJECT"] | None = None) -> list[dict[str, Any]]:
        """Decisions, oldest first, each with its sentence and its audit."""
        from kg_pipeline.query.listings import list_decisions

        if outcome:
            check_choice("outcome", outcome, ("PASS", "FLAG", "REJECT"))
        self._warn_of_old_verdicts()
        return self._ask(lambda snapshot: list_decisions(snapshot, outcome=outcome))

    def tasks(self, *, owner: str | None = None) -> list[dict[str, Any]]:
        """Tasks, each with its sentence. `owner` is a name, an alias or an id."""
        from kg_pipeline.query.entities import find_entity
        from kg_pipeline.query.listings import list_tasks

        return self._ask(
            lambda snapshot: list_tasks(snapshot, find_entity(snapshot, owner)[0]["id"] if owner else None)
        )

    def table(self, name: str) -> pl.DataFrame:
        """One of the tables that `export` writes."""
        from kg_pipeline.model.tables import EXPORTED

        check_choice("table", name, EXPORTED)
        return self._ask(lambda snapshot: snapshot[name])

    def to_networkx(self) -> nx.MultiDiGraph[str]:
        """Entities as nodes; relations, and decisions that were not rejected, as edges keyed by their id."""
        from kg_pipeline.projections.graph import to_networkx

        return self._ask(lambda snapshot: to_networkx(snapshot["entities"], snapshot["edges"]))

    def export(self, out: str | PathLike[str], *, format: str = "jsonl") -> list[Path]:
        """Write every table to the folder `out` as "jsonl", "csv" or "parquet". Returns the files."""
        from kg_pipeline.model.tables import EXPORTED
        from kg_pipeline.projections.export import write_export

        self._warn_of_old_verdicts()
        tables = self._ask(lambda snapshot: {name: snapshot[name] for name in EXPORTED})
        return write_export(tables, format, at_home(out))

    def _open(self) -> Project:
        from kg_pipeline.pipeline.project import Project

        return Project(self.path, self._progress)

    def _warn_of_old_verdicts(self) -> None:
        from kg_pipeline.pipeline.reports import why_outdated

        if reason := why_outdated(self.path):
            self._progress.note(reason)

    def _ask(self, question: Callable[[Snapshot], T]) -> T:
        from kg_pipeline.query.snapshot import ask

        return ask(Paths(self.path), question)

    @staticmethod
    def _materialize(project: Project, names: list[str]) -> None:
        from kg_pipeline.defs.in_process import materialize

        materialize(project, names)
