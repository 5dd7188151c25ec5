"""How fast the gate judges, beside business-rule-engine and zen-engine, on the same rules and decisions.

python benchmarks/gate.py [--decisions N] [--zen PYTHON]

The gate is timed from the tables of statements and entities to the verdicts and the full audit, in memory. That
includes finding the parties, reading their properties and scoring sim(), but not loading the model.
The peers get a sample, as flat records with all of that precomputed, sim() included. They only say which rules fire.
business-rule-engine is asked for each rule's condition alone. zen-engine (`pip install zen-engine`, here or in the
Python that --zen names) gets all the rules as one compiled expression, and the best of dicts, JSON text and bytes,
one record or a thousand to a call. No value is unreadable in the sample, as the peers have no such thing.
Each rate is the best of --repeats runs.
"""

import argparse
import json
import re
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from itertools import chain
from typing import Any, NamedTuple

CONDITIONS = [
    'sim(relation_type, APPROVAL) > 0.4 and percent > 0.15 and approved_via == "slack"',
    "sim(relation_type, REFUND) > 0.4 and amount > 40000",
    'currency in ["USD", "EUR"] and amount >= 55000 and policy_ref is None',
    'percent > 0.3 and approver_role != "CFO" and valid_until is None',
    'tgt.tier == "bronze" and percent > 0.28',
    "tgt.seats < 250 and amount > 60000",
    'not is_active and polarity == "affirmed"',
    "confidence < 0.55",
    "evidence_count < 2 and amount > 70000",
    '"renewal" in text and percent > 0.24',
    "amount * percent > 23500",
    'approver_role == "intern" and amount > 50000',
    'approved_via == "meeting" and policy_ref is None and confidence < 0.9',
    'polarity == "proposed" and amount > 20000',
    'tgt.vip and polarity != "affirmed"',
    'currency == "GBP" and (amount > 80000 or percent > 0.35)',
    'src_type != "person" and amount > 10000',
    "amount / tgt.seats > 500",
    'relation_type in ["ESCALATES", "DEFERS"] and approved_via != "email" and confidence < 0.8',
    "percent >= 0.2 and percent <= 0.24",
]
RULES = "".join(
    f'rule "{n:02}"\nwhen\n{when}\nthen\n{"flag" if n % 5 else "reject"}("Against section {n} of the handbook")\nend\n'
    for n, when in enumerate(CONDITIONS)
)
ONTOLOGY = '[types.organization.properties]\ntier = "string"\nseats = "integer"\nvip = "boolean"'
LABELS = ["APPROVES", "SIGNED_OFF", "GAVE_BLESSING", "REFUNDS", "SENT_CASH_BACK", "ESCALATES", "DEFERS", "DECIDES"]
PEOPLE, CUSTOMERS = 2_000, 20_000
SAMPLES = {"zen-engine": 20_000, "business-rule-engine": 1_000, "one at a time": 2_000}


class Timing(NamedTuple):
    count: int
    wall: float
    cpu: float


def timed(work: Callable[[], Any], count: int, repeats: int) -> tuple[Timing, Any]:
    walls, cpus = [], []
    for _ in range(repeats):
        result = None  # Two results at once would double the peak of memory.
        wall, cpu = time.perf_counter(), time.process_time()
        result = work()
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    return Timing(count, min(walls), min(cpus)), result


