"""How many words a second each default extractor and the default embedder get through, beside reading them and BERT.

python benchmarks/words.py [FOLDER] [--words N]

Reads FOLDER, or else generates fictional notes. Each figure is of a whole stage, with the loading of its model.
"""

import argparse
import random
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--words", type=int, default=50_000, help="to generate")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(generate(Path(scratch, "warm-up"), 100))
        folder = Path(scratch, "notes")
        if options.folder:
            shutil.copytree(options.folder, folder, ignore=shutil.ignore_patterns(".kg"))
        figures = measure(folder if options.folder else generate(folder, options.words))
        words = sum(len(text.split()) for text in Workspace(folder).table("documents")["text"])
    print(f"| {words:,} words | a second | a CPU second | times as long as reading |\n|---|---|---|---|")
    for name, (wall, cpu) in figures.items():
        print(f"| {name} | {words / wall:,.0f} | {words / cpu:,.0f} | {wall / figures['reading'][0]:,.0f} |")


if __name__ == "__main__":
    main()
