"""Reading the published graph."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from kg_pipeline.model.errors import KgError, check_choice
from kg_pipeline.storage.paths import at_home
from kg_pipeline.workspace.base import Base

if TYPE_CHECKING:
    import networkx as nx
    import polars as pl


class Asking(Base):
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
        from kg_pipeline.query.listings import list_tasks
        from kg_pipeline.query.lookup import find_entity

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
