"""How CPU time and memory grow with each shape of input, and what a refusal costs under a cap on both.

python benchmarks/growth.py [SHAPE]... [--size N]

Each figure is from a fresh process that runs every stage up to publishing, with the patterns and no model. A small
run of the same shape comes first, so that imports are left out. It fails if a cost grows much faster than its input,
or if an input past a limit is not refused within the caps.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from shapes import GROWING, REFUSED, Files

SETTINGS = '[extraction]\nmethods = ["patterns"]\n[embeddings]\nsearch = "none"\n'
WORST_RATIO = 15
"""For ten times the input. A quadratic cost gives up to 100."""
CAPS = 20, 2000
"""CPU seconds and MB for a process that must refuse its input."""


def write(folder: Path, files: Files) -> Path:
    for name, content in ({"kg.toml": SETTINGS} | files).items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            if isinstance(content, int):
                file.truncate(content)
            else:
                file.write(content.encode() if isinstance(content, str) else content)
    return folder


def run(folder: Path) -> dict[str, Any]:
    from kg_pipeline import KgError, Progress
    from kg_pipeline.engine.plan import STAGES
    from kg_pipeline.engine.project import Project

    started = cpu_seconds()
    try:
        project = Project(folder, Progress())
        failed = [": ".join(one) for stage in STAGES for one in stage.refresh(project).notices.get("failed", [])]
    except KgError as error:
        failed = [str(error)]
    return {"seconds": cpu_seconds() - started, "peak": peak_mb(), "failed": failed}


def cpu_seconds() -> float:
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def peak_mb() -> float:
    # Linux hands the parent's ru_maxrss down to its child.
    if (status := Path("/proc/self/status")).exists():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1000
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 10**6


def in_process_of_its_own(*inputs: Files, caps: tuple[int, int]) -> dict[str, Any] | None:
    """The last input's figures. None if it crashed, or ran into a cap."""
    with tempfile.TemporaryDirectory() as scratch:
        folders = [write(Path(scratch, str(n)), files) for n, files in enumerate(inputs)]
        command = [sys.executable, __file__, "--caps", *map(str, caps), "--measure", *folders]
        done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    return None if done.returncode else json.loads(done.stdout)


def measure(folders: list[Path], seconds: int, megabytes: int) -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # Not RLIMIT_AS: allocators reserve gigabytes of addresses that they never use.
    resource.setrlimit(resource.RLIMIT_DATA, (megabytes * 10**6, megabytes * 10**6))
    print(json.dumps([run(folder) for folder in folders][-1]))


def growth(shape: str, size: int) -> bool:
    make = GROWING[shape]
    inputs = make(size), make(10 * size)
    small, large = (
        in_process_of_its_own(make(20), files, caps=(60 + size // 50, 3000 + size // 5)) for files in inputs
    )
    if not small or not large or large["failed"]:
        print(f"| {shape} | {large['failed'][0] if large and large['failed'] else 'crashed, or ran into a cap'} |")
        return False
    megabytes = sum(len(content) for content in inputs[1].values() if not isinstance(content, int)) / 10**6
    slower, larger = large["seconds"] / small["seconds"], large["peak"] / small["peak"]
    seconds, peaks = f"{small['seconds']:.1f} → {large['seconds']:.1f}", f"{small['peak']:.0f} → {large['peak']:.0f}"
    print(f"| {shape} | {megabytes:.1f} | {seconds} | {slower:.1f} | {peaks} | {larger:.1f} |", flush=True)
    return bool(max(slower, larger) <= WORST_RATIO)


def refusal(shape: str) -> bool:
    found = in_process_of_its_own(GROWING["notes"](20), REFUSED[shape](), caps=CAPS)
    if not found or not found["failed"]:
        print(f"| {shape} | | | {'not refused' if found else 'crashed, or ran into a cap'} |", flush=True)
        return False
    print(f"| {shape} | {found['seconds']:.1f} | {found['peak']:.0f} | {found['failed'][0][:200]} |", flush=True)
    return "MemoryError" not in found["failed"][0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help="a part of its name; by default, all")
    parser.add_argument("--size", type=int, default=1000, help="sentences at 1x; 100 is quick, and 0 only refuses")
    parser.add_argument("--measure", type=Path, nargs="+", help=argparse.SUPPRESS)
    parser.add_argument("--caps", type=int, nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        measure(options.measure, *options.caps)
        return

    def is_wanted(shape: str) -> bool:
        return any(part in shape for part in options.shapes or [""])

    print("| shape | MB at 10x | CPU seconds | ratio | peak MB | ratio |\n|---|---|---|---|---|---|")
    failed = [shape for shape in filter(is_wanted, GROWING) if options.size and not growth(shape, options.size)]
    print("\n| past a limit | CPU seconds | peak MB | message |\n|---|---|---|---|")
    failed += [shape for shape in filter(is_wanted, REFUSED) if not refusal(shape)]
    sys.exit(f"\nThese failed: {', '.join(failed)}." if failed else 0)


if __name__ == "__main__":
    main()
