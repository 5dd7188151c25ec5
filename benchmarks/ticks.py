"""What the sensor's look at an unchanged workspace costs, beside asking whether its sources are stale.

python benchmarks/ticks.py [--files N]...
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from kg_pipeline import Progress
from kg_pipeline.engine.hashes import COARSEST_CLOCK_NS
from kg_pipeline.engine.plan import STAGES, take_step
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.ticks import Cursor, Earlier, request_for


def measure(root: Path, files: int) -> str:
    (root / "kg.toml").write_text('[extraction]\nmethods = []\n[embeddings]\nsearch = "none"\n')
    for n in range(files):
        (root / f"{n}.txt").write_text(f"Note {n}.")
    time.sleep(COARSEST_CLOCK_NS / 1e9)
    first = request_for(root, [], cursor := Cursor())
    for stage in STAGES:
        take_step(Project(root, Progress()), stage)
    # The worst case: the one folder has to be listed again.
    (root / ".swap").touch()
    earlier, looks = [Earlier(first.state, first.versions, 0)], []
    while not looks or cursor.places:
        started = time.perf_counter()
        assert not request_for(root, earlier, cursor)
        looks.append(time.perf_counter() - started)
    started = time.perf_counter()
    assert not STAGES[0].is_stale(Project(root, Progress()))
    whole = time.perf_counter() - started
    return f"| {files:,} | {statistics.median(looks):.3f} | {max(looks):.3f} | {len(looks)} | {whole:.3f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--files", type=int, action="append")
    sizes = parser.parse_args().files or [100, 10_000, 100_000]
    print("| files | a look, median s | slowest | ticks to see every file | all at once, s |\n|---|---|---|---|---|")
    for files in sizes:
        with tempfile.TemporaryDirectory() as folder:
            print(measure(Path(folder), files), flush=True)


if __name__ == "__main__":
    main()
