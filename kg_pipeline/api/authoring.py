"""Drafting rules and ontologies. A draft keeps no state and writes nothing; saving one is the approval."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kg_pipeline.api.workspace import Base
from kg_pipeline.schema.errors import KgError
from kg_pipeline.text.unicode import storable


class Authoring(Base):
    def draft_rule(
        self, policy: str, *, previous: str | None = None, objection: str | Sequence[str] | None = None
    ) -> dict[str, Any]:
        """Ask the LLM for a rule that does what `policy` says, and check, try and explain it.

        `status` is "drafted", with a `text` for `save_rule`, or else "refused" or "inexpressible", with a `reason`.
        For another draft, pass the last one's `rule` as `previous`, and the objection or all of them so far.
        """
        from kg_pipeline.query.assistant import Drafter

        if not policy.strip():
            raise KgError('Give the policy in plain words, as in "Discounts over 15% need a review".')
        objections = [objection] if isinstance(objection, str) else objection or []
        project = self._open()
        drafter = Drafter(project.settings, self._progress)
        from kg_pipeline.review.rule_drafts import draft_rule

        said = [_sendable(one) for one in objections if one.strip()]
        return draft_rule(project, drafter, _sendable(policy), previous and _sendable(previous), said)

    def save_rule(self, text: str) -> Path:
        """Check one rule beside the others as they are now, and write it to a new file under `rules/`."""
        from kg_pipeline.review.saving import save_rule

        path = save_rule(self._open, text)
        self._wrote(files=True)
        return path

    def draft_ontology(self, *, llm: bool = True) -> dict[str, Any]:
        """An ontology of the published graph, as `text`. The LLM, if there is one, adds hints and groups synonyms."""
        from kg_pipeline.config.ontology import parse_ontology
        from kg_pipeline.query.assistant import Drafter, has_llm
        from kg_pipeline.review.ontology_drafts import survey
        from kg_pipeline.review.ontology_text import written

        found = self._ask(lambda state: survey(state["entities"], state["relations"]))
        if not found.types:
            raise KgError("The graph has no entities to draft from. Add documents, and `kg run`.")
        draft: dict[str, Any] = {"text": written(found), "repairs": [], "model": None, "llm_calls": 0}
        if llm and has_llm(settings := self._open().settings):
            from kg_pipeline.review.ontology_advice import advised

            try:
                drafter = Drafter(settings, self._progress)
                text, repairs = advised(found, drafter)
            except KgError as error:
                raise KgError(f"{error}\nTo draft from the graph's statistics alone, pass --no-llm.") from None
            draft = {"text": text, "repairs": repairs, "model": drafter.model, "llm_calls": drafter.budget.tally.calls}
        return draft | {"ontology": parse_ontology(draft["text"], "the draft").model_dump(mode="json")}

    def save_ontology(self, text: str) -> Path:
        """Check an ontology, and write it to `ontology.toml` unless there is one."""
        from kg_pipeline.review.saving import save_ontology

        path = save_ontology(self.path, text)
        self._wrote(files=True)
        return path


def _sendable(text: str) -> str:
    """A terminal in another encoding gives half characters, which no request or file can hold."""
    return storable(text).strip()
