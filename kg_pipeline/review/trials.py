"""A drafted rule put through the real gate: on example decisions, and on the published ones. Nothing is written."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date
from typing import Any, get_args

import polars as pl

from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stages.gated_decisions import verdicts
from kg_pipeline.query.assistant import FlawError
from kg_pipeline.review.rule_prompt import Example
from kg_pipeline.review.rule_text import DRAFT, with_rules
from kg_pipeline.rules.fields import ALIASES, FIELDS, Kind, kind_of, property_fields
from kg_pipeline.schema.errors import did_you_mean
from kg_pipeline.schema.findings import Polarity
from kg_pipeline.schema.tables import table

Row = dict[str, Any]
_MOST_SENTENCES = 1000
_FORMS = {Kind.DATE: 'a date such as "2026-09-30"', Kind.POLARITY: f"one of {', '.join(get_args(Polarity))}"}


def on_examples(project: Project, text: str, examples: Sequence[Example]) -> list[Row]:
    """What the rule alone makes of each. Raises `FlawError` unless all go as they should."""
    if {example.fires for example in examples} != {True, False}:
        raise FlawError("the examples need a decision that the rule fires on, and one that it does not.")
    kinds = FIELDS | {name: kind_of(one) for name, one in property_fields(project.ontology).items()}
    stated = [_stated(example, kinds, f"example {n}") for n, example in enumerate(examples, start=1)]
    trial = with_rules(project, {DRAFT: text})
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
    return verdicts(trial, statements, entities, pin=False)["audit"].to_dicts()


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


def on_history(project: Project, text: str, name: str, statements: pl.DataFrame, entities: pl.DataFrame) -> Row:
    """Both sides are judged now, so that an edit which no run has applied yet is not put down to the draft."""
    before = verdicts(project, statements, entities, pin=False)["decisions"]
    after = verdicts(with_rules(project, project.rule_files | {DRAFT: text}), statements, entities, pin=False)
    own = after["audit"].filter(rule=name)
    flips = (
        after["decisions"]
        .select("text", "document", "start", "end", decision="id", after="outcome")
        .join(before.select(decision="id", before="outcome"), on="decision", maintain_order="left")
        .filter(pl.col("before") != pl.col("after"))
        .join(own.select("decision", "reason"), on="decision", how="left", maintain_order="left")
        .select("decision", "before", "after", "text", "document", "start", "end", "reason")
    )
    return {"decisions": statements.height, "fired": int(own["fired"].sum()), "flips": flips.to_dicts()}
