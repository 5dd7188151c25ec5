"""What a poll of a bucket and of a mailbox downloads, counted at the server's end, and how long it takes.

.ci/with-minio python benchmarks/remote_sources.py [--size N]

It starts MinIO and Dovecot on loopback, as the tests do, and leaves out one that is not installed.
"""

import argparse
import os
import shutil
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kg_pipeline import Progress, Workspace
from kg_pipeline.config.addresses import address_of
from kg_pipeline.sources.folders import AgentFiles
from kg_pipeline.sources.remote.mirror import Mirror
from kg_pipeline.sources.remote.poll import last_poll, poll

sys.path.append(str(Path(__file__).parents[1]))
from kg_pipeline_tests.sources.remote import clouds, dovecot

REPEATS = 3


def text(number: int) -> str:
    return f"Approved order {number} for Quorvane. " * 30


def measure(label: str, service, size: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["KG_CONFIG"] = f"{folder}/config"
        (root := Path(folder, "notes").resolve()).mkdir()
        (root / "kg.toml").write_text(f'sources = ["{service.address}"]\n')
        Workspace(root).trust()
        mirror = Mirror(root, address_of(service.address))

        def polled(changed: int | None = None) -> tuple[int, float]:
            if changed:
                service.put(changed, "Declined.")
            before, started = service.downloads(), time.perf_counter()
            poll(mirror, AgentFiles([]), Progress())
            seconds, last = time.perf_counter() - started, last_poll(mirror)
            assert last.files == size and not last.failure, last
            return service.downloads() - before, seconds

        downloads, first = polled()
        cells = [f"{size:,} {label}", f"{downloads:,} in {first:.1f} s"]
        for polls in ([polled() for _ in range(REPEATS)], [polled(n + 1) for n in range(REPEATS)]):
            counts, times = zip(*polls, strict=True)
            cells.append(f"{max(counts):,} in {statistics.median(times) / first:.2f} of that time")
        return f"| {' | '.join(cells)} |"


def bucket(size: int) -> str:
    with clouds.running_minio() as minio, clouds.S3(minio).serving() as service:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            del os.environ[name]
        os.environ |= clouds.NO_METADATA | service.environment()
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda number: service.put(number, text(number)), range(1, size + 1)))
        return measure("objects in MinIO", service, size)


def mailbox(size: int) -> str:
    with dovecot.running_dovecot() as server, dovecot.mailbox_at(server) as service:
        os.environ |= service.environment
        for number in range(1, REPEATS + 1):
            service.put(number, text(number))
        service.client.multiappend("INBOX", [dovecot.mail(n, text(n)) for n in range(REPEATS + 1, size + 1)])
        return measure("messages in Dovecot", service, size)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", type=int, default=10_000)
    size = parser.parse_args().size
    print("| downloads | the first poll | an idle one | one change |\n|---|---|---|---|")
    print(bucket(size) if shutil.which("minio") else "| MinIO is not installed | | | |", flush=True)
    print(mailbox(size) if dovecot.PROGRAM else "| Dovecot is not installed | | | |")


if __name__ == "__main__":
    main()
