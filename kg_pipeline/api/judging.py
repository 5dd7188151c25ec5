"""Judging names and facts by hand. A judgement is in the log when its method returns."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from datetime import date
from typing import TYPE_CHECKING, Any, Literal

from kg_pipeline.api.workspace import Base
from kg_pipeline.schema.errors import check_choice
from kg_pipeline.schema.judgements import Action, Judgement
from kg_pipeline.schema.results import Page, check_page

if TYPE_CHECKING:
    from kg_pipeline.review.judgements import Ledger


class Judging(Base):
    def merge(self, a: str, b: str, *, note: str | None = None) -> dict[str, Any]:
        """Make two names one entity, at any threshold. Each is a name, NAME@DOCUMENT or an id."""
        return self._pair("merge", a, b, note)

    def separate(self, a: str, b: str, *, note: str | None = None) -> dict[str, Any]:
        """Keep two names apart, at any threshold."""
        return self._pair("separate", a, b, note)

    def assert_fact(
        self,
        src: str,
        type: str,
        tgt: str,
        *,
        valid_from: str | date | None = None,
        valid_until: str | date | None = None,
        note: str | None = None,
    ) -> dict[str, Any]:
        """Add a relation that beats extracted ones. A name that no document uses becomes an entity."""
        from kg_pipeline.review.facts import assert_fact

        first, last = (None if day is None else str(day) for day in (valid_from, valid_until))
        given = Judgement(action="assert", relation=type, valid_from=first, valid_until=last, note=note)
        return self._judge(lambda ledger: [assert_fact(ledger, src, tgt, given, self._progress)])[0]

    def retract_fact(
        self, src: str, type: str | None = None, tgt: str | None = None, *, note: str | None = None
    ) -> dict[str, Any]:
        """Withdraw a relation, wherever it is stated. Alone, `src` is the id of one of its rows."""
        from kg_pipeline.review.facts import retract_fact

        return self._judge(lambda ledger: [retract_fact(ledger, src, type, tgt, note)])[0]

    def undo(self, id: str | None = None, *, note: str | None = None) -> dict[str, Any]:
        """Take back a judgement; by default, the last that is in force."""
        made = self._judge(lambda ledger: [ledger.undo(id, note)])[0]
        undone = next(one for one in self.judgements() if one["id"] == made["undoes"])
        return made | {"summary": f"{made['summary']} ({undone['summary']})"}

    def judgements(self) -> list[dict[str, Any]]:
        """Every judgement, oldest first, with the id of the one that undid it."""
        from kg_pipeline.store.replay import judgements

        history = judgements(self._log())
        undone_by = {one.undoes: one.id for one in history}
        return [_as_dict(one) | {"undone_by": undone_by.get(one.id)} for one in history]

    def review_queue(
        self, kind: Literal["decision", "merge"] | None = None, *, limit: int | None = None, offset: int = 0
    ) -> Page:
        """What awaits a person: flagged decisions, and pairs of names that just missed the threshold."""
        from kg_pipeline.review.queue import queue

        check_page(limit, offset)
        if kind:
            check_choice("kind of review", kind, ("decision", "merge"))
        self._warn_of_old_verdicts()
        return self._ask(
            lambda snapshot: queue(snapshot, kind, limit, offset), or_empty=bool(self._log().head("emits"))
        )

    def review(self, answers: Mapping[str, bool], *, note: str | None = None) -> list[dict[str, Any]]:
        """Accept (True) or decline (False) items of the queue by id, all or none. Returns a judgement for each."""
        from kg_pipeline.review.queue import settle

        return self._judge(lambda ledger: [settle(ledger, item, answer, note) for item, answer in answers.items()])

    def _pair(self, action: Action, one: str, other: str, note: str | None) -> dict[str, Any]:
        from kg_pipeline.review.sides import side_of

        def judge(ledger: "Ledger") -> list[Judgement]:
            left, right = (side_of(ledger.snapshot, end, wherever_used=action == "separate")[0] for end in (one, other))
            return [ledger.pair(Judgement(action=action, left=left, right=right, note=note))]

        return self._judge(judge)[0]

    def _judge(self, judge: Callable[["Ledger"], list[Judgement]]) -> list[dict[str, Any]]:
        from kg_pipeline.engine.plan import catch_up
        from kg_pipeline.query.snapshot import Snapshot
        from kg_pipeline.review.judgements import ledger_of

        def record(snapshot: Snapshot) -> list[Judgement]:
            with ledger_of(snapshot) as ledger:
                return judge(ledger)

        project = self._open()
        made = self._ask(record, or_empty=bool(project.log.head("emits")))
        self._wrote(files=False)
        if not self._background and (obstacle := catch_up(project)):
            self._progress.note(f"This is recorded, and the next `kg run` applies it: {obstacle}")
        return [_as_dict(one) for one in made]


def _as_dict(judgement: Judgement) -> dict[str, Any]:
    sides = {
        end: side and {"name": side.name, "type": side.type, "document": side.document}
        for end, side in (("left", judgement.left), ("right", judgement.right))
    }
    told = {name: value for name, value in asdict(judgement).items() if name != "seen"}
    return told | sides | {"summary": str(judgement)}
