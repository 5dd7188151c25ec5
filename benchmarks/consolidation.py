"""How fast names are consolidated: beside redstring and Splink, at scale, and where half of them share a surname.

python benchmarks/consolidation.py [--redstring PYTHON] [--splink PYTHON] [--names N] [--sizes N ...]

Each peer runs in an environment of its own:

  python3.13 -m venv /tmp/redstring
  /tmp/redstring/bin/pip install "redstring==0.13.*"
  python -m venv /tmp/splink
  /tmp/splink/bin/pip install "splink==5.*"
  python benchmarks/consolidation.py --redstring /tmp/redstring/bin/python --splink /tmp/splink/bin/python
"""

# The peers' interpreters run this file too, so each side's packages are imported where they are used.
import argparse
import asyncio
import json
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple
from uuid import UUID

from llm import expect, interpreter, positive

MENTIONS_A_DOCUMENT = 10
TIMED_ONCE_FROM = 100_000
SHARED_SURNAME = "Marlune"
ONSETS = "b br c ch cl d dr f fl g gr h j k kr l m n p pr qu r s sh st t th tr v w y z"
LINKS = "b d ff g k l ld ll m mb n nd nt p r rd rk rn rv s sk ss st t th v x z"
ENDINGS = "a ac ald an ane ard as ath ek el en er et ett i ia ic ick in is o ock on or ost ow um une us y"
TRADES = "Systems Freight Labs Foods Energy Capital Health Media Robotics Textiles Software Insurance"
PLACES = ["{}", "{}", "{}", "Port {}", "Lake {}", "{} Valley", "{} Bay", "Mount {}"]
SENTENCES = {
    "person": ["{} approved the renewal.", "We asked {} to send the plan.", "The review was led by {} this week."],
    "organization": ["{} signed the contract.", "The invoice from {} is overdue.", "We sent {} a new quote."],
    "location": ["The team met in {} on Monday.", "Deliveries to {} were late.", "Our office in {} opens soon."],
}
SETTINGS = 'extraction.methods = []\nembeddings.search = "none"\n'
METHOD = f"""Names are distinct, and each is mentioned once, {MENTIONS_A_DOCUMENT} to a document. kg's time is that of \
the whole stage, from reading the log to writing the tables, with nothing derived beforehand; \
"in memory" leaves out the reading and the writing, as redstring's time does. Each run has a new \
process, which first loads imports and models on a tiny workspace. Times are wall seconds: the median of 3 runs \
below {TIMED_ONCE_FROM:,} names, else one run. "New threshold" is one more run, which keeps what was derived."""
REDSTRING_METHOD = """redstring's time is that of one `Consolidator(store).resolve_many(entities)` on an \
`InMemoryGraphStore` that is already filled, with no LLM and no vectors. By default it compares all names of a type. \
The tuned row blocks on prefix and Soundex alone, and sets `use_graph_signal=False`."""
SPLINK_METHOD = """Splink's time is that of one run on DuckDB, after the same warm-up: reading the names, training \
without labels, scoring, and clustering once, with nothing written. Its threshold is whichever of several gives the \
best F1 on these very names, which favours it. kg's is the default."""


class Name(NamedTuple):
    text: str
    type: str
    gold: int


class Inventor:
    """Fictional names, each with the other ways in which it might be written."""

    def __init__(self, seed: int) -> None:
        self.pick = random.Random(seed)
        self.given_names = [self.word() for _ in range(3000)]
        self.surnames = [self.word() for _ in range(60_000)]

    def word(self) -> str:
        parts = [ONSETS, "a e i o u a e o ai ou", LINKS, *["a e i o", "l m n r v"] * (self.pick.random() < 0.25)]
        return "".join(self.pick.choice(part.split()) for part in [*parts, ENDINGS]).capitalize()

    def common(self, words: list[str]) -> str:
        """Skewed as real names are: the commonest of 60,000 surnames is on about 1% of people."""
        return words[int(len(words) * self.pick.random() ** 2.4)]

    def typo(self, word: str) -> str:
        at = self.pick.randrange(1, len(word) - 1)
        slips = [word[at + 1], word[at] * 2 + word[at + 1], word[at + 1] + word[at]]
        return word[:at] + self.pick.choice(slips) + word[at + 2 :]

    def person(self, surname: str | None = None) -> tuple[str, list[str]]:
        # The common given names are too few to tell tens of thousands of namesakes apart.
        given = self.word() if surname else self.common(self.given_names)
        family = surname or self.common(self.surnames)
        slip = f"{self.typo(given)} {family}" if surname else f"{given} {self.typo(family)}"
        return "person", [f"{given} {family}", f"{given[0]}. {family}", f"{family}, {given}", slip]

    def organization(self) -> tuple[str, list[str]]:
        word, trade = self.word(), self.pick.choice(["", "", "", "", *TRADES.split()])
        name = f"{word} {trade}".strip()
        suffixed = [f"{name} {suffix}" for suffix in self.pick.choice([("Inc.", "Inc"), ("Ltd", "Limited"), ("GmbH",)])]
        return "organization", [name, *suffixed, f"{self.typo(word)} {trade}".strip()]

    def location(self) -> tuple[str, list[str]]:
        word, form = self.word(), self.pick.choice(PLACES)
        return "location", [form.format(word), form.format(self.typo(word))]


