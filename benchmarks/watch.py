"""What following a workspace costs: until a turn is published, until an edit is noticed, and in the log.

python benchmarks/watch.py [--notes N] [--turns N] [--files N] [--call TURNS]

A size of 0 leaves its table out.
"""

import argparse
import gc
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from unittest.mock import patch

from office import SAID, Office

from kg_pipeline import Progress, Workspace
from kg_pipeline.engine import notifications, run
from kg_pipeline.engine.looks import one_look
from kg_pipeline.engine.plan import WRITING, stale_stages
from kg_pipeline.engine.unattended import Unattended
from kg_pipeline.engine.watched_files import Files
from kg_pipeline.store import compaction
from kg_pipeline.store.files import COARSEST_CLOCK_NS
from kg_pipeline.store.log import Log
from kg_pipeline.store.paths import Paths

DEBOUNCE = 1.0
NOTE = "# Week {n}\n\nIsbet Marlune approved a {n}% discount for Quorvane. Oren will book room {n} by Friday.\n"
KG = Path(sys.executable).with_name("kg")


def say(call: Path, n: int) -> str:
    with call.open("a") as file:
        file.write(f"Isbet: We went over item {n} with Quorvane again. Tavi will send quote Q{n}X by Friday.\n")
    return f"Q{n}X"


def is_published(workspace: Workspace, task: str) -> bool:
    return workspace.table("records")["title"].str.contains(task).any()


def publishing(notes: int, turns: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        workspace, call = Workspace(folder), Path(folder, "call.txt")
        for n in range(notes):
            Path(folder, f"{n}.md").write_text(NOTE.format(n=n))
        for n in range(40):
            say(call, n)
        subprocess.run([KG, "run", folder], check=True, capture_output=True)

        task, started = say(call, 40), time.perf_counter()
        with subprocess.Popen([KG, "run", folder], stdout=subprocess.DEVNULL) as command:
            while command.poll() is None and not is_published(workspace, task):
                time.sleep(0.1)
            cold = time.perf_counter() - started
        assert is_published(workspace, task)

        delays = []
        with subprocess.Popen([KG, "watch", call, "--debounce", str(DEBOUNCE)], stdout=subprocess.PIPE) as watcher:
            try:
                assert watcher.stdout and watcher.stdout.readline()
                for n in range(41, 41 + turns):
                    task, due = say(call, n), time.perf_counter() + DEBOUNCE
                    while not is_published(workspace, task):
                        assert watcher.poll() is None and time.perf_counter() < due + 300
                        time.sleep(0.1)
                    delays.append(time.perf_counter() - due)
                    watcher.stdout.readline()
            finally:
                watcher.terminate()
    print(f"{notes} notes and a transcript, default models\n")
    print("| until the task is published | seconds |\n|---|---|")
    rows = {"cold `kg run`": cold, "`kg watch`, first turn": delays[0]}
    if later := delays[1:]:
        rows |= {"later turns, median": statistics.median(later), "later turns, slowest": max(later)}
    for name, seconds in rows.items():
        print(f"| {name} | {seconds:.1f} |")


def median_of(measure: Callable[[], object], clock: Callable[[], float] = time.process_time) -> float:
    times = []
    for _ in range(5):
        started = clock()
        measure()
        times.append(clock() - started)
    return statistics.median(times)


def noticing(count: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        root, office = Path(folder), Office(count)
        for number in range(count):
            office.write(root, number)
        time.sleep(COARSEST_CLOCK_NS / 1e9)

        def edit() -> None:
            with (root / office.path(0)).open("a") as file:
                file.write("More.\n")

        def notice(files: Files) -> None:
            edit()
            while not files.has_changed():
                time.sleep(0.01)
            files.look()

        def until_noticed() -> float:
            with closing(Files(root)) as files:
                files.has_changed()
                return median_of(partial(notice, files), time.perf_counter)

        def read(files: Files | None = None) -> None:
            edit()
            with one_look(project := Unattended(root, Progress()), files and files.look()):
                run.refresh(project, stale_stages(project, WRITING[:1]))

        read()
        rows = {"until an edit is noticed": until_noticed()}
        with patch.object(notifications.Inotify, "take", lambda _: []):
            rows["the same at worst, if no notification comes"] = until_noticed()
        with closing(Files(root)) as files:
            rows["CPU to read the edit into the log"] = median_of(partial(read, files))
        rows["the same with a look at every file"] = median_of(read)
        rows["CPU for a bare `stat` of each file"] = median_of(lambda: [one.stat() for one in root.glob("part-*/*")])
    print(f"\n| among {count:,} files | seconds |\n|---|---|")
    for name, seconds in rows.items():
        print(f"| {name} | {seconds:.2f} |", flush=True)


def turn(office: Office, number: int) -> str:
    """About 26 words, and in every third a name, a task or a decision."""
    slots, pick = office.slots(number), random.Random(number)
    more = pick.choice(pick.choices([*SAID.values()], [*SAID])[0]).format(**slots) if number % 3 == 0 else ""
    return f"{pick.choice(['Isbet', 'Oren', 'Tavi', 'Oda'])}: {slots['f0']} {more}".strip() + "\n"


def log_size(root: Path) -> int:
    return sum(file.stat().st_size for file in Paths(root).log.rglob("*") if file.is_file())


def logged(root: Path, additions: list[str]) -> tuple[int, int]:
    """The log's size at the end, and at its largest. Only the stages that add to it are run."""
    root.mkdir()
    largest = 0
    for text in additions:
        with (root / "call.txt").open("a") as file:
            file.write(text)
        run.refresh(project := Unattended(root, Progress()), [stage.name for stage in WRITING])
        if compaction.is_cluttered(project.log):
            largest = max(largest, log_size(root))
            compaction.compact(project.log)
    return log_size(root), max(largest, log_size(root))


def log_of_a_call(count: int) -> None:
    office = Office(100)
    turns = [turn(office, number) for number in range(count)]
    print(f"\n| the log of {len(''.join(turns).split()):,} words, kB | at its largest | at the end | compacted |")
    print("|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, additions in {"read once": ["".join(turns)], f"a pass after each of {count} turns": turns}.items():
            end, largest = logged(root := Path(folder, name), additions)
            shutil.copytree(root, plain := Path(folder, f"{name}, plain"))
            compaction.compact(Log(Paths(root)))
            print(f"| {name} | {largest // 1000:,} | {end // 1000:,} | {log_size(root) // 1000:,} |", flush=True)
        with patch.object(compaction, "_PAGE", None):
            compaction.pack(log := Log(Paths(plain)), log.segments())
        print(f"| the same with Parquet's usual pages | | | {log_size(plain) // 1000:,} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, size in {"notes": 50, "turns": 6, "files": 10_000, "call": 700}.items():
        parser.add_argument(f"--{name}", type=int, default=size)
    options = parser.parse_args()
    # As the command does.
    gc.set_threshold(200_000, 20, 100)
    if options.turns:
        publishing(options.notes, options.turns)
    if options.files:
        noticing(options.files)
    if options.call:
        log_of_a_call(options.call)


if __name__ == "__main__":
    main()
