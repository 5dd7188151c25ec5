"""What the sensor's look at an unchanged workspace costs, beside a bare `stat` of each of its files.

python benchmarks/ticks.py [--files N]...
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from kg_pipeline import Progress
from kg_pipeline.engine.plan import STAGES, take_step
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.ticks import Earlier, request_for
from kg_pipeline.store.files import COARSEST_CLOCK_NS


def measure(root: Path, files: int) -> str:
    (root / "kg.toml").write_text('[extraction]\nmethods = []\n[embeddings]\nsearch = "none"\n')
    for n in range(files):
        (root / f"{n}.txt").write_text(f"Note {n}.")
    time.sleep(COARSEST_CLOCK_NS / 1e9)
    first = request_for(root, [])
    for stage in STAGES:
        take_step(Project(root, Progress()), stage)
    earlier, looks, listings = [Earlier(first.state, first.versions, 0)], [], []
    for _ in range(5):
        started = time.perf_counter()
        assert not request_for(root, earlier)
        looks.append(time.perf_counter() - started)
        started = time.perf_counter()
        assert all(file.stat() for file in root.iterdir())
        listings.append(time.perf_counter() - started)
    look, listing = statistics.median(looks), statistics.median(listings)
    return f"| {files:,} | {look:.3f} | {listing:.3f} | {look / listing:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--files", type=int, action="append")
    sizes = parser.parse_args().files or [100, 10_000, 100_000]
    print("| files | a look, s | stat alone, s | ratio |\n|---|---|---|---|")
    for files in sizes:
        with tempfile.TemporaryDirectory() as folder:
            print(measure(Path(folder), files), flush=True)


if __name__ == "__main__":
    main()
