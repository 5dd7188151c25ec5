"""Reading the published graph."""

from __future__ import annotations

from collections.abc import Callable
from datetime import date
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from kg_pipeline.api.workspace import Base
from kg_pipeline.schema.errors import check_choice
from kg_pipeline.schema.results import Page, check_page

if TYPE_CHECKING:
    from kg_pipeline.query.snapshot import Snapshot

T = TypeVar("T")


class Asking(Base):
    def show(self, name: str, *, as_of: str | date | None = None, limit: int | None = None) -> dict[str, Any]:
        """An entity, by name, alias or id, with its merges, relations, decisions, tasks and mentions.

        With `as_of`, only the relations that hold on that day, and what had been decided and written by then.
        With `limit`, no more than that of each kind, the relations that are stated most first. `totals` counts all.
        """
        from kg_pipeline.query.entities import describe

        check_page(limit)
        day = day_of(as_of)
        return self._ask(lambda snapshot: describe(snapshot, name, day, limit))

    def timeline(self, name: str, *, limit: int | None = None, offset: int = 0) -> Page:
        """An entity's facts, decisions, tasks and events by date, each with its sentence. The undated come last."""
        from kg_pipeline.query.timeline import timeline

        check_page(limit, offset)
        return self._ask(lambda snapshot: timeline(snapshot, name, limit, offset))

    def why(self, id_or_name: str) -> dict[str, Any]:
        """What an entity, a fact, a decision, a record, a memory or a judgement rests on. Its `kind` says which it is.

        Give an id, the start of one, an emit's key or an entity's name. A decision comes with each rule that judged
        it, as the rule was then, and the values that it saw.
        """
        from kg_pipeline.query.why import why

        self._warn_of_old_verdicts()
        return self._ask_with_emits(lambda snapshot: why(snapshot, id_or_name))

    def decisions(
        self,
        *,
        outcome: Literal["PASS", "FLAG", "REJECT"] | None = None,
        approver: str | None = None,
        about: str | None = None,
        channel: str | None = None,
        policy_ref: str | None = None,
        min_confidence: float | None = None,
        needs_review: bool | None = None,
        active_on: str | date | None = None,
        as_of: str | date | None = None,
        newest_first: bool = False,
        limit: int | None = None,
        offset: int = 0,
    ) -> Page:
        """Decisions, oldest first, each with its sentence and its audit. The list's `total` counts all that match.

        `approver` and `about`, which is either party, are names, aliases or ids; `policy_ref` is the one cited.
        With `as_of`, those made by then. With that or `active_on`, each says whether it `is_active` on the day.
        """
        import polars as pl

        from kg_pipeline.query.decisions import Wanted, list_decisions
        from kg_pipeline.query.pending import with_pending

        check_page(limit, offset)
        wanted = Wanted(
            outcome=outcome,
            approver=approver,
            about=about,
            channel=channel,
            policy_ref=policy_ref,
            min_confidence=min_confidence,
            needs_review=needs_review,
            active_on=day_of(active_on),
        )
        day = day_of(as_of)
        made = [(pl.col("decided_at") <= day).fill_null(True)] if day else []

        def listed(snapshot: Snapshot) -> Page:
            present = with_pending(snapshot)
            tests = *made, *wanted.tests(present)
            return list_decisions(
                present, *tests, day=wanted.active_on or day, newest_first=newest_first, limit=limit, offset=offset
            )

        self._warn_of_old_verdicts()
        return self._ask_with_emits(listed)

    def tasks(self, *, owner: str | None = None, as_of: str | date | None = None) -> list[dict[str, Any]]:
        """Tasks in the documents dated by `as_of`, each with its sentence. `owner` is a name, an alias or an id."""
        from kg_pipeline.query.listings import list_tasks
        from kg_pipeline.query.lookup import find_entity

        day = day_of(as_of)
        return self._ask(
            lambda snapshot: list_tasks(snapshot, find_entity(snapshot, owner)[0]["id"] if owner else None, day)
        )

    def records(
        self,
        kind: str | None = None,
        *,
        document: str | None = None,
        owner: str | None = None,
        unowned: bool = False,
        status: Literal["open", "done", "cancelled"] | None = None,
        as_of: str | date | None = None,
        limit: int | None = None,
        offset: int = 0,
    ) -> Page:
        """Records in the documents dated by `as_of`, each with its sentence. `kind` is a class, such as "Event".

        `unowned` keeps those that have no owner.
        """
        from kg_pipeline.query.records import chosen_records, list_records

        check_page(limit, offset)
        wanted = list(self._open().ontology.records) if kind else [], kind, document, owner, status, day_of(as_of)
        return self._ask(
            lambda snapshot: list_records(snapshot, chosen_records(snapshot, *wanted, unowned=unowned), limit, offset)
        )

    def record_groups(
        self, by: Literal["owner", "document"], kind: str | None = None, *, limit: int | None = None, offset: int = 0
    ) -> Page:
        """For each owner or document: its `id` and `name`, its `count` of records, and how many are `open`."""
        from kg_pipeline.query.records import chosen_records, count_records

        check_page(limit, offset)
        check_choice("grouping", by, ("owner", "document"))
        wanted = list(self._open().ontology.records) if kind else [], kind
        return self._ask(lambda state: count_records(state, chosen_records(state, *wanted), by, limit, offset))

    def _ask_with_emits(self, question: Callable[[Snapshot], T]) -> T:
        """Emitted decisions can be asked about before the first run."""
        return self._ask(question, or_empty=bool(self._log().head("emits")))


def day_of(as_of: str | date | None) -> str | None:
    from kg_pipeline.query.as_of import read_day

    return read_day(as_of)
