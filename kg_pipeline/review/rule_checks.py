"""The rules listed, linted and tried on their examples and on history, and the ontology checked. Nothing is written."""

import json
from collections import Counter, defaultdict
from dataclasses import asdict
from typing import Any, cast, get_args

import polars as pl

from kg_pipeline.config.ontology import parse_ontology
from kg_pipeline.engine.policies import concept_model
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stages.consolidated_entities import consolidated_now
from kg_pipeline.engine.stages.gated_decisions import verdicts
from kg_pipeline.extract.structure import METHOD, MODEL, supplied_findings
from kg_pipeline.query.lookup import Row, with_evidence
from kg_pipeline.query.snapshot import Snapshot
from kg_pipeline.resolve.decisions import resolve_statements, united_decisions
from kg_pipeline.resolve.findings import Sighting
from kg_pipeline.rules.concepts import catalogue
from kg_pipeline.rules.conformance import apply_ontology
from kg_pipeline.rules.examples import SUFFIX, Example, Placed, parse_examples
from kg_pipeline.rules.explanation import explain
from kg_pipeline.rules.gate import judge
from kg_pipeline.rules.lint import cautions
from kg_pipeline.rules.policy import Policy
from kg_pipeline.rules.similarity import Match, match_labels, match_texts
from kg_pipeline.rules.single import Judge
from kg_pipeline.schema.documents import Document
from kg_pipeline.schema.errors import KgError, check_choice
from kg_pipeline.schema.findings import Polarity
from kg_pipeline.schema.results import Outcome
from kg_pipeline.schema.review_results import (
    ConceptMatch,
    ConceptScore,
    ExampleResult,
    OntologyCheck,
    Rule,
    RuleCheck,
    RuleWarning,
    Similarity,
    TestedRule,
)
from kg_pipeline.schema.tables import table
from kg_pipeline.sources.files import read_settings
from kg_pipeline.sources.supplied import SuppliedDecision
from kg_pipeline.store.paths import ONTOLOGY_FILE, RULES_FOLDER
from kg_pipeline.text.stance import label_words, stance_of
from kg_pipeline.text.unicode import storable

_SHOWN = ("rule", "outcome", "fired", "reason", "matched_concept", "score", "threshold")
_READ = ("polarity", "amount", "currency", "percent", "decided_at", "valid_from", "valid_until")


def _toml_files(project: Project) -> list[str]:
    """Those under rules/, where a linked folder counts as it does for rules."""
    root, top = project.paths.root, project.paths.root / RULES_FOLDER
    folders = {(root / name).parent for name in project.rule_files if name.startswith(f"{RULES_FOLDER}/")}
    files = {*top.rglob("*.toml"), *(file for folder in folders for file in folder.glob("*.toml"))}
    names = (file.relative_to(root).as_posix() for file in files)
    return sorted(name for name in names if "/." not in name)


def _run_examples(project: Project) -> list[ExampleResult]:
    examples = [
        placed
        for name in _toml_files(project)
        if name.endswith(SUFFIX)
        for placed in parse_examples(
            read_settings(project.paths.root / name, name), name, project.policy, project.ontology
        )
    ]
    if not examples:
        return []
    embedder = concept_model(project, pin=False) if project.policy.uses_concepts else None
    results = {}
    for batch in _batches(examples, project.policy):
        # Each has entities of its own, so that two examples may say different things of one name.
        built = [_statement(f"example-{n}", examples[n].example) for n in batch]
        statements = table("statements", (statement for statement, _ in built))
        entities = table("entities", (entity for _, parties in built for entity in parties))
        judged = judge(statements, entities, project.policy, embedder)
        audits = defaultdict(list)
        for entry in judged["audit"].select("decision", *_SHOWN).iter_rows(named=True):
            audits[entry.pop("decision")].append(entry)
        for n, row in zip(batch, judged["decisions"].to_dicts(), strict=True):
            results[n] = _result(examples[n], row, audits[row["id"]])
    return [results[n] for n in sorted(results)]


def _batches(examples: list[Placed], policy: Policy) -> list[list[int]]:
    """An approver is looked up by name, and must not be found among the entities of another example."""
    reads_role = any("approver_role" in rule.fields for rule in policy.rules)
    batches = defaultdict(list)
    for n, placed in enumerate(examples):
        batches[n if reads_role and placed.example.approver else None].append(n)
    return list(batches.values())


