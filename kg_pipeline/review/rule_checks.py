"""The current rules linted, and tried on their examples and on history. Nothing is written."""

from collections import Counter

import polars as pl

from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stages.consolidated_entities import consolidated_now
from kg_pipeline.engine.stages.gated_decisions import verdicts
from kg_pipeline.query.listings import Row
from kg_pipeline.review.rule_examples import run_examples, toml_files
from kg_pipeline.review.rule_listing import list_rules
from kg_pipeline.rules.examples import SUFFIX
from kg_pipeline.rules.lint import cautions
from kg_pipeline.rules.rule import OUTCOMES
from kg_pipeline.schema.tables import table


def check(project: Project) -> Row:
    examples = run_examples(project)
    statements, entities = _history(project)
    judged = verdicts(project, statements, entities, pin=False) if statements.height else None
    audit = judged["audit"] if judged else table("audit")
    outcomes = Counter(judged["decisions"]["outcome"] if judged else ())
    shown = Counter(rule for example in examples for rule in example["fired"])
    rules = [
        rule | _record(audit.filter(rule=rule["name"])) | {"examples": shown[rule["name"]]}
        for rule in list_rules(project.policy)
    ]
    tried = [rule for rule in rules if rule["enabled"] and statements.height]
    return {
        "ok": all(example["ok"] for example in examples),
        "version": project.policy.version,
        "warnings": _warnings(project, statements),
        "examples": examples,
        "decisions": statements.height,
        "outcomes": {outcome: outcomes[outcome] for outcome in OUTCOMES},
        "rules": rules,
        "never_fired": [rule["name"] for rule in tried if not rule["fired"]],
        "never_tested": [rule["name"] for rule in tried if rule["nothing_to_test"] == statements.height],
        "switched_off": [rule["name"] for rule in rules if not rule["enabled"]],
    }


def _history(project: Project) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The statements and entities that the next run would put before the gate, if it extracted nothing."""
    if not project.log.head("activations") and not project.log.head("emits"):
        return table("statements"), table("entities")
    tables = consolidated_now(project, "statements", "entities")
    return tables["statements"], tables["entities"]


def _record(audit: pl.DataFrame) -> Row:
    """What one rule made of all the decisions."""
    unknown = audit.filter(pl.col("fired").is_null())["reason"]
    untested = audit.filter(~pl.col("fired"))["reason"].drop_nulls()
    return {
        "fired": int(audit["fired"].sum()),
        "not_evaluated": unknown.len(),
        "causes": _causes(unknown),
        "nothing_to_test": untested.len(),
        "absent": {cause.removesuffix(" is absent"): count for cause, count in _causes(untested).items()},
    }


def _causes(reasons: pl.Series) -> dict[str, int]:
    """The commonest first, from reasons such as "Nothing to test: amount is absent, percent is absent"."""
    counts: Counter[str] = Counter()
    for reason, count in reasons.drop_nulls().cast(pl.String).value_counts().sort("reason").iter_rows():
        counts.update(dict.fromkeys(reason.partition(": ")[2].split(", "), count))
    return dict(counts.most_common())


def _warnings(project: Project, statements: pl.DataFrame) -> list[Row]:
    seen = set(statements["relation_type"]), set(statements["currency"])
    found = [
        {"place": f"{place.path}:{place.line}", "rule": rule.name, "reason": notice.reason}
        for rule in project.policy.rules
        for place in [project.policy.places[rule.name]]
        for notice in cautions((rule,), *seen)
    ]
    unread = f"it is not read. If it holds examples, end its name in .{SUFFIX}."
    others = (name for name in toml_files(project) if not name.endswith(SUFFIX))
    return found + [{"place": name, "rule": None, "reason": unread} for name in others]
