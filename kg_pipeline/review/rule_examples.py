"""A workspace's example decisions, read as supplied decisions are and judged by the gate."""

import json
from collections import defaultdict
from dataclasses import asdict

from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stages.gated_decisions import concept_model
from kg_pipeline.extract.supplied import METHOD, MODEL, supplied_findings
from kg_pipeline.query.listings import Row
from kg_pipeline.resolve.decisions import resolve_statements, united_decisions
from kg_pipeline.resolve.findings import Sighting
from kg_pipeline.rules.examples import SUFFIX, Example, Placed, parse_examples
from kg_pipeline.rules.gate import judge
from kg_pipeline.rules.policy import Policy
from kg_pipeline.schema.documents import Document
from kg_pipeline.schema.tables import table
from kg_pipeline.sources.files import read_settings
from kg_pipeline.sources.supplied import SuppliedDecision
from kg_pipeline.store.paths import RULES_FOLDER

_SHOWN = ("rule", "outcome", "fired", "reason", "matched_concept", "score", "threshold")
_READ = ("polarity", "amount", "currency", "percent", "decided_at", "valid_from", "valid_until")


def toml_files(project: Project) -> list[str]:
    """Those under rules/, where a linked folder counts as it does for rules."""
    root, top = project.paths.root, project.paths.root / RULES_FOLDER
    folders = {(root / name).parent for name in project.rule_files if name.startswith(f"{RULES_FOLDER}/")}
    files = {*top.rglob("*.toml"), *(file for folder in folders for file in folder.glob("*.toml"))}
    names = (file.relative_to(root).as_posix() for file in files)
    return sorted(name for name in names if "/." not in name)


def run_examples(project: Project) -> list[Row]:
    examples = [
        placed
        for name in toml_files(project)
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


def _result(placed: Placed, decision: Row, audit: list[Row]) -> Row:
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
