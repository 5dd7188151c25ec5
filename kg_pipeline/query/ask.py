"""Retrieve and reason: the model reads the evidence, may search again a few times, and answers with citations."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from kg_pipeline.query.assistant import FlawError, read_reply
from kg_pipeline.query.citations import checked
from kg_pipeline.query.listings import Row
from kg_pipeline.query.prompt import SEARCHES_AT_ONCE, Turn, request_for
from kg_pipeline.rules.rule import REJECT
from kg_pipeline.schema.errors import KgError

if TYPE_CHECKING:
    from kg_pipeline.query.assistant import Drafter

MOST_ROUNDS, MOST_REPAIRS = 3, 2
_PASSAGES_A_SEARCH, _LONGEST_SEARCH, _MOST_CITATIONS = 3, 200, 50


class Inquiry:
    """`find` gives the sources for a query, with so many passages."""

    def __init__(self, question: str, k: int, find: Callable[[str, int], list[Row]], drafter: Drafter | None) -> None:
        self._question, self._find, self._drafter = question, find, drafter
        self._sources: dict[object, Row] = {}
        self._searched: list[str] = []
        self._repairs = 0
        self._search(question, k)

    def result(self) -> Row:
        drafter = self._drafter
        try:
            ending = self._concluded(self._reasoned(drafter)) if drafter else {"status": "evidence_only"}
        except KgError as error:
            # What was found and what was spent are worth having all the same.
            ending = {"status": "failed", "reason": str(error)}
        sources = [*self._sources.values()]
        rejected = {one["id"]: one for source in sources for one in source["decisions"] if one["outcome"] == REJECT}
        spent = {
            name: getattr(drafter.budget.tally, name) if drafter else 0 for name in ("input_tokens", "output_tokens")
        }
        return {
            **dict.fromkeys(("status", "answer", "unsupported", "reason")),
            "citations": [],
            "dropped_citations": 0,
            **ending,
            "rejected": [*rejected.values()],
            "evidence": sources,
            "searches": self._searched,
            "model": drafter and drafter.model,
            "llm_calls": drafter.budget.tally.calls if drafter else 0,
            **spent,
        }

    def _search(self, query: str, k: int) -> None:
        for source in self._find(query, k):
            key = source["id"] or (source["document"], source["start"], source["end"])
            self._sources.setdefault(key, {"source": f"S{len(self._sources) + 1}"} | source)

    def _reasoned(self, drafter: Drafter) -> Turn:
        for _ in range(MOST_ROUNDS):
            turn = self._turn(drafter, may_search=True)
            asked = dict.fromkeys(filter(None, (one.strip()[:_LONGEST_SEARCH] for one in turn.searches or ())))
            if not asked or ((turn.answer or "").strip() and turn.citations):
                return turn
            if not (new := [query for query in asked if query not in (self._question, *self._searched)]):
                break
            for query in new[:SEARCHES_AT_ONCE]:
                self._searched.append(query)
                self._search(query, _PASSAGES_A_SEARCH)
        return self._turn(drafter, may_search=False)

    def _turn(self, drafter: Drafter, may_search: bool) -> Turn:
        flaw = None
        while True:
            drafter.progress.note(f"Asking {drafter.model}{' again' if drafter.budget.tally.calls else ''}…")
            request = request_for(self._question, [*self._sources.values()], self._searched, may_search, flaw)
            try:
                return read_reply(drafter.ask(request), Turn)
            except FlawError as error:
                if self._repairs == MOST_REPAIRS:
                    raise KgError(f"No answer: {MOST_REPAIRS + 1} replies could not be used. Last, {error}") from None
                self._repairs, flaw = self._repairs + 1, str(error)

    def _concluded(self, turn: Turn) -> Row:
        if not (answer := (turn.answer or "").strip()):
            return {"status": "unanswered"}
        given = turn.citations or []
        citations, dropped = checked(given[:_MOST_CITATIONS], [*self._sources.values()])
        counted = {"citations": citations, "dropped_citations": dropped + len(given[_MOST_CITATIONS:])}
        # Under another key, so that a caller who reads only `answer` never takes it for one.
        said = (
            {"status": "answered", "answer": answer} if citations else {"status": "unsupported", "unsupported": answer}
        )
        return counted | said