def invent(count: int, crowded: bool = False, seed: int = 0) -> list[Name]:
    """Three entities in ten have one or two variants; half of those stay next to their full name."""
    inventor = Inventor(seed)
    pick, kinds = inventor.pick, [inventor.person, inventor.organization, inventor.location]
    runs: list[list[Name]] = []
    taken: set[str] = set()
    sharing = 0
    while len(taken) < count:
        shares = crowded and 2 * sharing < len(taken)
        kind, (full, *variants) = inventor.person(SHARED_SURNAME) if shares else pick.choices(kinds, [5, 3, 2])[0]()
        if full in taken:
            continue
        gold, home = len(taken), []
        runs.append(home)
        variants.append(pick.choice([full.lower(), full.upper()]))
        for text in [full, *pick.sample(variants, pick.choices([0, 1, 2], [7, 2, 1])[0])]:
            if text not in taken and len(taken) < count:
                taken.add(text)
                sharing += shares
                if text == full or pick.random() < 0.5:
                    home.append(Name(text, kind, gold))
                else:
                    runs.append([Name(text, kind, gold)])
    pick.shuffle(runs)
    return [name for run in runs for name in run]


def write_workspace(folder: Path, names: list[Name]) -> None:
    pick, lines = random.Random(0), []
    for first in range(0, len(names), MENTIONS_A_DOCUMENT):
        text, mentions = "", []
        for name in names[first : first + MENTIONS_A_DOCUMENT]:
            sentence = pick.choice(SENTENCES[name.type])
            start = len(text) + sentence.index("{}")
            mentions.append({"start": start, "end": start + len(name.text), "type": name.type})
            text += sentence.format(name.text) + " "
        lines.append(json.dumps({"id": f"note-{first:07}", "text": text.strip(), "mentions": mentions}) + "\n")
    folder.mkdir()
    (folder / "documents.jsonl").write_text("".join(lines))
    (folder / "kg.toml").write_text(SETTINGS)


def peak_gb() -> float:
    # On Linux, getrusage would count the parent's peak too.
    if (status := Path("/proc/self/status")).exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def ingest(folder: Path) -> dict:
    from kg_pipeline.engine.plan import EXTRACTED_EVENTS, SOURCE_DOCUMENTS
    from kg_pipeline.engine.project import Project
    from kg_pipeline.schema.reports import Progress

    project = Project(folder, Progress())
    SOURCE_DOCUMENTS.refresh(project)
    EXTRACTED_EVENTS.refresh(project)
    return {"threshold": project.settings.consolidation.threshold}


def consolidate(folder: Path) -> dict:
    from kg_pipeline.engine.plan import CONSOLIDATED_ENTITIES
    from kg_pipeline.engine.project import Project
    from kg_pipeline.schema.reports import Progress

    warm_up = Project(folder.with_name("warm-up"), Progress())
    shutil.rmtree(warm_up.paths.derived, ignore_errors=True)
    CONSOLIDATED_ENTITIES.refresh(warm_up)
    project = Project(folder, Progress())
    cpu, started = time.process_time(), time.perf_counter()
    receipt = CONSOLIDATED_ENTITIES.refresh(project)
    run = {"wall": time.perf_counter() - started, "cpu": time.process_time() - cpu, "peak": peak_gb()}
    run["read"] = receipt.details["read"]
    return run | {"entities": dict(project.derived.read(receipt, "mentions").select("text", "entity").iter_rows())}


def in_memory(folder: Path) -> dict:
    from kg_pipeline.engine.project import Project
    from kg_pipeline.engine.stages.consolidated_entities import consolidated_now
    from kg_pipeline.schema.reports import Progress

    for project in (Project(folder.with_name("warm-up"), Progress()), Project(folder, Progress())):
        shutil.rmtree(project.paths.derived, ignore_errors=True)
        cpu, started = time.process_time(), time.perf_counter()
        tables = consolidated_now(project, "mentions")
        run = {"wall": time.perf_counter() - started, "cpu": time.process_time() - cpu}
    return run | {"entities": dict(tables["mentions"].select("text", "entity").iter_rows())}


