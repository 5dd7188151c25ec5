"""How long `kg run` takes with nothing to do, beside a first run and beside merely importing Dagster.

python benchmarks/idle.py [--documents N]
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

NOTE = """---
date: 2026-05-12
---
# Week {n}

Isbet Marlune approved a {percent}% discount for Quorvane. Tavi will send quote {n} by Friday.

"""
FILLER = "The rest of the meeting went over the plan again, and nobody had anything to add. " * 8


def seconds(*command: str | Path) -> float:
    started = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--documents", type=int, default=1000)
    count = parser.parse_args().documents
    kg = Path(sys.executable).with_name("kg")
    with tempfile.TemporaryDirectory() as folder:
        for n in range(count):
            Path(folder, f"{n}.md").write_text(NOTE.format(n=n, percent=n % 40) + FILLER)
        first = seconds(kg, "run", folder)
        idle = statistics.median(seconds(kg, "run", folder) for _ in range(7))
        Path(folder, "kg.toml").write_text("[consolidation]\nthreshold = 0.9\n")
        threshold = seconds(kg, "run", folder)
    dagster = statistics.median(seconds(sys.executable, "-c", "import dagster") for _ in range(3))
    print(f"{count:,} notes, default settings\n\n| | seconds | times an idle run |\n|---|---|---|")
    rows = {"first run": first, "new threshold": threshold, "`import dagster` alone": dagster, "idle run": idle}
    for name, taken in rows.items():
        print(f"| {name} | {taken:.2f} | {taken / idle:.1f} |")


if __name__ == "__main__":
    main()