def _statement(identifier: str, example: Example) -> tuple[Row, list[Row]]:
    """The row that the gate would get for this decision, and the entities that it names."""
    given = example.model_dump(include=set(SuppliedDecision.model_fields)) | {"approved_by": example.approver}
    given["supporting_sentences"] = [*filter(None, [example.text]), *example.supporting_sentences]
    annotations = json.dumps({"decisions": [given]})
    document = Document(id=example.document, source="", format="jsonl", title="", text="", annotations=annotations)
    [found] = supplied_findings(document).decisions
    parties = {
        "src": _entity(f"{identifier}-src", example.src, example.src_type, example.src_properties),
        "tgt": _entity(f"{identifier}-tgt", example.tgt, example.tgt_type, example.tgt_properties),
    }
    ends = {end: Sighting(document.id, one["name"], one["type"], entity=one) for end, one in parties.items()}
    decision = asdict(found) | ends | {"document": document.id, "date": None, "method": METHOD, "model": MODEL}
    [statement] = resolve_statements(united_decisions([decision]), {document.id: asdict(document)})
    if example.approver_role and example.approver:
        role = {"role": example.approver_role}
        if example.approver == example.src:
            parties["src"]["properties"] = json.dumps(example.src_properties | role)
        elif example.approver == example.tgt:
            parties["tgt"]["properties"] = json.dumps(example.tgt_properties | role)
        else:
            parties["approver"] = _entity(f"{identifier}-approver", example.approver, "person", role)
    return statement | {"id": identifier}, list(parties.values())


def _entity(identifier: str, name: str, kind: str, properties: Row) -> Row:
    return {
        "id": identifier,
        "name": name,
        "type": kind.casefold(),
        "aliases": [],
        "properties": json.dumps(properties),
    }


def _result(placed: Placed, decision: Row, audit: list[Any]) -> ExampleResult:
    file, line, example = placed
    fired = sorted(entry["rule"] for entry in audit if entry["fired"])
    fire = None if example.fire is None else sorted(set(example.fire))
    return {
        "name": example.name,
        "file": file,
        "line": line,
        "ok": decision["outcome"] == example.outcome and fire in (None, fired),
        "expected": {"outcome": example.outcome, "fire": fire},
        "outcome": decision["outcome"],
        "fired": fired,
        "read": {name: decision[name] for name in _READ if decision[name] is not None}
        | dict.fromkeys(decision["unreadable"], "unreadable"),
        "audit": audit,
    }


def list_rules(project: Project, relation_type: str | None = None, polarity: str | None = None) -> list[Rule]:
    """In the order of the audit, and then those that are switched off."""
    if relation_type is None and polarity is not None:
        raise KgError("A polarity needs a relation_type, such as APPROVES. Give both, or neither.")
    policy = project.policy
    wanted = policy.places if relation_type is None else _bearing_on(project, relation_type, polarity)
    return [
        {
            "name": rule.name,
            "enabled": is_enabled,
            "priority": rule.priority,
            "description": rule.description,
            "meaning": explain(rule),
            "outcome": cast(Outcome, rule.outcome),
            "actions": [{"verb": action.verb, "message": action.message} for action in rule.actions],
            "fields": rule.fields,
            "file": policy.places[rule.name].path,
            "line": policy.places[rule.name].line,
        }
        for is_enabled, rules in ((True, policy.rules), (False, policy.disabled))
        for rule in rules
        if rule.name in wanted
    ]


def _bearing_on(project: Project, relation_type: str, polarity: str | None) -> set[str]:
    """Their names. All else about the decision is put to the gate as unknown, so only its kind can rule one out."""
    if not label_words(relation_type):
        raise KgError("relation_type has no word in it. Give a label such as APPROVES, or leave it out.")
    if polarity is not None:
        check_choice("polarity", polarity, get_args(Polarity))
    policy, known = project.policy, {"relation_type": relation_type.strip(), "polarity": polarity}
    unknown = [name for name in policy.fields if name not in known]
    # With an amount, a bare DECIDES may be an approval.
    judge = Judge(policy, concept_model(project, pin=False) if policy.uses_concepts else None)
    _, audit = judge.judge_one(known | {"unreadable": [*unknown, "amount"]}, None, None, None)
    return {entry["rule"] for entry in audit if entry["fired"] is not False}