async def resolve(folder: Path, tuned: bool) -> dict:
    from redstring import Consolidator, Entity, ExtractionMethod, InMemoryGraphStore, Provenance
    from redstring.domain.blocking import DEFAULT_STRATEGIES, BlockingKeyStrategy, blocking_keys_for
    from redstring.domain.normalization import normalize_name
    from redstring.extraction.mapping import entity_id_for

    strategies = (BlockingKeyStrategy.PREFIX, BlockingKeyStrategy.SOUNDEX) if tuned else DEFAULT_STRATEGIES
    origin = {"observed_at": datetime.now(UTC), "extraction_method": ExtractionMethod.MANUAL, "confidence": 1.0}
    tenant, ids, entities = UUID(int=1), {}, {}
    # Ids and blocking keys are those that redstring's own extraction would give.
    for document in map(json.loads, (folder / "documents.jsonl").read_text().splitlines()):
        for mention in document["mentions"]:
            name = document["text"][mention["start"] : mention["end"]]
            fields = {"tenant_id": tenant, "name": name, "entity_type": mention["type"]}
            ids[name] = entity_id_for(source_id=document["id"], **fields)
            provenance = Provenance(source_id=document["id"], **origin)
            entity = Entity(id=ids[name], normalized_name=normalize_name(name), provenance=provenance, **fields)
            entities[entity.id] = entity.model_copy(update={"blocking_keys": blocking_keys_for(entity, strategies)})
    store, subjects = InMemoryGraphStore(), list(entities.values())
    await store.upsert_entities(subjects)
    consolidator = Consolidator(store, use_graph_signal=not tuned)
    cpu, started = time.process_time(), time.perf_counter()
    await consolidator.resolve_many(subjects)
    run = {"wall": time.perf_counter() - started, "cpu": time.process_time() - cpu, "version": version("redstring")}
    canonical = await store.resolve_entity_ids(list(entities), tenant)
    return run | {"entities": {name: str(canonical[entity]) for name, entity in ids.items()}}


def splink(folder: Path) -> dict:
    from splink_peer import merge

    merge(folder.with_name("warm-up"))
    return merge(folder)


STEPS: dict[str, Callable[[Path], dict]] = {
    "ingest": ingest,
    "consolidate": consolidate,
    "in-memory": in_memory,
    "redstring-default": lambda folder: asyncio.run(resolve(folder, tuned=False)),
    "redstring-tuned": lambda folder: asyncio.run(resolve(folder, tuned=True)),
    "splink": splink,
}


