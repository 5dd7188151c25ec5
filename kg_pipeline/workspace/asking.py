"""Reading the published graph."""

from __future__ import annotations

from datetime import date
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
        self,
        query: str,
        *,
        k: int = 5,
        among: Literal["passages", "entities", "decisions"] = "passages",
        as_of: str | date | None = None,
    ) -> list[dict[str, Any]]:
        """The `k` best matches, by keywords and by meaning, in the documents dated by `as_of`."""
        from kg_pipeline.projections.vectors import KINDS
        from kg_pipeline.query.search import search

        if not query.strip() or k < 1:
            raise KgError("Give some words to search for, and ask for at least one result.")
        check_choice("kind of result", among, KINDS)
        day = _day(as_of)
        return self._ask(lambda snapshot: search(snapshot, query, k, among, self._progress, day))

    def show(self, name: str, *, as_of: str | date | None = None) -> dict[str, Any]:
        """An entity, by name, alias or id, with its merges, relations, decisions, tasks and mentions.

        With `as_of`, only the relations that hold on that day, and what had been decided and written by then.
        """
        from kg_pipeline.query.entities import describe

        day = _day(as_of)
        return self._ask(lambda snapshot: describe(snapshot, name, day))

    def timeline(self, name: str) -> list[dict[str, Any]]:
        """An entity's facts, decisions, tasks and events by date, each with its sentence. The undated come last."""
        from kg_pipeline.query.timeline import timeline

        return self._ask(lambda snapshot: timeline(snapshot, name))

    def decisions(
        self, *, outcome: Literal["PASS", "FLAG", "REJECT"] | None = None, as_of: str | date | None = None
    ) -> list[dict[str, Any]]:
        """Decisions, oldest first, each with its sentence and its audit.

        With `as_of`, those made by then, each with `is_active` on that day.
        """
        from kg_pipeline.query.listings import list_decisions
        from kg_pipeline.query.pending import with_pending

        if outcome:
            check_choice("outcome", outcome, ("PASS", "FLAG", "REJECT"))
        day = _day(as_of)
        self._warn_of_old_verdicts()
        return self._ask(
            lambda snapshot: list_decisions(with_pending(snapshot), outcome=outcome, day=day),
            or_empty=bool(self._log().head("emits")),
        )

    def tasks(self, *, owner: str | None = None, as_of: str | date | None = None) -> list[dict[str, Any]]:
        """Tasks in the documents dated by `as_of`, each with its sentence. `owner` is a name, an alias or an id."""
        from kg_pipeline.query.listings import list_tasks
        from kg_pipeline.query.lookup import find_entity

        day = _day(as_of)
        return self._ask(
            lambda snapshot: list_tasks(snapshot, find_entity(snapshot, owner)[0]["id"] if owner else None, day)
        )

    def records(
        self, kind: str | None = None, *, document: str | None = None, as_of: str | date | None = None
    ) -> list[dict[str, Any]]:
        """Records in the documents dated by `as_of`, each with its sentence. `kind` is a class, such as "Event"."""
        from kg_pipeline.query.records import list_records

        day = _day(as_of)
        declared = list(self._open().ontology.records) if kind else []
        return self._ask(lambda snapshot: list_records(snapshot, declared, kind, document, day))

    def table(self, name: str) -> pl.DataFrame:
        """One of the tables that `export` writes."""
        from kg_pipeline.model.tables import EXPORTED
        from kg_pipeline.projections.export import for_users

        check_choice("table", name, EXPORTED)
        return self._ask(lambda snapshot: for_users(name, snapshot[name]))

    def to_networkx(self, *, as_of: str | date | None = None) -> nx.MultiDiGraph[str]:
        """Entities as nodes; relations, and decisions that were not rejected, as edges keyed by their id.

        A record is a node too, with edges to its document and its owner.
        With `as_of`, the relations that hold on that day, and the decisions made by then.
        """
        from kg_pipeline.projections.graph import add_records, to_networkx
        from kg_pipeline.query.as_of import edges_on, written_by

        day = _day(as_of)
        return self._ask(
            lambda snapshot: add_records(
                to_networkx(snapshot["entities"], edges_on(snapshot, day)),
                snapshot["records"].filter(written_by(snapshot, day)),
                snapshot["documents"],
            )
        )

    def export(self, out: str | PathLike[str], *, format: str = "jsonl") -> list[Path]:
        """Write every table to the folder `out` as "jsonl", "csv" or "parquet". Returns the files."""
        from kg_pipeline.model.tables import EXPORTED
        from kg_pipeline.projections.export import for_users, write_export

        self._warn_of_old_verdicts()
        tables = self._ask(lambda snapshot: {name: for_users(name, snapshot[name]) for name in EXPORTED})
        return write_export(tables, format, at_home(out))


def _day(as_of: str | date | None) -> str | None:
    from kg_pipeline.query.as_of import read_day

    return read_day(as_of)
