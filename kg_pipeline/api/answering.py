"""Questions in plain words."""

from datetime import date
from typing import Any, Literal

from kg_pipeline.api.asking import Asking, day_of
from kg_pipeline.schema.errors import KgError
from kg_pipeline.text.unicode import storable


class Answering(Asking):
    def precedents(
        self,
        query: str,
        *,
        k: int = 5,
        outcome: Literal["PASS", "FLAG", "REJECT"] | None = None,
        approver: str | None = None,
        about: str | None = None,
        channel: str | None = None,
        policy_ref: str | None = None,
        min_confidence: float | None = None,
        active_on: str | date | None = None,
        as_of: str | date | None = None,
        include_rejected: bool = False,
    ) -> list[dict[str, Any]]:
        """Up to `k` past decisions like `query`, the likest first, with their `reasons`. The filters are `decisions`'.

        Each says whether it `is_active` today, or on `as_of`. Rejected ones come only if they are asked for.
        """
        from kg_pipeline.query.decisions import Wanted
        from kg_pipeline.query.precedents import precedents

        text, day = _question(query, k), day_of(as_of)
        wanted = Wanted(
            outcome=outcome,
            approver=approver,
            about=about,
            channel=channel,
            policy_ref=policy_ref,
            min_confidence=min_confidence,
            active_on=day_of(active_on),
        )
        self._warn_of_old_verdicts()
        return self._ask_with_emits(
            lambda snapshot: precedents(snapshot, text, k, wanted, day, include_rejected, self._progress)
        )

    def ask(self, question: str, *, k: int = 5, llm: bool = True) -> dict[str, Any]:
        """The `evidence` for a question, starting from `k` passages, and the LLM's `answer` if there is an LLM.

        `answer` is set only if `status` is "answered", which takes at least one of its `citations` to be found in the
        text. Otherwise `status` is "evidence_only", "unsupported", "unanswered", or "failed" with a `reason`.
        """
        from kg_pipeline.query.ask import Inquiry
        from kg_pipeline.query.assistant import Drafter, has_llm
        from kg_pipeline.query.sources import gather

        question, drafter = _question(question, k), None
        if llm and has_llm(settings := self._open().settings):
            drafter = Drafter(settings, self._progress, "answer")
        self._warn_of_old_verdicts()

        # Each search is a question of its own, so that a run which publishes meanwhile repeats no paid call.
        def find(query: str, passages: int) -> list[dict[str, Any]]:
            return self._ask_with_emits(lambda snapshot: gather(snapshot, query, passages, self._progress))

        return Inquiry(question, k, find, drafter).result()


def _question(text: str, k: int) -> str:
    if not text.strip() or k < 1:
        raise KgError("Give some words to look for, and ask for at least one result.")
    return storable(text).strip()
