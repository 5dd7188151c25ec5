"""One chunk's way through the model: ask → parse → validate → ground → repair or split.

The state lives for one chunk and has no checkpointer. The log has every reply, so a flow that is run again
retraces its steps from there for free.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.types import Command

from kg_pipeline.extract.extractor import ExtractionError
from kg_pipeline.extract.llm import answers
from kg_pipeline.extract.llm.grounding import ground
from kg_pipeline.extract.llm.pieces import Logged, Piece, answer_among, halves, known_halves
from kg_pipeline.extract.llm.prompt import READ_PART, Prompt, Question, fenced
from kg_pipeline.models.openai_api import untraced
from kg_pipeline.schema.chat import Message, Reply, Request, no_room
from kg_pipeline.schema.findings import Findings

_REPAIRS = 1
_MOST_READS_A_TURN = 4


@dataclass
class Work:
    prompt: Prompt
    pieces: list[Piece]
    """Still to do; the first is the one in hand."""
    logged: Logged
    call: Callable[[Question, Request], Reply]
    parts: list[str]
    """In agentic mode, the chunks that it may read."""
    turns: int
    found: Findings = field(default_factory=Findings)
    # Of the piece in hand:
    talk: list[Message] = field(default_factory=list)
    turns_taken: int = 0
    repairs: int = 0
    reply: Reply = field(default_factory=Reply)
    flaw: str = ""

    def go_on_with(self, *pieces: Piece) -> str:
        self.pieces[:1] = pieces
        self.talk, self.turns_taken, self.repairs, self.flaw = [], 0, 0, ""
        return "ask" if self.pieces else END


def _ask(work: Work) -> str:
    question = work.pieces[0].question
    logged = work.logged(question)
    # A turn that was logged without its signatures cannot be sent back.
    reads = [reply for reply in logged if any("with_call" in call for call in json.loads(reply.tool_calls))]
    may_read = bool(work.parts) and work.turns_taken < work.turns and not work.repairs
    if reply := answer_among(logged):
        work.reply = reply
        return "ground"
    if known_halves(work.pieces[0], work.logged):
        return "split"
    if may_read and work.turns_taken < len(reads):
        work.reply = reads[work.turns_taken]
        return "read"
    messages = work.prompt.messages(question) + work.talk
    if work.flaw:
        advice = f"\n\nYour last reply could not be used: {work.flaw}. Reply with the JSON object alone, and be brief."
        messages[1] = messages[1] | {"content": messages[1]["content"] + advice}
    request = Request(messages, None, [READ_PART]) if may_read else Request(messages, work.prompt.schema)
    work.reply = work.call(question, request)
    if work.reply.ending != "whole":
        return "split"
    return "read" if may_read and work.reply.tool_calls != "[]" else "ground"


def _read(work: Work) -> str:
    calls = json.loads(work.reply.tool_calls)[:_MOST_READS_A_TURN]
    calls = [call | {"id": call["id"] or f"call{work.turns_taken}{n}"} for n, call in enumerate(calls)]
    turn = {"role": "assistant", "content": None, "tool_calls": [_as_sent(call) for call in calls]}
    work.talk.append(turn | calls[0]["with_turn"])
    for call in calls:
        number = str(call["args"].get("number"))
        is_valid = call["name"] == "read_part" and number in map(str, range(1, len(work.parts) + 1))
        said = (
            fenced(work.parts[int(number) - 1])
            if is_valid
            else f"Call read_part with a number, 1 to {len(work.parts)}."
        )
        work.talk.append({"role": "tool", "tool_call_id": call["id"], "content": said})
    work.turns_taken += 1
    return "ask"


def _as_sent(call: dict[str, Any]) -> dict[str, Any]:
    function = {"name": call["name"], "arguments": json.dumps(call["args"])}
    return {"id": call["id"], "type": "function", "function": function, **call["with_call"]}


def _ground(work: Work) -> str:
    """Parsing and validating are no nodes of their own: each would cost more than its work."""
    try:
        answer = answers.validate(answers.parse(work.reply.content))
    except answers.UnusableError as error:
        work.flaw = str(error)
        return "repair"
    question, offset, _ = work.pieces[0]
    elsewhere = "\n".join([question.context, *work.parts])
    ground(answer, question.text, offset, elsewhere, work.found, work.prompt.vocabulary, question.turns)
    return work.go_on_with()


def _repair(work: Work) -> str:
    if work.repairs == _REPAIRS:
        raise ExtractionError(f"the model's reply cannot be used, even when asked again: {work.flaw}.")
    work.repairs += 1
    return "ask"


def _split(work: Work) -> str:
    if smaller := halves(work.pieces[0]):
        return work.go_on_with(*smaller)
    if work.reply.ending == "too_long":
        raise ExtractionError(f"{no_room('even a small piece', work.reply)}.")
    work.flaw = "it was cut off at its limit (llm.max_reply_tokens, or the server's context)"
    return "repair"


class _State(TypedDict):
    work: Work


def _compile() -> Any:
    graph = StateGraph(_State)
    for step, following in (
        (_ask, ("ground", "read", "split")),
        (_read, ("ask",)),
        (_ground, ("ask", "repair", END)),
        (_repair, ("ask",)),
        (_split, ("ask", "repair")),
    ):
        graph.add_node(step.__name__.lstrip("_"), _node(step), destinations=following)
    return graph.add_edge(START, "ask").compile()


def _node(step: Callable[[Work], str]) -> Any:
    return lambda state: Command(goto=step(state["work"]))


_FLOW = _compile()


def run_flow(work: Work) -> Findings:
    # The bounds on repairs, splits and turns end the flow; the library's own limit only has to be out of their way.
    with untraced():
        _FLOW.invoke({"work": work}, {"recursion_limit": 10_000})
    return work.found
