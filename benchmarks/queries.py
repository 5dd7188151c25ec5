"""How fast a large workspace answers: search, neighbours, and commands from the shell.

python benchmarks/queries.py [--size N] [--model NAME] [--folder DIR]

It builds the workspace of team.py, which takes minutes; with --folder it is kept for the next time.
"""

import argparse
import json
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
from team import STATIC_MODEL, Team

from kg_pipeline import Progress, Workspace
from kg_pipeline.query.matching import Filters, allowed_rows, match
from kg_pipeline.query.search import best_rows, search

KG = Path(sys.executable).with_name("kg")
QUESTIONS, SHELL_RUNS = 200, 5


def timed(call: Callable[[Any], Any], inputs: Iterable[Any]) -> tuple[list[Any], list[float]]:
    answers, seconds = [], []
    for one in inputs:
        start = time.perf_counter()
        answers.append(call(one))
        seconds.append(time.perf_counter() - start)
    return answers, seconds


def report(what: str, seconds: list[float], baseline: list[float] | None = None) -> None:
    median, p95 = statistics.median(seconds), statistics.quantiles(seconds, n=20, method="inclusive")[-1]
    ratio = f"  {statistics.median(baseline) / median:5.1f} times as fast" if baseline else ""
    print(f"{what:<44}{median * 1000:8.1f} ms  p95 {p95 * 1000:8.1f} ms{ratio}", flush=True)


def agreement(found: list[list[Any]], exact: list[list[Any]]) -> float:
    return statistics.mean(len(set(ours) & set(best)) / len(best) for ours, best in zip(found, exact, strict=True))


def exact_searches(notes: Workspace, questions: list[str]) -> tuple[list[Any], list[float]]:
    def exactly(question: str) -> list[dict[str, Any]]:
        return notes._ask(lambda state: search(state, question, 10, "passages", Filters(), Progress(), exact=True))

    return timed(exactly, questions)


def by_meaning(notes: Workspace, question: str, exact: bool) -> list[int]:
    allowed = notes._ask(lambda state: allowed_rows(state, "passages", Filters()))
    found = notes._ask(lambda state: match(state, "passages", question, allowed, 10, Progress(), exact))
    return best_rows(found.meaning, 10)


def two_hops_by_scans(notes: Workspace, entity: str) -> pl.Series:
    def step(reached: pl.Series) -> pl.Series:
        touches = pl.any_horizontal(pl.col("src", "tgt").is_in(reached.implode()))
        edges = notes._ask(lambda state: state.rows("edges", touches, columns=["src", "tgt"]))
        return pl.concat([edges["src"], edges["tgt"]]).unique()

    return step(step(pl.Series([entity])))


def warm(folder: Path, size: int) -> None:
    notes, questions = Workspace(folder), list(Team(size).questions(QUESTIONS))
    names, hub = sample(notes)
    first = timed(notes.search, questions[:1])[1] + timed(notes.neighbours, names[:1])[1]
    print("The first search takes {:.1f} s, and the first walk {:.1f} s.".format(*first))
    found, searching = timed(partial(notes.search, k=10), questions)
    walking, from_hub = (timed(partial(notes.neighbours, depth=2), some)[1] for some in (names, [hub] * 5))
    for name, value in {"channel": "slack", "type": "person", "since": "2025-12", "as_of": "2024"}.items():
        report(f"search, {name} = {value}", timed(partial(notes.search, k=10, **{name: value}), questions[:40])[1])
    print(f"Peak memory, before the baselines: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB.")

    exact, unindexed = exact_searches(notes, questions)
    report("search with no vector index", unindexed)
    report("search", searching, unindexed)
    documents = ([[hit["document"] for hit in hits] for hits in answers] for answers in (found, exact))
    nearest = ([by_meaning(notes, question, is_exact) for question in questions] for is_exact in (False, True))
    print(f"Recall@10 of exact search: {agreement(*documents):.3f}, and by meaning alone {agreement(*nearest):.3f}.")
    ids = dict(notes.table("entities").select("name", "id").iter_rows())
    scanning = timed(partial(two_hops_by_scans, notes), map(ids.get, names[:20]))[1]
    report("two hops by scanning the Parquet file", scanning)
    report("two-hop neighbours", walking, scanning)
    report("two-hop neighbours of the largest hub", from_hub)


def sample(notes: Workspace) -> tuple[list[str], str]:
    """Names at random, and that of the entity which is mentioned most."""
    entities = notes.table("entities").unique("name", keep="none").sort("mentions", "id")
    return random.Random(0).sample(entities["name"].to_list(), QUESTIONS), entities["name"][-1]


def shell(folder: Path) -> None:
    def run(command: list[Any]) -> bytes:
        return subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout

    (name, *_), hub = sample(Workspace(folder))
    flagged = json.loads(run([KG, "decisions", "--outcome", "flag", "--json"]))[0]["id"]
    fact = json.loads(run([KG, "show", name, "--json"]))["relations"][0]["id"]
    report("python -c 'import polars'", timed(run, [[sys.executable, "-c", "import polars"]] * SHELL_RUNS)[1])
    commands = {
        "show NAME": ["show", name],
        "show HUB": ["show", hub],
        "why NAME": ["why", name],
        "why HUB": ["why", hub],
        "why FACT": ["why", fact],
        "why DECISION": ["why", flagged],
        "decisions --outcome flag": ["decisions", "--outcome", "flag"],
        "decisions": ["decisions"],
        "decisions --json": ["decisions", "--json"],
    }
    for label, command in commands.items():
        report(f"kg {label}", timed(run, [[KG, *command]] * SHELL_RUNS)[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", type=int, default=100_000, help="passages and names; ten times as many relations")
    parser.add_argument("--model", default=STATIC_MODEL, help="the search model; an ONNX one takes an hour")
    parser.add_argument("--folder", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch)
        Team(options.size).write(folder, options.model)
        # In a process of its own, so that its memory is not counted.
        built = subprocess.run([KG, "run", folder, "--json"], check=True, stdout=subprocess.PIPE)
        totals = json.loads(built.stdout)["totals"]
        print(", ".join(f"{totals[name]:,} {name}" for name in ("passages", "entities", "relations", "decisions")))
        warm(folder, options.size)
        shell(folder)


if __name__ == "__main__":
    main()
