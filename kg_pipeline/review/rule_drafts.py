"""From a policy in plain words to a rule: ground → draft → validate → try examples → try history → explain."""

from collections.abc import Sequence
from typing import Any

from kg_pipeline.engine.project import Project
from kg_pipeline.query.assistant import Drafter, FlawError, read_reply
from kg_pipeline.query.loop import Loop
from kg_pipeline.query.snapshot import ask
from kg_pipeline.review.rule_prompt import Answer, commonest_values, request_for
from kg_pipeline.review.rule_text import checked, commented, tidied
from kg_pipeline.review.trials import on_examples, on_history
from kg_pipeline.rules.explanation import explain
from kg_pipeline.rules.lint import cautions
from kg_pipeline.rules.rule import Rule
from kg_pipeline.schema.tables import table

_NO_RULE = ("name", "rule", "text", "explanation", "history", "reason")


class _DeclinedError(Exception):
    """The model says that the policy cannot be expressed, which no repair should talk it out of."""


def draft_rule(
    project: Project, drafter: Drafter, policy: str, previous: str | None, objections: Sequence[str]
) -> dict[str, Any]:
    loop = Loop(drafter)
    work = _Work(project, loop)
    request = request_for(project, commonest_values(work.statements, work.entities), policy, previous, objections)
    try:
        if loop.run(request, [work.validate, work.heed_cautions, work.try_examples, work.try_history, work.explain]):
            found = work.found | {"status": "drafted", "text": commented(work.text, policy, objections)}
        else:
            found = {"status": "refused", "reason": loop.flaws.pop()}
    except _DeclinedError as declined:
        found = {"status": "inexpressible", "reason": str(declined)}
    nothing: dict[str, Any] = {"policy": policy, **dict.fromkeys(_NO_RULE), "examples": [], "warnings": []}
    return nothing | found | {"repairs": loop.flaws, "model": drafter.model, "llm_calls": drafter.budget.tally.calls}


class _Work:
    """The steps, and what they have found of the latest draft."""

    answer: Answer
    text: str
    rule: Rule

    def __init__(self, project: Project, loop: Loop) -> None:
        self._project, self._loop = project, loop
        self._cautioned: set[str] = set()
        self._has_graph = project.derived.receipt("graph_projection") is not None
        self.statements, self.entities = table("statements"), table("entities")
        if self._has_graph:
            self.statements, self.entities = ask(project.paths, lambda state: (state["statements"], state["entities"]))
        self.found: dict[str, Any] = {}

    def validate(self) -> None:
        self.answer = read_reply(self._loop.reply, Answer)
        rule, cannot = ((text or "").strip() for text in (self.answer.rule, self.answer.cannot))
        if cannot and not rule:
            raise _DeclinedError(cannot)
        self.text = tidied(rule)
        self.rule = checked(self._project, self.text)
        doubts = [f"The model has a doubt: {cannot}"] if cannot else []
        self.found = {"name": self.rule.name, "rule": self.text, "warnings": doubts}

    def heed_cautions(self) -> None:
        """Each goes back once. 150% may be meant, so one that the model stands by is the person's to judge."""
        labels = set(self.statements["relation_type"].drop_nulls().unique())
        found = [caution for _, caution in cautions((self.rule,), labels, set(self.statements["currency"]))]
        if self._loop.may_repair and not self._cautioned.issuperset(found):
            self._cautioned.update(found)
            raise FlawError("\n".join(found))
        self.found["warnings"] += found

    def try_examples(self) -> None:
        self.found["examples"] = on_examples(self._project, self.text, self.answer.examples or [])

    def try_history(self) -> None:
        if self._has_graph:
            self.found["history"] = on_history(self._project, self.text, self.rule.name, self.statements, self.entities)

    def explain(self) -> None:
        self.found["explanation"] = explain(self.rule)