def invented(count: int) -> tuple[Any, list[dict[str, Any]]]:
    """The table of statements, and the entities."""
    import numpy as np
    import polars as pl

    from kg_pipeline.schema.ids import digest
    from kg_pipeline.schema.tables import table

    random = np.random.default_rng(1)

    def entity(name: str, type: str, **properties: Any) -> dict[str, Any]:
        return {"id": digest(name), "name": name, "type": type, "aliases": [], "properties": json.dumps(properties)}

    def drawn(values: list[Any]) -> pl.Series:
        return pl.Series(values).gather(random.integers(len(values), size=count))

    roles, tiers = ["CFO", "director", "manager", "account executive", "intern"], ["gold", "silver", "bronze"]
    people = [entity(f"Person {n}", "person" if n % 9 else "other", role=roles[n % 5]) for n in range(PEOPLE)]
    customers = [
        entity(f"Customer {n}", "organization", tier=tiers[n % 3], seats=n % 997 + 1, vip=n % 5 < 2)
        for n in range(CUSTOMERS)
    ]
    days = [f"2026-{month:02}-{day:02}" for month in range(1, 13) for day in (1, 15)]
    row = pl.int_range(count, eager=True)
    columns = {
        "id": row.hash().cast(pl.String),
        "src": drawn([one["id"] for one in people]),
        "tgt": drawn([one["id"] for one in customers]),
        "approved_by": drawn([one["name"] for one in people]),
        "relation_type": drawn(LABELS),
        "polarity": drawn(["affirmed"] * 6 + ["denied", "proposed"]),
        "text": drawn([f"We agreed the terms of the {what}, order " for what in ("renewal", "pilot", "deal", "trial")])
        + row.cast(pl.String),
        "amount": random.integers(100, 100_000, count).astype(float),
        "currency": drawn(["USD", "EUR", "GBP"]),
        "percent": random.integers(0, 401, count) / 1000,
        "confidence_score": random.integers(500, 1000, count) / 1000,
        "approved_via": drawn(["slack", "email", "meeting", "slack", None]),
        "policy_ref": drawn(["FIN-7", "SALES-2", None]),
        "decided_at": drawn(days),
        "valid_until": drawn([None] * 48 + days),
        "supporting_sentences": drawn([["So it was agreed."] * n for n in (1, 2, 3)]),
        "unreadable": drawn([["amount"]] + [[]] * 99),
    }
    frame = table("statements").clear(count).with_columns(pl.Series(name, own) for name, own in columns.items())
    return frame, people + customers


def flat(statement: dict[str, Any], src: Any, tgt: Any, approver: Any, scores: Callable[..., Any]) -> dict[str, Any]:
    """Just what the rules read, for a peer."""
    kept = ["relation_type", "polarity", "text", "amount", "currency", "percent"]
    kept += ["approved_via", "policy_ref", "valid_until"]
    until = statement["valid_until"]
    return {name: statement[name] for name in kept} | {
        "confidence": statement["confidence_score"],
        "evidence_count": len(statement["supporting_sentences"]),
        "is_active": until is None or statement["decided_at"] <= until,
        "src_type": src["type"],
        "approver_role": json.loads(approver["properties"])["role"],
        **{f"tgt_{name}": value for name, value in json.loads(tgt["properties"]).items()},
        **scores(statement["relation_type"], statement["polarity"]),
    }


def flattened(rules: str) -> str:
    return re.sub(r"sim\(relation_type, (\w+)\)", r"sim_\1", rules).replace("tgt.", "tgt_")


def engine(records: list[dict[str, Any]], repeats: int) -> tuple[Timing, list[list[bool]]]:
    from business_rule_engine import RuleParser

    parser = RuleParser()
    parser.parsestr(flattened(RULES))
    return timed(lambda: [[rule.check_condition(one) for rule in parser] for one in records], len(records), repeats)


def zen_ways(records: list[dict[str, Any]], repeats: int) -> dict[str, tuple[Timing, list[list[bool]]]]:
    """Runs in zen-engine's own Python, which needs nothing else."""
    import zen

    source = f"[{', '.join(map(flattened, CONDITIONS))}]".replace("is None", "== null")
    source = re.sub(r'("\w+") in (\w+)', r"contains(\2, \1)", source)
    names = re.compile(rf"(?<![\w\"])({'|'.join(records[0])})(?![\w\"])")
    one, many = zen.compile_expression(source), zen.compile_expression("map(rows, " + names.sub(r"#.\1", source) + ")")
    batches = [{"rows": records[start : start + 1000]} for start in range(0, len(records), 1000)]
    ways = {}
    for form, encode in {"dict": dict, "text": json.dumps, "bytes": lambda row: json.dumps(row).encode()}.items():
        for size, expression, contexts in (("one record", one, records), ("1,000 records", many, batches)):
            given = list(map(encode, contexts))
            timing, fired = timed(lambda e=expression, g=given: list(map(e.evaluate, g)), len(records), repeats)
            ways[f"{size} a call, as {form}"] = timing, fired if expression is one else list(chain(*fired))
    return ways