def check_rules(project: Project) -> RuleCheck:
    examples = _run_examples(project)
    statements, entities = _history(project)
    judged = verdicts(project, statements, entities) if statements.height else None
    audit = judged["audit"] if judged else table("audit")
    outcomes = Counter(judged["decisions"]["outcome"] if judged else ())
    shown = Counter(rule for example in examples for rule in example["fired"])
    rules = [_tested(rule, audit.filter(rule=rule["name"]), shown[rule["name"]]) for rule in list_rules(project)]
    tried = [rule for rule in rules if rule["enabled"] and statements.height]
    return {
        "ok": all(example["ok"] for example in examples),
        "version": project.policy.version,
        "warnings": _warnings(project, statements),
        "examples": examples,
        "decisions": statements.height,
        "outcomes": {outcome: outcomes[outcome] for outcome in get_args(Outcome)},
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


def _tested(rule: Rule, audit: pl.DataFrame, examples: int) -> TestedRule:
    unknown = audit.filter(pl.col("fired").is_null())["reason"]
    untested = audit.filter(~pl.col("fired"))["reason"].drop_nulls()
    return {
        **rule,
        "fired": int(audit["fired"].sum()),
        "not_evaluated": unknown.len(),
        "causes": _causes(unknown),
        "nothing_to_test": untested.len(),
        "absent": {cause.removesuffix(" is absent"): count for cause, count in _causes(untested).items()},
        "examples": examples,
    }


def _causes(reasons: pl.Series) -> dict[str, int]:
    """The commonest first, from reasons such as "Nothing to test: amount is absent, percent is absent"."""
    counts: Counter[str] = Counter()
    for reason, count in reasons.drop_nulls().cast(pl.String).value_counts().sort("reason").iter_rows():
        counts.update(dict.fromkeys(reason.partition(": ")[2].split(", "), count))
    return dict(counts.most_common())


def _warnings(project: Project, statements: pl.DataFrame) -> list[RuleWarning]:
    seen = set(statements["relation_type"]), set(statements["currency"])
    found: list[RuleWarning] = [
        {"place": f"{place.path}:{place.line}", "rule": rule.name, "reason": notice.reason}
        for rule in project.policy.rules
        for place in [project.policy.places[rule.name]]
        for notice in cautions((rule,), *seen)
    ]
    unread = f"it is not read. If it holds examples, end its name in .{SUFFIX}."
    others = (name for name in _toml_files(project) if not name.endswith(SUFFIX))
    return found + [{"place": name, "rule": None, "reason": unread} for name in others]


def scores(project: Project, text: str, polarity: str | None) -> Similarity:
    """Against every concept, the nearest first: as a decision's `relation_type`, and as any other field."""
    if not label_words(text):
        raise KgError("there is no word to score. Give a label or a phrase, such as SIGNED_OFF.")
    stance = stance_of(text) if polarity is None else polarity
    check_choice("polarity", stance, get_args(Polarity))
    model = concept_model(project, pin=False)
    rows: list[ConceptScore] = [
        {
            "concept": name,
            "label": _shown(*match_labels([text], stance, concept, model)),
            "topic": _shown(*match_texts([text], concept, model)),
        }
        for name, concept in catalogue(project.settings.concepts).items()
    ]
    rows.sort(key=lambda row: (-row["label"]["score"], -row["topic"]["score"], row["concept"]))
    return {"text": text, "polarity": stance, "model": model.id, "concepts": rows}


def _shown(match: Match) -> ConceptMatch:
    return {"score": match.score, "matched_by": match.matched_by, "nearest": match.nearest}


def check_ontology(project: Project, text: str | None) -> OntologyCheck:
    if text is not None:
        project.ontology = parse_ontology(storable(text), ONTOLOGY_FILE)
    elif project.text_of(ONTOLOGY_FILE) is None:
        raise KgError(
            f"{project.paths.root} has no {ONTOLOGY_FILE}. Write one, with sections such as [types.customer]."
        )
    tables = consolidated_now(project, "documents", "entities", "mentions", "relations")
    found = apply_ontology(project.ontology, tables["entities"], tables["mentions"], tables["relations"])
    return {
        "world": project.ontology.world,
        "types": sorted(project.ontology.types),
        "links": sorted(project.ontology.links),
        "documents": tables["documents"].height,
        "violations": with_evidence(Snapshot.of(project.paths, tables), found.violations),
        "warnings": [{"place": place, "reason": reason} for place, reason in found.warnings],
    }
