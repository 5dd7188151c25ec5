"""From a policy in plain words to a rule: ground → draft → validate → try examples → try history → explain.

A draft goes through the real gate, on example decisions and on the published ones. Nothing is written.
"""

import json
import math
import re
import textwrap
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from datetime import date
from typing import Any, cast, get_args

import polars as pl

from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stages.gated_decisions import verdicts
from kg_pipeline.query.assistant import Drafter, FlawError, Loop, read_reply
from kg_pipeline.query.lookup import Row
from kg_pipeline.query.snapshot import ask
from kg_pipeline.review.rule_prompt import Answer, Example, commonest_values, request_for
from kg_pipeline.review.what_if import flips
from kg_pipeline.rules.explanation import explain
from kg_pipeline.rules.lint import cautions
from kg_pipeline.rules.parser import includes
from kg_pipeline.rules.policy import load_policy
from kg_pipeline.rules.rule import ALIASES, FIELDS, Kind, Rule, kind_of, property_fields
from kg_pipeline.schema.errors import KgError, did_you_mean
from kg_pipeline.schema.findings import Polarity
from kg_pipeline.schema.review_results import RuleDraft
from kg_pipeline.schema.tables import table
from kg_pipeline.text.unicode import storable

_DRAFT = "the draft"
# What a terminal or an editor would show otherwise than the loader reads it.
_HIDDEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufeff]")
_MOST_SENTENCES = 1000
_FORMS = {Kind.DATE: 'a date such as "2026-09-30"', Kind.POLARITY: f"one of {', '.join(get_args(Polarity))}"}
_NO_RULE = ("name", "rule", "text", "explanation", "history", "reason")


def tidied(text: str) -> str:
    """With one kind of line break, since reading a file turns a carriage return inside a comment into a new line."""
    return "\n".join(line.rstrip() for line in text.strip().splitlines()) + "\n"


def checked(project: Project, text: str) -> Rule:
    """The one rule of a tidied text, loaded beside the workspace's others. Raises `FlawError`."""
    if hidden := _HIDDEN.search(text):
        raise FlawError(f"{_DRAFT} has an unprintable character (U+{ord(hidden[0]):04X}). Remove it.")
    try:
        if any(includes(_DRAFT, text)):
            raise KgError(f"{_DRAFT} has an include. Write the one rule and nothing else.")
        policy = _with_rules(project, project.rule_files | {_DRAFT: text}).policy
    except KgError as error:
        raise FlawError(str(error)) from None
    names = [name for name, place in policy.places.items() if place.path == _DRAFT]
    if len(names) != 1:
        raise FlawError(f"{_DRAFT} has {len(names)} rules. Write exactly one.")
    for rule in policy.rules:
        if rule.name == names[0]:
            return rule
    raise FlawError(f'{_DRAFT} is turned off. Remove "enabled false".')


def _with_rules(project: Project, files: Mapping[str, str]) -> Project:
    trial = copy(project)
    trial.rule_files = dict(files)
    trial.policy = load_policy(trial.rule_files, project.settings.concepts, project.ontology)
    return trial


def _commented(rule: str, policy: str, objections: Sequence[str]) -> str:
    said = [f"Policy: {policy}", *(f"Amended: {objection}" for objection in objections)]
    lines = (_HIDDEN.sub(" ", line) for text in said for line in text.splitlines())
    return "".join(f"# {part}\n" for line in lines for part in textwrap.wrap(line, 100)) + rule


def file_stem(rule: Rule) -> str:
    plain = unicodedata.normalize("NFKD", rule.name).encode("ascii", errors="ignore").decode().lower()
    return "-".join(re.findall(r"[a-z0-9]+", plain))[:60].rstrip("-") or "rule"


def _on_examples(project: Project, text: str, examples: Sequence[Example]) -> list[Row]:
    """What the rule alone makes of each. Raises `FlawError` unless all go as they should."""
    if {example.fires for example in examples} != {True, False}:
        raise FlawError("the examples need a decision that the rule fires on, and one that it does not.")
    kinds = FIELDS | {name: kind_of(one) for name, one in property_fields(project.ontology).items()}
    stated = [_stated(example, kinds, f"example {n}") for n, example in enumerate(examples, start=1)]
    trial = _with_rules(project, {_DRAFT: text})
    # A role is looked up by the approver's name, which two examples may give to different people.
    batches = [[one] for one in stated] if "approver_role" in trial.policy.rules[0].fields else [stated]
    entries = [entry for batch in batches for entry in _audit(trial, batch)]
    results, failures = [], []
    for example, fields, entry in zip(examples, stated, entries, strict=True):
        results.append({"about": example.about, "fields": fields, "fires": example.fires, "outcome": entry["outcome"]})
        if entry["fired"] != example.fires:
            wanted = "should fire" if example.fires else "should not fire"
            got = "does" if entry["fired"] else f"does not ({entry['reason'] or 'its condition is false'})"
            failures.append(f"the rule {wanted} on {json.dumps(fields, ensure_ascii=False)}, but {got}.")
    if failures:
        raise FlawError("\n".join([*failures, "Correct whichever goes against the policy, the rule or the example."]))
    return results