def zen_engine(python: str, records: list[dict[str, Any]], repeats: int) -> tuple[str, Timing, Any] | None:
    if subprocess.run([python, "-c", "import zen"], capture_output=True).returncode:
        return None
    command = [python, __file__, "--as-zen", f"--repeats={repeats}"]
    ways = json.loads(
        subprocess.run(command, input=json.dumps(records), stdout=subprocess.PIPE, text=True, check=True).stdout
    )
    best = min(ways, key=lambda way: Timing(*ways[way][0]).cpu)
    return best, Timing(*ways[best][0]), ways[best][1]


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def compare(count: int, python: str, repeats: int) -> None:
    from functools import cache

    from kg_pipeline.config.ontology import parse_ontology
    from kg_pipeline.models.embeddings import DEFAULT_CONCEPT_MODEL, load_concept_model
    from kg_pipeline.rules.gate import judge
    from kg_pipeline.rules.policy import load_policy
    from kg_pipeline.rules.similarity import match_labels
    from kg_pipeline.rules.single import Judge
    from kg_pipeline.schema.reports import Progress
    from kg_pipeline.schema.tables import table

    policy = load_policy({"benchmark.rules": RULES}, {}, parse_ontology(ONTOLOGY, "ontology.toml"))
    model = load_concept_model(DEFAULT_CONCEPT_MODEL, Progress())
    statements, parties = invented(count)
    entities, before = table("entities", parties), peak_megabytes()
    ours, tables = timed(lambda: judge(statements, entities, policy, model), count, repeats)
    peak, fired = peak_megabytes(), tables["audit"]["fired"]

    @cache
    def scores(label: str, polarity: str) -> dict[str, float]:
        return {f"sim_{n}": match_labels([label], polarity, one, model)[0].score for n, one in policy.concepts.items()}

    known = {one[key]: one for one in parties for key in ("id", "name")}
    head = statements.head(2 * max(SAMPLES.values())).with_row_index().to_dicts()
    sample = [row for row in head if not row["unreadable"]][: max(SAMPLES.values())]
    cases = [(row, known[row["src"]], known[row["tgt"]], known[row["approved_by"]]) for row in sample]
    records = [flat(*case, scores) for case in cases]
    by_rule = [fired.slice(n * count, len(head)).to_list() for n in range(len(CONDITIONS))]
    expected = [[own[row["index"]] for own in by_rule] for row in sample]

    single, few = Judge(policy, model), cases[: SAMPLES["one at a time"]]
    timing, verdicts = timed(lambda: [single.judge_one(*case) for case in few], len(few), repeats)
    others = {"the gate, one at a time": (timing, [[row["fired"] for row in rows] for _, rows in verdicts])}
    others["business-rule-engine"] = engine(records[: SAMPLES["business-rule-engine"]], repeats)
    if best := zen_engine(python, records[: SAMPLES["zen-engine"]], repeats):
        others[f"zen-engine ({best[0]})"] = best[1:]
    for name, (timing, answers) in others.items():
        if answers != expected[: timing.count]:
            sys.exit(f"{name} disagrees with the gate")

    print(f"{len(CONDITIONS)} rules, {len(parties):,} entities, {fired.len():,} audit rows, {fired.mean():.1%} fired\n")
    print("| | decisions | a wall second | a CPU second | the gate's lead, wall | CPU |\n|---|---|---|---|---|---|")
    for name, (judged, wall, cpu) in {"the gate": ours, **{name: own[0] for name, own in others.items()}}.items():
        leads = f"{count / ours.wall * wall / judged:,.1f} | {count / ours.cpu * cpu / judged:,.1f}"
        print(f"| {name} | {judged:,} | {judged / wall:,.0f} | {judged / cpu:,.0f} | {leads} |")
    print(f"\nAll agree on their samples. Peak memory: {peak:,.0f} MB, and {before:,.0f} MB before judging.")
    if not best:
        print("zen-engine was left out: install it, or name a Python that has it with --zen.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--decisions", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--zen", metavar="PYTHON", default=sys.executable)
    parser.add_argument("--as-zen", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_zen:
        json.dump(zen_ways(json.load(sys.stdin), options.repeats), sys.stdout)
    else:
        compare(options.decisions, options.zen, options.repeats)


if __name__ == "__main__":
    main()
