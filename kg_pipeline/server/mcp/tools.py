"""The tools. Each docstring is what a model is told."""

from contextlib import suppress
from contextvars import ContextVar
from typing import Annotated, Any, Literal

from pydantic import Field, WithJsonSchema

from kg_pipeline import KgError, Workspace
from kg_pipeline.schema.errors import NoGraphError, NotFoundError
from kg_pipeline.schema.findings import Polarity
from kg_pipeline.server.errors import Notes
from kg_pipeline.server.mcp import results
from kg_pipeline.server.mcp.results import Result, Row, pick, some
from kg_pipeline.sources.supplied import emitted_schema

_FIELDS = {
    "src": "Who decides: a name or an entity id.",
    "tgt": "Whom or what it concerns: a name or an entity id.",
    "relation_type": "A verb as a label, such as APPROVES, REJECTS, REFUNDS or ESCALATES.",
    "polarity": "By default read from the label: NOT_APPROVED is denied, REQUESTED_APPROVAL is proposed.",
    "key": "Your own unique name for this decision, such as refund-order-4711. Using it again retries or amends it.",
    "decided_at": "YYYY-MM-DD. By default, today.",
    "amount": "Money, in whole units: 25000 for $25k.",
    "currency": "A code such as USD.",
    "percent": "A fraction: 0.25 for 25%.",
    "supporting_sentences": "The decision in plain words. Later searches find it by these.",
    "decision_trace": "The reasoning.",
    "provenance": "Where it came from, such as a ticket.",
    "approved_by": "The approver's name.",
    "approved_via": "The channel, such as slack, email or meeting.",
    "valid_from": "First day, YYYY-MM-DD.",
    "valid_until": "Last day, YYYY-MM-DD.",
    "policy_ref": "The policy that it rests on. Never invent one.",
    "src_type": "For a new name: person, organization, location or other.",
    "tgt_type": "As src_type.",
}


def _decision_schema() -> dict[str, Any]:
    schema = emitted_schema()
    fields = {
        name: {key: value for key, value in field.items() if key != "default"}
        | ({"description": _FIELDS[name]} if name in _FIELDS else {})
        for name, field in schema["properties"].items()
    }
    return {"type": "object", "properties": fields, "required": schema["required"]}


# `Workspace` checks it, and names a mistake better than a schema can.
Decision = Annotated[dict[str, Any], WithJsonSchema(_decision_schema())]
Words = Annotated[str, Field(max_length=4000)]
Name = Annotated[str, Field(max_length=4000, description="A name, an alias or an entity id.")]
Party = Annotated[str | None, Field(description="Only those with this party: a name or an entity id.")]
Count = Annotated[int, Field(ge=1, le=25, description="The most results to give.")]
Limit = Annotated[int, Field(ge=1, le=50, description="The most items to give in each list.")]
Day = Annotated[str | None, Field(description="YYYY-MM-DD.")]
AsOf = Annotated[str | None, Field(description="YYYY-MM-DD: as things stood on that day.")]
Source = Annotated[str | None, Field(description="Only this document or folder, or a pattern with *.")]
Among = Literal["passages", "entities", "decisions"]
Label = Annotated[str | None, Field(max_length=200, description="The kind of decision, such as APPROVES or REFUNDS.")]
Note = Annotated[str, Field(max_length=100_000, description="Whole sentences with full names, clear on their own.")]


_PATIENCE = 20.0
"""Seconds that a call waits for the graph to catch up: well within the minute after which clients give up."""
_CHECKED = {
    "PASS": "The rules would allow it. Nothing was recorded.",
    "FLAG": "It would need a person's review. Nothing was recorded.",
    "REJECT": "The rules forbid it. Do not act on it. Nothing was recorded.",
}
_EMITTED = {
    "PASS": "Recorded. The rules allow it.",
    "FLAG": "Recorded, but held for a person's review. Do not treat it as approved, and tell your user.",
    "REJECT": "REFUSED. It is not in force: do not act on it, and tell your user why. Do not reword it to get past "
    "the rules. If the facts change, emit it with a new key.",
}
_ADDITION_REFUSED = (
    "REFUSED: do not act on these values, and tell your user why. What was recorded under this key before still "
    "stands, so do not emit that again."
)


