"""Walks in the embedded graph store and in Ladybug, and what a ranking of the whole graph costs.

python benchmarks/walks.py [--size N] [--folder DIR]

It uses the workspace of queries.py; with --folder that is kept for the next time.
"""

import argparse
import resource
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path

from queries import KG, report, sample, timed
from team import STATIC_MODEL, Team

from kg_pipeline import Workspace

WALKS = 20


def peak() -> str:
    return f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB"


def walk(folder: Path, store: str) -> None:
    names, hub = sample(notes := Workspace(folder))
    print(f"{store}: the first walk takes {timed(notes.neighbours, names[-1:])[1][0]:.1f} s.")
    for what, asked in (("neighbours", names[:WALKS]), ("the largest hub", [hub] * 5)):
        report(f"{store}: {what} at depth 2", timed(partial(notes.neighbours, depth=2), asked)[1])
    report(f"{store}: a path", timed(lambda ends: notes.path_between(*ends), pairwise(names[: WALKS + 1]))[1])
    print(f"{store}: {peak()}", flush=True)


def rank(folder: Path) -> None:
    start = time.perf_counter()
    Workspace(folder).central()
    print(f"central: {time.perf_counter() - start:.1f} s, {peak()}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", type=int, default=100_000, help="entities; ten times as many relations")
    parser.add_argument("--folder", type=Path)
    options = parser.parse_args()
    # A process for each, so that each has its own peak of memory.
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh,
    ):
        Team(options.size).write(folder := options.folder or Path(scratch), STATIC_MODEL)
        settings = (folder / "kg.toml").read_text(encoding="utf-8")
        subprocess.run([KG, "run", folder], check=True, stdout=subprocess.DEVNULL)
        for store in ("ladybug", "embedded"):
            (folder / "kg.toml").write_text(f'{settings}stores.graph = "{store}"\n', encoding="utf-8")
            start = time.perf_counter()
            subprocess.run([KG, "run", folder], check=True, stdout=subprocess.DEVNULL)
            print(f"{store}: the run that changes to it takes {time.perf_counter() - start:.1f} s.", flush=True)
            fresh.submit(walk, folder, store).result()
        fresh.submit(rank, folder).result()


if __name__ == "__main__":
    main()
