"""How many words a second each default extractor and the default embedder get through, beside merely reading them.

python benchmarks/words.py [FOLDER] [--words N]

Reads FOLDER, or else generates fictional notes. Each figure is of a whole stage, with the loading of its model.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

from ner import fictional_chunks, first_words

from kg_pipeline import Progress, Workspace
from kg_pipeline.engine.plan import DERIVING, EXTRACTED_EVENTS, SOURCE_DOCUMENTS, VECTOR_PROJECTION
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stage import Stage


def timed(folder: Path, stage: Stage) -> tuple[float, float]:
    project, started, cpu = Project(folder, Progress()), time.perf_counter(), time.process_time()
    assert not stage.refresh(project).notices.get("failed")
    return time.perf_counter() - started, time.process_time() - cpu


def measure(folder: Path) -> dict[str, tuple[float, float]]:
    (folder / "kg.toml").write_text('extraction.methods = ["patterns"]')
    figures = {"reading": timed(folder, SOURCE_DOCUMENTS), "patterns": timed(folder, EXTRACTED_EVENTS)}
    (folder / "kg.toml").unlink()
    figures["names"] = timed(folder, EXTRACTED_EVENTS)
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
