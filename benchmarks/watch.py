"""How long after the debounce a new turn's task is published under `kg watch`, beside a cold `kg run`.

python benchmarks/watch.py [--notes N] [--turns N]
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from kg_pipeline import Workspace

DEBOUNCE = 1.0
NOTE = "# Week {n}\n\nIsbet Marlune approved a {n}% discount for Quorvane. Oren will book room {n} by Friday.\n"
KG = Path(sys.executable).with_name("kg")


def say(call: Path, n: int) -> str:
    with call.open("a") as file:
        file.write(f"Isbet: We went over item {n} with Quorvane again. Tavi will send quote Q{n}X by Friday.\n")
    return f"Q{n}X"


def is_published(workspace: Workspace, task: str) -> bool:
    return workspace.table("records")["title"].str.contains(task).any()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--notes", type=int, default=50)
    parser.add_argument("--turns", type=int, default=6)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        workspace, call = Workspace(folder), Path(folder, "call.txt")
        for n in range(options.notes):
            Path(folder, f"{n}.md").write_text(NOTE.format(n=n))
        for n in range(40):
            say(call, n)
        subprocess.run([KG, "run", folder], check=True, capture_output=True)

        task, started = say(call, 40), time.perf_counter()
        with subprocess.Popen([KG, "run", folder], stdout=subprocess.DEVNULL) as run:
            while run.poll() is None and not is_published(workspace, task):
                time.sleep(0.1)
            cold = time.perf_counter() - started
        assert is_published(workspace, task)

        delays = []
        with subprocess.Popen([KG, "watch", call, "--debounce", str(DEBOUNCE)], stdout=subprocess.PIPE) as watcher:
            try:
                assert watcher.stdout and watcher.stdout.readline()
                for n in range(41, 41 + options.turns):
                    task, due = say(call, n), time.perf_counter() + DEBOUNCE
                    while not is_published(workspace, task):
                        assert watcher.poll() is None and time.perf_counter() < due + 300
                        time.sleep(0.1)
                    delays.append(time.perf_counter() - due)
                    watcher.stdout.readline()
            finally:
                watcher.terminate()
    print(f"{options.notes} notes and a transcript, default models\n")
    print("| until the task is published | seconds |\n|---|---|")
    rows = {"cold `kg run`": cold, "`kg watch`, first turn": delays[0]}
    if later := delays[1:]:
        rows |= {"later turns, median": statistics.median(later), "later turns, slowest": max(later)}
    for name, seconds in rows.items():
        print(f"| {name} | {seconds:.1f} |")


if __name__ == "__main__":
    main()
