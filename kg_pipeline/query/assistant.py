"""The language model as `kg ask` and the drafts use it: one JSON object a call, in a loop that repairs flaws."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict, TypeVar

from langgraph.graph import END, START, StateGraph
from langgraph.types import Command
from pydantic import BaseModel, ValidationError

from kg_pipeline.config.settings import Settings
from kg_pipeline.extract.extractor import ExtractionError
from kg_pipeline.extract.llm.calls import Budget, Caller
from kg_pipeline.extract.llm.prompt import fenced
from kg_pipeline.models.endpoints import endpoint_of
from kg_pipeline.models.openai_api import OpenAiChat, untraced
from kg_pipeline.schema.chat import Reply, Request, no_room
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.reports import Progress

Shape = TypeVar("Shape", bound=BaseModel)
TEXT = {"type": "string"}
_THINKING = re.compile(r"\A\s*<think(?:ing)?>.*?(?:</think(?:ing)?>|\Z)", re.DOTALL)
_DECODER = json.JSONDecoder(strict=False)
MOST_DRAFTS = 4
Step = Callable[[], None]


class FlawError(KgError):
    """Something wrong with a draft. The message is for the model as well as for the user."""


def has_llm(settings: Settings) -> bool:
    """Half of a set-up counts, so that it is reported and not passed over."""
    return bool(settings.llm.model or endpoint_of("llm", settings.llm.base_url))


class Drafter:
    def __init__(self, settings: Settings, progress: Progress, making: str = "draft") -> None:
        endpoint = endpoint_of("llm", settings.llm.base_url)
        if not endpoint or not settings.llm.model:
            raise KgError(
                f"{making.title()}ing needs a language model. Name any OpenAI-compatible server in kg.toml, as in:\n\n"
                '[llm]\nbase_url = "http://localhost:11434/v1"\nmodel = "qwen3"\n\n'
                "A hosted one also needs $KG_LLM_API_KEY and `kg trust`. Extraction will not use it unless you ask."
            )
        endpoint.require_trust()

        self.model, self.progress, self._making = settings.llm.model, progress, making
        self.budget = Budget(settings.llm)
        self._caller = Caller(OpenAiChat(endpoint, settings.llm, progress), settings.llm, self.budget)

    def ask(self, request: Request) -> Reply:
        try:
            reply = self._caller.call(request, "draft", lambda _: None)
        except ExtractionError as error:
            raise KgError(f"No {self._making}: {str(error).removeprefix('not done: ')}") from None
        if reply.ending == "too_long":
            raise KgError(f"No {self._making}: {no_room('the question', reply)}.")
        return reply


def object_of(**properties: Any) -> dict[str, Any]:
    """A JSON schema as strict servers want it: closed, with every key required."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def list_of(item: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": item}


def read_reply(reply: Reply, shape: type[Shape]) -> Shape:
    """The reply's JSON object, past any thinking, prose or code fence around it."""
    if reply.ending == "cut":
        raise FlawError("the reply was cut off at its limit (llm.max_reply_tokens). Be brief.")
    content = _THINKING.sub("", reply.content)
    for brace in re.finditer(r"\{", content):
        try:
            value, _ = _DECODER.raw_decode(content, brace.start())
        except (ValueError, RecursionError):
            continue
        if value.keys() & shape.model_fields.keys():
            try:
                # An escape may stand for half a character, which cannot be stored.
                return shape.model_validate_json(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
            except ValidationError as error:
                first = error.errors()[0]
                raise FlawError(f'"{".".join(map(str, first["loc"]))}" is not valid: {first["msg"]}.') from None
    raise FlawError(f"the reply is not a JSON object with the keys {', '.join(shape.model_fields)}.")


class _State(TypedDict):
    drafts: int


@dataclass
class Loop:
    """Draft → each step in turn, with a flaw in any leading to repair → draft.

    It ends at a draft or a refusal. Approval is outside it, so that nothing has to be kept while a person thinks.
    """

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
