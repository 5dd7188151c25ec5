"""How a decision got its verdict: by the rules as they were then, from the audit, and with no model."""

import json
from typing import Any

import polars as pl

from kg_pipeline.config.ontology import Ontology
from kg_pipeline.config.settings import Settings
from kg_pipeline.query.decisions import reasons_of
from kg_pipeline.query.listings import Row
from kg_pipeline.query.pending import emits_of
from kg_pipeline.query.snapshot import Snapshot, among
from kg_pipeline.rules.explanation import explain
from kg_pipeline.rules.facts import project
from kg_pipeline.rules.fields import reads_parties
from kg_pipeline.rules.policy import Policy, load_policy
from kg_pipeline.rules.rule import REJECT, Rule
from kg_pipeline.rules.semantics import inputs
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.tables import table
from kg_pipeline.store.log import Log

_MOST_ANSWERS = 20
_ENDS = ("src", "tgt")


def verdict_of(snapshot: Snapshot, log: Log, decision: Row, is_pending: bool) -> Row:
    """`rules` has what each made of it, and `answers` what its callers were told, oldest first."""
    emits = emits_of(log, [decision["id"]]) if decision["answered"] else []
    # Any other was judged by the run that published it, against these very entities.
    judged = _standing(emits) if is_pending or decision["answered"] == REJECT else None
    policy = _logged_policy(log, decision["policy"]) if decision["audit"] else None
    rules = {rule.name: rule for rule in policy.rules} if policy else {}
    seen = _seen(snapshot, decision, policy, judged) if policy else {}
    is_of_another_graph = judged and (judged["graph"] or "") != snapshot.manifest.inputs
    return {
        "rules": [_tried(entry, rules.get(entry["rule"]), seen) for entry in decision["audit"]],
        "parties_may_differ": bool(reads_parties(seen) and is_of_another_graph),
        "key": emits[0]["key"] if emits else None,
        "answers": [
            {name: emit[name] for name in ("at", "outcome", "policy")} | {"reasons": reasons_of(emit)}
            for emit in emits[-_MOST_ANSWERS:]
        ],
    }


def _standing(emits: list[Row]) -> Row:
    from kg_pipeline.resolve.emitted import standing

    return standing(emits)[0]


def _logged_policy(log: Log, version: str) -> Policy | None:
    """None if this release cannot read it: the log outlives the language, and the audit then speaks alone."""
    for event in log.read("policies", pl.col("version") == version).tail(1).to_dicts():
        try:
            concepts = Settings.model_validate({"concepts": json.loads(event["concepts"] or "{}")}).concepts
            ontology = Ontology.model_validate_json(event["ontology"] or "{}")
            return load_policy(json.loads(event["files"]), concepts, ontology)
        except (KgError, ValueError):
            break
    return None


def _seen(snapshot: Snapshot, decision: Row, policy: Policy, emit: Row | None) -> Row:
    """The gate's own projection of the decision."""
    ends = {end: emit[f"{end}_entity"] if emit else decision[end] for end in _ENDS}
    is_involved = among("id", ends.values())
    if (approver := decision["approved_by"]) and any("approver_role" in rule.fields for rule in policy.rules):
        is_involved |= (pl.col("name") == approver) | pl.col("aliases").list.contains(pl.lit(approver))
    entities = snapshot.rows("entities", is_involved)
    for end in _ENDS:
        if emit and ends[end] not in entities["id"].to_list():
            stranger = {"id": end, "name": emit[end], "type": emit[f"{end}_type"] or "other", "properties": "{}"}
            entities, ends[end] = pl.concat([entities, table("entities", [stranger])]), end
    return project(table("statements", [decision | ends]), entities, policy).row(0, named=True)


def _tried(entry: Row, rule: Rule | None, seen: Row) -> Row:
    fields = [*rule.fields, *(name for sim in rule.sims for name in inputs(sim))] if rule else []
    values: dict[str, Any] = {name: seen[name] for name in fields}
    sim = {"concept": entry["matched_concept"], "model": entry["model_id"]}
    sim |= {name: entry[name] for name in ("score", "threshold", "matched_by")}
    return {
        "rule": entry["rule"],
        "result": _result(entry),
        "outcome": entry["outcome"],
        "reason": entry["reason"],
        "meaning": rule and explain(rule),
        "values": values,
        "absent": [name for name, value in values.items() if value is None and not seen[f"{name}?"]],
        "unreadable": [name for name in values if seen[f"{name}?"]],
        "sim": sim if sim["concept"] else None,
    }


def _result(entry: Row) -> str:
    if entry["fired"] is None:
        return "not_evaluated"
    return "fired" if entry["fired"] else "nothing_to_test" if entry["reason"] else "not_fired"
