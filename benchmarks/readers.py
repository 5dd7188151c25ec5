"""What a reader's view costs, beside the workspace's own run and the owner's questions.

python benchmarks/readers.py [--size N] [--files]

A tenth of the documents are for one group and a tenth for another. They are the lines of three files, or with --files a
file each.
"""

import argparse
import json
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

from team import STATIC_MODEL, Team

from kg_pipeline import Workspace
from kg_pipeline.models.embedders import StaticEmbedder
from kg_pipeline.store.log import Log
from kg_pipeline.store.paths import Paths

FOLDERS = ["hr", "board", *["open"] * 8]


def seconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def compare(title: str, owner: Workspace, reader: Workspace, questions: list[str]) -> None:
    times: dict[Workspace, list[float]] = {owner: [], reader: []}
    for n, question in enumerate(questions):
        # They take turns to go first, since the second finds the caches warm.
        for asker in (owner, reader)[:: 1 if n % 2 else -1]:
            times[asker].append(seconds(asker.search, question))
    own, other = (1000 * statistics.median(some) for some in times.values())
    print(f"{title}: a search takes {other:.0f} ms, {other / own:.2f} times the owner's")


def measure(folder: Path, size: int, as_files: bool) -> None:
    team = Team(size)
    team.configure(folder, STATIC_MODEL)
    for number in range(size):
        (file := folder / FOLDERS[number // 10 % 10] / f"{number * as_files}.jsonl").parent.mkdir(exist_ok=True)
        with file.open("a", encoding="utf-8") as opened:
            opened.write(json.dumps(team.document(number)) + "\n")
    owner, questions = Workspace(folder), list(team.questions(100))
    first = seconds(owner.run)
    print(f"the first run: {first:.1f} s")
    compare("with no readers", owner, owner.reading_as(), questions)

    with (folder / "kg.toml").open("a", encoding="utf-8") as settings:
        settings.writelines(f'[[access]]\npaths = ["{name}/"]\nreaders = ["{name}"]\n' for name in FOLDERS[:2])
    print(f"the run that takes up [[access]]: {seconds(owner.run) / first:.2f} of the first")
    log = Log(Paths(folder))
    for groups in ([], ["hr"]):
        reader, length = owner.reading_as(*groups), log.length()
        with patch.object(StaticEmbedder, "embed", autospec=True, side_effect=StaticEmbedder.embed) as embed:
            took = seconds(reader.overview)
        spent = f"{log.length() - length} commits to the log, {embed.call_count} calls of the embedder"
        print(f"the view of {groups}: {reader.documents(limit=0).total:,} documents in {took:.1f} s", end=", ")
        print(f"{took / first:.2f} of the first run; {spent}")
    compare("in a view", owner, reader, questions)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", type=int, default=10_000)
    parser.add_argument("--files", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch), options.size, options.files)


if __name__ == "__main__":
    main()
