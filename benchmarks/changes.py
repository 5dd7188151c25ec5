"""What one change costs in a large workspace of notes and chat, beside a full build from the log.

python benchmarks/changes.py [--sizes N...] [--folder DIR] [--cocoindex PYTHON]

With --folder, the workspaces of office.py are kept for the next time. Each change is made to a copy. CocoIndex only
splits a file and stores the parts, so it is the least that following a folder can cost.
"""

import argparse
import json
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import httpx
from office import Office
from scale import run
from serving import KG, served

Figures = Iterator[tuple[str, float]]


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def commands(office: Office, folder: Path) -> Figures:
    took, memory = run(folder, 4, "rebuild")
    yield "a full build from the log, with the vectors (s)", took
    yield "  its memory (GB)", memory
    office.write(folder, office.size)
    took, memory = run(folder, 6)
    yield "one new document, by a fresh `kg run` (s)", took
    yield "  its memory (GB)", memory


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

            def add(number: int) -> None:
                post("documents", documents=[{"id": f"new-{number}", "text": office.text(number)}])
                assert client.get("document", params={"id": f"new-{number}"}).is_success

            # The first loads the models.
            add(office.size + 1)
            yield "one new document, until `kg serve` shows it (s)", seconds(lambda: add(office.size + 2))
            people = client.get("entities", params={"type": "person", "offset": 50, "limit": 2}).json()["items"]
            a, b = (one["id"] for one in people)
            yield "a merge, until it shows (s)", seconds(lambda: post("judgements/merge", a=a, b=b))
            post("diff", threshold=0.9)
            yield "what a second new threshold would change (s)", seconds(lambda: post("diff", threshold=0.8))
            yield "a new threshold, published (s)", seconds(lambda: post("apply", threshold=0.8))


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
            parts = [commands(office, folder), server(office, folder)]
            for part in parts + [peer(options.cocoindex, office, folder)] * bool(options.cocoindex):
                for name, figure in part:
                    print(f"  {name:<52}{figure:8.3g}", flush=True)


if __name__ == "__main__":
    main()
