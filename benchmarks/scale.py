"""What each kind of run costs on a large workspace, beside the same on a tenth of it.

python benchmarks/scale.py [--size N] [--files]

Each document brings ten mentions, and search is by keywords. They are the lines of one file, or with --files a file
each. Every figure is of a whole `kg run`, start-up included.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from team import RULES, Team, limit_rule

KG = Path(sys.executable).with_name("kg")


def run(folder: Path, stages: int, command: str = "run") -> tuple[float, float]:
    """Seconds and GB. `stages` is how many must have had work to do."""
    started = time.perf_counter()
    with subprocess.Popen([KG, command, "-w", folder, "--json"], stdout=subprocess.PIPE) as process:
        report = json.load(process.stdout)
        _, status, usage = os.wait4(process.pid, 0)
    assert not status and len(report["materialized"]) == stages, report
    return time.perf_counter() - started, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def append(file: Path, text: str) -> None:
    file.parent.mkdir(exist_ok=True)
    with file.open("a", encoding="utf-8") as opened:
        opened.write(text)


def measure(folder: Path, size: int, as_files: bool) -> dict[str, tuple[float, float]]:
    team = Team(size, has_relations=False)

    def add(number: int) -> None:
        file = folder / (f"part-{number // 1000}/{number}.jsonl" if as_files else "notes.jsonl")
        append(file, json.dumps(team.document(number)) + "\n")

    team.configure(folder)
    for number in range(size):
        add(number)
    figures = {"cold": run(folder, 6), "idle": run(folder, 0)}
    append(folder / "kg.toml", "consolidation.threshold = 0.8\n")
    figures["a new threshold"] = run(folder, 4)
    append(folder / "rules/limits.rules", limit_rule(RULES).replace("0.400", "0.100"))
    figures["a new rule"] = run(folder, 3)
    add(size)
    return figures | {"one more document": run(folder, 6)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", type=int, default=100_000, help="documents and names")
    parser.add_argument("--files", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sizes = options.size // 10, options.size
        small, large = (measure(Path(scratch, str(size)), size, options.files) for size in sizes)
    print(f"| run | seconds | GB | seconds at {sizes[0]:,} | times that |\n|---|---|---|---|---|")
    for name, (seconds, memory) in large.items():
        print(f"| {name} | {seconds:.1f} | {memory:.2f} | {small[name][0]:.1f} | {seconds / small[name][0]:.1f} |")


if __name__ == "__main__":
    main()