def _stated(example: Example, kinds: Mapping[str, Kind], place: str) -> Row:
    fields = {ALIASES.get(name, name): value for name, value in example.fields.items() if value is not None}
    for name, value in fields.items():
        if name not in kinds:
            raise FlawError(f'{place} has an unknown field "{name}".{did_you_mean(name, kinds)}')
        if name == "is_active":
            raise FlawError(f"{place} sets is_active, which is computed. Give decided_at and valid_until instead.")
        if not _is_of(kinds[name], value):
            raise FlawError(f"in {place}, {name} must be {_FORMS.get(kinds[name], kinds[name])}, but is {value!r}.")
        if name == "evidence_count" and value not in range(_MOST_SENTENCES):
            raise FlawError(f"in {place}, evidence_count must be a whole number under {_MOST_SENTENCES}.")
    return fields


def _is_of(kind: Kind, value: object) -> bool:
    match kind, value:
        case (Kind.TRUTH, bool()) | (Kind.TEXT, str()):
            return True
        case Kind.NUMBER, float(number):
            return math.isfinite(number)
        case Kind.POLARITY, str():
            return value in get_args(Polarity)
        case Kind.DATE, str(day):
            with suppress(ValueError):
                return date.fromisoformat(day).isoformat() == day
    return False


def _audit(trial: Project, decisions: Sequence[Row]) -> list[Row]:
    """An entry for each decision, in their order, as there is one rule."""
    decisions = [{"approved_by": "The approver"} | one if "approver_role" in one else one for one in decisions]
    statements = table("statements", (_statement(str(n), fields) for n, fields in enumerate(decisions)))
    entities = table("entities", (one for n, fields in enumerate(decisions) for one in _parties(str(n), fields)))
    return verdicts(trial, statements, entities)["audit"].to_dicts()


def _statement(identifier: str, fields: Row) -> Row:
    own = {"id": identifier, "src": f"src{identifier}", "tgt": f"tgt{identifier}", "unreadable": []}
    own |= {"supporting_sentences": [fields.get("text", "")] * int(fields.get("evidence_count", 1))}
    return {"relation_type": "APPROVES", "confidence_score": fields.get("confidence", 1.0)} | fields | own


def _parties(identifier: str, fields: Row) -> Iterator[Row]:
    names = {"src": fields.get("src", "Someone"), "tgt": fields.get("tgt", "Something")}
    if "approver_role" in fields and fields["approved_by"] not in names.values():
        names["approver"] = fields["approved_by"]
    for end, name in names.items():
        properties = {key.partition(".")[2]: value for key, value in fields.items() if key.startswith(f"{end}.")}
        if "approver_role" in fields and name == fields["approved_by"]:
            properties["role"] = fields["approver_role"]
        entity = {"id": f"{end}{identifier}", "name": name, "type": fields.get(f"{end}_type", "other"), "aliases": []}
        yield entity | {"properties": json.dumps(properties)}


def _on_history(project: Project, text: str, name: str, statements: pl.DataFrame, entities: pl.DataFrame) -> Row:
    """Both sides are judged now, so that an edit which no run has applied yet is not put down to the draft."""
    before = verdicts(project, statements, entities)
    after = verdicts(_with_rules(project, project.rule_files | {_DRAFT: text}), statements, entities)
    own = after["audit"].filter(rule=name)
    flipped = flips(before, after).join(
        own.select("decision", "reason"), on="decision", how="left", maintain_order="left"
    )
    return {"decisions": statements.height, "fired": int(own["fired"].sum()), "flips": flipped.to_dicts()}


class _DeclinedError(Exception):
    """The model says that the policy cannot be expressed, which no repair should talk it out of."""


def draft_rule(project: Project, policy: str, previous: str | None, objection: str | Sequence[str] | None) -> RuleDraft:
    if not policy.strip():
        raise KgError('Give the policy in plain words, as in "Discounts over 15% need a review".')
    # A terminal in another encoding gives half characters, which no request or file can hold.
    policy, previous = storable(policy).strip(), previous and storable(previous).strip()
    said = [objection] if isinstance(objection, str) else objection or []
    objections = [storable(one).strip() for one in said if one.strip()]
    loop = Loop(drafter := Drafter(project.settings, project.progress))
    work = _Work(project, loop)
    request = request_for(project, commonest_values(work.statements, work.entities), policy, previous, objections)
    try:
        if loop.run(request, [work.validate, work.heed_cautions, work.try_examples, work.try_history, work.explain]):
            found = work.found | {"status": "drafted", "text": _commented(work.text, policy, objections)}
        else:
            found = {"status": "refused", "reason": loop.flaws.pop()}
    except _DeclinedError as declined:
        found = {"status": "inexpressible", "reason": str(declined)}
    nothing: dict[str, Any] = {"policy": policy, **dict.fromkeys(_NO_RULE), "examples": [], "warnings": []}
    spent = {"repairs": loop.flaws, "model": drafter.model, "llm_calls": drafter.budget.tally.calls}
    return cast(RuleDraft, nothing | found | spent)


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
        self.found["examples"] = _on_examples(self._project, self.text, self.answer.examples or [])

    def try_history(self) -> None:
        if self._has_graph:
            self.found["history"] = _on_history(
                self._project, self.text, self.rule.name, self.statements, self.entities
            )

    def explain(self) -> None:
        self.found["explanation"] = explain(self.rule)