def in_new_process(step: str, folder: Path, python: str | Path = sys.executable) -> dict:
    done = subprocess.run([python, __file__, "--step", step, folder], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"The step {step} exited with {done.returncode}:\n{done.stderr[-4000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def run_kg(folder: Path, names: list[Name]) -> dict:
    print(f"kg on {len(names):,} names ({folder.name})", file=sys.stderr)
    write_workspace(folder, names)
    threshold = in_new_process("ingest", folder)["threshold"]
    runs = []
    for _ in range(3 if len(names) < TIMED_ONCE_FROM else 1):
        shutil.rmtree(folder / ".kg/derived", ignore_errors=True)
        runs.append(in_new_process("consolidate", folder))
        # A run that reused an earlier one's work would read fewer.
        expect("documents that kg read", runs[-1]["read"], len(names[::MENTIONS_A_DOCUMENT]))
    (folder / "kg.toml").write_text(f"{SETTINGS}consolidation.threshold = {(threshold + 1) / 2}\n")
    times = {clock: statistics.median(run[clock] for run in runs) for clock in ("wall", "cpu")}
    again = in_new_process("consolidate", folder)["wall"]
    return times | {"peak": max(run["peak"] for run in runs), "again": again, "entities": runs[0]["entities"]}


def quality(names: list[Name], entities: dict[str, str] | None = None) -> dict[str, float]:
    """B-cubed of these entities, or else of lower-casing."""
    import polars as pl
    from score import b_cubed

    entities = {name.text: name.text.lower() for name in names} if entities is None else entities
    expect("names that were given an entity", sum(name.text in entities for name in names), len(names))
    return b_cubed(pl.DataFrame([{"entity": entities[name.text], "gold": name.gold} for name in names])).figures()


def beside_redstring(scratch: Path, count: int, python: Path | None) -> None:
    names, folder = invent(count), scratch / "compared"
    stage = run_kg(folder, names)
    _, ours, _ = sorted((in_new_process("in-memory", folder) for _ in range(3)), key=lambda run: run["wall"])
    runs = {"kg, storing nothing": ours, "kg, from the log to stored tables": stage}
    for setup in ("tuned", "default") if python else ():
        print(f"redstring on {count:,} names ({setup})", file=sys.stderr)
        run = in_new_process(f"redstring-{setup}", folder, python)
        runs[f"redstring {run['version']}, {setup}"] = run
    print(f"{count:,} names of {len({name.gold for name in names}):,} entities\n")
    print("| | wall s | CPU s | times the first | B-cubed precision | recall | F1 |\n" + "|---" * 7 + "|")
    scores = "{precision:.3f} | {recall:.3f} | {f1:.3f} |"
    for method, run in runs.items():
        times = f"{run['wall']:.3f} | {run['cpu']:.3f} | {run['wall'] / ours['wall']:,.1f}"
        print(f"| {method} | {times} |", scores.format(**quality(names, run["entities"])))
    print("| lower-casing | | | |", scores.format(**quality(names)))
    print(f"\nkg with a new threshold: {stage['again']:.3f} s\n", flush=True)


def beside_splink(folder: Path, names: list[Name], ours: dict, python: Path) -> None:
    print(f"Splink on {len(names):,} names", file=sys.stderr)
    peer = in_new_process("splink", folder, python)
    scored = [run | quality(names, run["entities"]) for run in peer["runs"]]
    best = max(scored, key=lambda run: run["f1"])
    runs = {"kg": ours | quality(names, ours["entities"]), f"Splink {peer['version']}, at {best['threshold']}": best}
    print(f"\n| {len(names):,} mixed names | CPU s | times kg | B-cubed precision | recall | F1 |\n" + "|---" * 6 + "|")
    for method, run in runs.items():
        scores = "{precision:.3f} | {recall:.3f} | {f1:.3f} |".format(**run)
        print(f"| {method} | {run['cpu']:.2f} | {run['cpu'] / ours['cpu']:.2f} | {scores}")
    print("\nSplink's F1 by threshold:", ", ".join("{f1:.3f} at {threshold}".format(**run) for run in scored))


def at_scale(scratch: Path, sizes: list[int], splink_python: Path | None) -> None:
    columns = f"names | wall s | CPU s | times {sizes[0]:,} names | peak GB | new threshold, s | F1 | lower-casing's F1"
    print(f"| | {columns} |\n" + "|---" * 9 + "|", flush=True)
    for label, crowded in {"mixed": False, "half share a surname": True}.items():
        smallest = None
        for size in sizes:
            names = invent(size, crowded)
            run = run_kg(folder := scratch / f"{label}, {size}", names)
            if not crowded:
                largest = folder, names, run
            smallest = smallest or run["wall"]
            costs = f"{run['wall']:.2f} | {run['cpu']:.2f} | {run['wall'] / smallest:.1f} | {run['peak']:.2f}"
            scores = f"{quality(names, run['entities'])['f1']:.3f} | {quality(names)['f1']:.3f}"
            print(f"| {label} | {size:,} | {costs} | {run['again']:.2f} | {scores} |", flush=True)
    if splink_python:
        beside_splink(*largest, splink_python)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--redstring", type=interpreter, metavar="PYTHON", help="an interpreter that has redstring")
    parser.add_argument("--splink", type=interpreter, metavar="PYTHON", help="one with Splink, for the largest size")
    parser.add_argument("--names", type=positive, default=1000, metavar="N", help="beside redstring (default 1000)")
    parser.add_argument("--sizes", type=positive, nargs="*", metavar="N", help="at scale (default 10000 100000)")
    parser.add_argument("--step", nargs=2, help=argparse.SUPPRESS)
    parser.set_defaults(sizes=[10_000, 100_000])
    options = parser.parse_args()
    if options.step:
        print(json.dumps(STEPS[options.step[0]](Path(options.step[1]))))
        return
    with tempfile.TemporaryDirectory() as scratch:
        warm_up = Path(scratch, "warm-up")
        write_workspace(warm_up, invent(100, seed=1))
        # Unmeasured, so that no row's memory includes fetching or building a model.
        in_new_process("ingest", warm_up)
        in_new_process("consolidate", warm_up)
        beside_redstring(Path(scratch), options.names, options.redstring)
        if options.sizes:
            at_scale(Path(scratch), sorted(set(options.sizes)), options.splink)
    peer = REDSTRING_METHOD if options.redstring else "redstring was skipped: --help says how to include it."
    other = SPLINK_METHOD if options.splink and options.sizes else "Splink was skipped: it needs --splink and a size."
    print(f"\n{METHOD}\n\n{peer}\n\n{other}")


if __name__ == "__main__":
    main()
