"""What one change costs in a large workspace of notes and chat, beside a full build from the log.

python benchmarks/changes.py [--sizes N...] [--folder DIR] [--cocoindex PYTHON]

With --folder, the workspaces of office.py are kept for the next time. Each change is made to a copy. CocoIndex only
splits a file and stores the parts, so it is the least that following a folder can cost.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import httpx
from office import Office
from scale import run
from serving import KG, served

from kg_pipeline import Workspace
from kg_pipeline.store.derived import Derived
from kg_pipeline.store.paths import Paths

Figures = Iterator[tuple[str, float]]
DEBOUNCE = 0.2
EDIT = " Isbet Marlune approved a 12% discount for Quorvane."


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def median(work: Callable[[Any], object], each: Iterable[Any]) -> float:
    return statistics.median(seconds(partial(work, one)) for one in each)


def commands(office: Office, folder: Path) -> Figures:
    took, memory = run(folder, 4, "rebuild")
    yield "a full build from the log, with the vectors (s)", took
    yield "  its memory (GB)", memory
    runs = []
    for number in range(office.size, office.size + 3):
        office.write(folder, number)
        runs.append(run(folder, 6))
    yield "one new document, by a fresh `kg run` (s)", statistics.median(took for took, _ in runs)
    yield "  its memory (GB)", max(memory for _, memory in runs)


def server(office: Office, folder: Path) -> Figures:
    with served(folder) as started:
        base, headers = (
            f"{started['url']}/api/workspaces/{folder.name}/",
            {"Authorization": f"Bearer {started['token']}"},
        )
        with httpx.Client(base_url=base, headers=headers, timeout=900, trust_env=False) as client:

            def post(route: str, **body: Any) -> None:
                reply = client.post(route, params={} if route == "diff" else {"wait": 600}, json=body)
                assert reply.json().get("graph", {"done": True})["done"] and reply.is_success, reply.text

            def put(number: int, more: str = "") -> None:
                name, text = f"new-{number}", office.text(number) + more
                post("documents", documents=[{"id": name, "text": text}])
                assert client.get("document", params={"id": name}).json()["text"].endswith(more)

            def delete(number: int) -> None:
                assert client.delete("document", params={"id": f"new-{number}", "wait": 600}).is_success
                assert client.get("document", params={"id": f"new-{number}"}).status_code == 404

            first, *numbers = range(office.size + 10, office.size + 14)
            # The first loads the models.
            put(first)
            yield "one new document, until `kg serve` shows it (s)", median(put, numbers)
            yield "an edited document, until it shows (s)", median(partial(put, more=EDIT), numbers)
            yield "a deleted document, until it is gone (s)", median(delete, numbers)
            people = client.get("entities", params={"type": "person", "offset": 50, "limit": 6}).json()["items"]
            pairs = [{"a": a["id"], "b": b["id"]} for a, b in zip(people[::2], people[1::2], strict=True)]
            yield "a merge, until it shows (s)", median(lambda pair: post("judgements/merge", **pair), pairs)
            post("diff", threshold=0.9)
            yield "what a second new threshold would change (s)", seconds(lambda: post("diff", threshold=0.8))
            yield "a new threshold, published (s)", seconds(lambda: post("apply", threshold=0.8))


def watcher(office: Office, folder: Path) -> Figures:
    derived, delays = Derived(Paths(folder)), []
    with subprocess.Popen([KG, "watch", folder, "--debounce", str(DEBOUNCE)], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout and process.stdout.readline()
            for number in range(2, 6):
                published, due = derived.stamp("graph_projection"), time.perf_counter() + DEBOUNCE
                (folder / office.path(number)).write_text(office.text(number) + EDIT, encoding="utf-8")
                while derived.stamp("graph_projection") == published:
                    assert process.poll() is None and time.perf_counter() < due + 900
                    time.sleep(0.01)
                delays.append(time.perf_counter() - due)
                # The pass goes on to the vectors.
                assert process.stdout.readline()
        finally:
            process.terminate()
    assert Workspace(folder).document(office.path(number))["text"].endswith(EDIT)
    # The first loads the tables.
    yield "a saved file, until `kg watch` has published it, beyond the debounce (s)", statistics.median(delays[1:])


def peer(python: str, office: Office, folder: Path) -> Figures:
    command = [python, Path(__file__).with_name("cocoindex_peer.py"), folder, folder / office.path(1)]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    yield "one edit, until CocoIndex has stored it (s)", json.loads(printed)["seconds"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--cocoindex", metavar="PYTHON")
    options = parser.parse_args()
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as scratch:
            (office := Office(size)).build(kept := (options.folder or Path(scratch)) / str(size))
            shutil.copytree(kept, folder := Path(scratch, "office"))
            subprocess.run([KG, "run", folder], check=True, stdout=subprocess.DEVNULL)
            print(f"{size:,} documents")
            parts = [commands(office, folder), server(office, folder), watcher(office, folder)]
            for part in parts + [peer(options.cocoindex, office, folder)] * bool(options.cocoindex):
                for name, figure in part:
                    print(f"  {name:<76}{figure:8.3g}", flush=True)


if __name__ == "__main__":
    main()
