"""The loop that every draft goes through: draft → each step in turn, with a flaw in any leading to repair → draft.

It ends at a draft or a refusal. Approval is outside it, so that nothing has to be kept while a person thinks.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.types import Command

from kg_pipeline.extract.llm.prompt import fenced
from kg_pipeline.models.openai_api import untraced
from kg_pipeline.query.assistant import Drafter, FlawError
from kg_pipeline.schema.chat import Reply, Request

MOST_DRAFTS = 4
Step = Callable[[], None]


class _State(TypedDict):
    drafts: int


@dataclass
class Loop:
    drafter: Drafter
    reply: Reply = field(default_factory=Reply)
    """The latest, for the steps to read."""
    flaws: list[str] = field(default_factory=list)
    """One for each draft that failed."""

    @property
    def may_repair(self) -> bool:
        return len(self.flaws) + 1 < MOST_DRAFTS

    def run(self, request: Request, steps: Sequence[Step]) -> bool:
        """Whether a draft got through all the steps. A step finds fault by raising `FlawError`."""

        def draft(state: _State) -> Command[str]:
            self.drafter.progress.note(f"Asking {self.drafter.model} for a {'repair' if self.flaws else 'draft'}…")
            self.reply = self.drafter.ask(self._with_flaws(request))
            return Command(update={"drafts": state["drafts"] + 1}, goto=steps[0].__name__)

        def repair(state: _State) -> Command[str]:
            return Command(goto="draft" if state["drafts"] < MOST_DRAFTS else END)

        names = [*(step.__name__ for step in steps), END]
        graph = StateGraph(_State)
        graph.add_node("draft", draft, destinations=(names[0],))
        graph.add_node("repair", repair, destinations=("draft", END))
        for step, following in zip(steps, names[1:], strict=True):
            graph.add_node(step.__name__, self._node(step, following), destinations=(following, "repair"))
        with untraced():
            limit = MOST_DRAFTS * (len(steps) + 3)
            graph.add_edge(START, "draft").compile().invoke({"drafts": 0}, {"recursion_limit": limit})
        return len(self.flaws) < MOST_DRAFTS

    def _node(self, step: Step, following: str) -> Any:
        def node(state: _State) -> Command[str]:
            try:
                step()
            except FlawError as flaw:
                self.flaws.append(str(flaw))
                return Command(goto="repair")
            return Command(goto=following)

        return node

    def _with_flaws(self, request: Request) -> Request:
        """Only the last reply is shown, so that the question stays within a small model's context."""
        if not self.flaws:
            return request
        *earlier, last = self.flaws
        advice = f"That cannot be used:\n{fenced(last)}\n"
        advice += f"Earlier replies had these flaws:\n{fenced(chr(10).join(earlier))}\n" if earlier else ""
        talk = [
            {"role": "assistant", "content": self.reply.content[:6000] or "(nothing)"},
            {"role": "user", "content": f"{advice}Reply again with the whole JSON object, put right."},
        ]
        return Request([*request.messages, *talk], request.schema)
