"""How many words a CPU second a whole first run gets through, and each of its extractors and its embedder.

python benchmarks/words.py [FOLDER] [--words N] [--against CHECKOUT] [--rounds N] [--parts]

Reads FOLDER, or else generates fictional notes. A first run is `kg run` in a new process, with default settings and
the models already downloaded. A part's figure is of a whole stage, with the loading of its model.
"""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from kg_pipeline import Progress, Workspace
from kg_pipeline.engine.plan import DERIVING, EXTRACTED_EVENTS, SOURCE_DOCUMENTS, VECTOR_PROJECTION
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stage import Stage

BASELINE = "dslim/bert-base-NER"
PEOPLE = ["Isbet Marlune", "Zoë Ardévane", "Tomas Verrick", "Nadia O'Tarn", "Pierre-Antoine Sool"]
COMPANIES = ["Quorvane", "Halbrook Systems", "Tessaly Freight"]
SENTENCES = [
    "{person} approved the renewal with {company} after a short discussion of the terms.",
    "The team agreed to move the launch by two weeks so that the last tests can finish.",
    "{person} will send the revised plan to {company} before the end of the month.",
    "Nobody objected, although several people asked how the extra work would be paid for.",
    "Support requests fell again this quarter, and most of the rest concern the old billing page.",
]


def fictional_chunks() -> Iterator[str]:
    pick = random.Random(0)
    while True:
        sentences = pick.choices(SENTENCES, k=pick.choice([1, 2, 4, 8, 16]))
        yield " ".join(text.format(person=pick.choice(PEOPLE), company=pick.choice(COMPANIES)) for text in sentences)


def first_words(chunks: Iterator[str], words: int) -> list[str]:
    taken = []
    while words > 0 and (chunk := next(chunks, None)) is not None:
        taken.append(chunk)
        words -= len(chunk.split())
    return taken


def timed(folder: Path, stage: Stage) -> tuple[float, float]:
    project, started, cpu = Project(folder, Progress()), time.perf_counter(), time.process_time()
    assert not stage.refresh(project).notices.get("failed")
    return time.perf_counter() - started, time.process_time() - cpu


def measure(folder: Path) -> dict[str, tuple[float, float]]:
    (folder / "kg.toml").write_text('extraction.methods = ["patterns"]')
    figures = {"reading": timed(folder, SOURCE_DOCUMENTS), "patterns": timed(folder, EXTRACTED_EVENTS)}
    # Each run extracts only what the one before has not.
    for name, settings in (
        (f"names by {BASELINE}", f'extraction = {{ talk = false, ner_model = "{BASELINE}" }}'),
        ("names", "extraction.talk = false"),
        ("talk", ""),
    ):
        (folder / "kg.toml").write_text(settings)
        figures[name] = timed(folder, EXTRACTED_EVENTS)
    for stage in DERIVING[:-1]:
        timed(folder, stage)
    return figures | {"embedding": timed(folder, VECTOR_PROJECTION)}


def generate(folder: Path, words: int) -> Path:
    folder.mkdir()
    for number, text in enumerate(first_words(fictional_chunks(), words)):
        # Numbered, since equal chunks would be read once.
        (folder / f"{number}.md").write_text(f"In week {number}, this was said. {text}", encoding="utf-8")
    return folder


def first_run(source: Path, folder: Path, code: Path) -> float:
    """CPU seconds, on a fresh copy of `source` in `folder`."""
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns(".kg", "kg.toml"))
    command, before = [sys.executable, "-c", "from kg_pipeline.cli import script; script()", "run", "."], os.times()
    subprocess.run(command, cwd=folder, env=os.environ | {"PYTHONPATH": str(code)}, check=True, stdout=subprocess.PIPE)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def compare(source: Path, small: Path, folder: Path, checkouts: list[Path], rounds: int) -> int:
    """In turns, since a machine's speed drifts. Returns the number of words."""
    # The first of all may download the models, or compile bytecode.
    starts = {code: min(first_run(small, folder, code) for _ in range(2)) for code in checkouts}
    times = [{code: first_run(source, folder, code) for code in checkouts} for _ in range(rounds)]
    words = sum(len(text.split()) for text in Workspace(folder).table("documents")["text"])
    print(f"| a first run on {words:,} words | CPU seconds | on 100 words | words a CPU second |\n|---|---|---|---|")
    for code in checkouts:
        each = [one[code] for one in times]
        listed = ", ".join(f"{seconds:.1f}" for seconds in each)
        print(f"| {code.name} | {listed} | {starts[code]:.1f} | {words / median(each):,.0f} |")
    return words


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--words", type=int, default=50_000, help="to generate")
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="another version of kg, to run in turns")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--parts", action="store_true", help=f"time each stage too, and {BASELINE}")
    options = parser.parse_args()
    checkouts = [path.resolve() for path in (options.against, Path(__file__).parents[1]) if path]
    with tempfile.TemporaryDirectory() as scratch:
        small, folder = generate(Path(scratch, "small"), 100), Path(scratch, "run")
        source = options.folder or generate(Path(scratch, "notes"), options.words)
        words = compare(source, small, folder, checkouts, options.rounds)
        if not options.parts:
            return
        measure(small)
        shutil.rmtree(folder / ".kg")
        figures = measure(folder)
    print(f"\n| {words:,} words | a second | a CPU second | times as long as reading |\n|---|---|---|---|")
    for name, (wall, cpu) in figures.items():
        print(f"| {name} | {words / wall:,.0f} | {words / cpu:,.0f} | {wall / figures['reading'][0]:,.0f} |")


if __name__ == "__main__":
    main()