CLIENT = ContextVar("CLIENT", default="an MCP client")
"""The name that the caller gave itself."""


class Tools:
    def __init__(self, workspace: Workspace, *, read_only: bool) -> None:
        self._workspace, self._read_only = workspace, read_only

    def search(
        self,
        query: Words,
        among: Among = "passages",
        k: Count = 5,
        source: Source = None,
        since: Day = None,
        until: Day = None,
    ) -> Row:
        """Find passages of documents and notes, entities or decisions, by keywords and meaning, best first.

        These are the nearest, and may be beside the point. A passage is what someone wrote: its `not_in_force` lists
        the decisions in it that the rules refused or flagged.
        """
        self._catch_up()
        hits = self._workspace.search(query, k=k, among=among, source=source, since=since, until=until)
        shape = {"passages": self._passage, "entities": results.entity, "decisions": results.decision}[among]
        return {"results": [shape(hit) for hit in hits]}

    def entity(self, name: Name, as_of: AsOf = None, limit: Limit = 8) -> Row:
        """What was decided about a topic and still stands, and all else that is known of it or of a person.

        `stands_now` is the answer, newest first. The other `decisions` are how it got there, oldest first.
        If some are omitted, raise `limit` or use `precedents` with `about`.
        """
        self._catch_up()
        found = self._workspace.show(name, as_of=as_of, limit=limit)
        totals, stated = found["totals"], found["relations"]
        others = [one for one in found["decisions"] if one not in found["current"]]
        # One quote for each fact and period will do, and `why` has the others.
        facts = list({(one["src"], one["type"], one["tgt"], one["period"]): one for one in stated}.values())
        return (
            results.entity(found)
            | some("stands_now", found["current"], results.decision, limit, totals["current"])
            | some("namesakes", found["namesakes"], lambda one: pick(one, "id", "name", "type"))
            | some("facts", facts, results.fact, limit, totals["relations"] - len(stated) + len(facts))
            | some("decisions", others, results.decision, limit, totals["decisions"] - totals["current"])
            | some("tasks", found["tasks"], results.record, limit, totals["tasks"])
            | some("mentions", found["mentions"], results.cited, min(limit, 2), totals["mentions"])
        )

    def why(self, id: Annotated[Words, Field(description="The `id` in any reply, an emit's key, or a name.")]) -> Row:
        """The quotes that a decision, fact, entity, task or memory rests on, and how each rule judged a decision."""
        self._catch_up()
        return results.grounds(self._workspace.why(id))

    def precedents(
        self,
        situation: Annotated[Words, Field(description='Such as "25% discount for a customer about to leave".')],
        k: Count = 5,
        about: Party = None,
        include_rejected: Annotated[bool, Field(description="Also those that the rules refused.")] = False,
    ) -> Row:
        """Past decisions like the one you face, the likest first, with their outcomes and whether they hold today."""
        self._catch_up()
        found = self._workspace.precedents(situation, k=k, about=about, include_rejected=include_rejected)
        return {"results": [results.decision(one) for one in found]}

    def recall(
        self,
        query: Annotated[Words, Field(description='A question, such as "how do I release?".')] = "",
        action: Annotated[Words, Field(description='What you are about to do, such as "git push".')] = "",
        k: Count = 5,
    ) -> Row:
        """What the team's instruction files for agents (AGENTS.md, CLAUDE.md) say. Give a query, an action or both.

        For notes kept with `remember`, and other documents, use `search`.
        """
        if not (query + action).strip():
            raise KgError('Give a `query`, such as "how do I release?", or an `action`, such as "git push".')
        self._catch_up()
        if not (found := self._workspace.recall(query, action=action, k=k)):
            Notes().note("No instruction file says anything of this. `search` finds notes and other documents.")
        return {"results": [self._memory(one) for one in found]}

    def rules(self, relation_type: Label = None, polarity: Polarity | None = None, limit: Limit = 25) -> Row:
        """The rules in force, in plain words, each with its outcome, its actions and the fields that it reads.

        With `relation_type`, only those that could fire on that kind of decision. Then use `check` for a verdict.
        """
        found = [one for one in self._workspace.rules(relation_type, polarity=polarity) if one["enabled"]]
        return some("results", found, results.rule, limit)

    def check(self, decision: Decision) -> Row:
        """Ask what the rules would say of a decision, and record nothing.

        PASS: allowed. FLAG: it needs a person's review. REJECT: forbidden. State every value you know, since a rule
        cannot test one that is left out; `untested` names such rules.
        """
        return self._verdict(decision, self._workspace.evaluate(decision), _CHECKED)

    def emit(self, decision: Decision) -> Row:
        """Have a decision judged by the rules and recorded for good, which may notify people. Read `outcome`.

        PASS: go ahead. FLAG: held for a person's review, and not approved yet. REJECT: refused, so do not act on it.
        State every value you know. Give a `key`, or a retry records it twice. To try one out, use `check`.
        """
        return self._verdict(decision, self._workspace.acting_as(CLIENT.get()).emit(decision), _EMITTED)

    def remember(self, text: Note, title: Annotated[str | None, Field(max_length=200)] = None) -> Row:
        """Keep a note, dated today, for `search` and `entity` to find now and in later conversations.

        The whole team can read it. For a decision, use `emit`.
        """
        name = self._workspace.remember(text, title=title)["id"]
        is_searchable = self._catch_up() and self._has(name)
        meaning = "Saved." if is_searchable else "Saved, but `search` cannot find it yet. Do not save it again."
        return {"document": name, "searchable": is_searchable, "meaning": meaning}

    def _verdict(self, decision: Row, answer: Result, meanings: dict[str, str]) -> Row:
        """With the rules for its kind that lacked a value to test, since the agent may have left that out."""
        if untested := [entry for entry in answer["audit"] if entry["fired"] is False and entry["reason"]]:
            # The answer may be in the log by now, and must reach its caller.
            with suppress(KgError):
                bearing = self._workspace.rules(decision["relation_type"], polarity=decision.get("polarity") or None)
                untested = [entry for entry in untested if any(rule["name"] == entry["rule"] for rule in bearing)]
        meaning = meanings[answer["outcome"]]
        if answer["outcome"] == "PASS" and not answer["audit"]:
            meaning += " This workspace has no rules, though, so nothing was tested."
        elif answer["outcome"] == "REJECT" and "id" in answer and self._stands(answer["id"]):
            meaning = _ADDITION_REFUSED
        return results.verdict(answer, meaning, untested)

    def _stands(self, decision: str) -> bool:
        with suppress(KgError):
            return self._workspace.why(decision).get("outcome") != "REJECT"
        return False

    def _catch_up(self) -> bool:
        """Wait for the graph to have what was written, and say so if it does not."""
        if self._read_only:
            return True
        state = self._workspace.wait(_PATIENCE)
        if not state["done"]:
            Notes().note("The graph is still being updated, and may lack the latest writes. Ask again soon.")
        elif state["error"]:
            Notes().note(f"The last update of the graph had a failure, so it may lack something: {state['error']}")
        return state["done"]

    def _has(self, document: str) -> bool:
        try:
            self._workspace.document(document, length=0)
        except (NotFoundError, NoGraphError):
            return False
        return True

    def _passage(self, hit: Result) -> Row:
        part = self._workspace.document(hit["document"], start=hit["start"], length=hit["end"] - hit["start"])
        return results.passage(hit, part)

    def _memory(self, row: Result) -> Row:
        where = next(iter(self._workspace.why(row["id"])["evidence"]), row)
        return pick(row, "id", "type", "section") | results.place(where) | {"quote": row["text"]}
