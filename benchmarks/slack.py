"""How the time and memory of reading a Slack export grow with its messages.

python benchmarks/slack.py [--messages N N]
"""

import argparse
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

CHANNELS, USERS, A_DAY = 10, 200, 25
FIRST_DAY = 1_767_225_600
LINES = (
    "<@U{user}> approved a {n}% discount for Quorvane, see <https://example.com/quotes/{n}|the quote>.",
    "I will send the plan to <#C{channel}> by Friday.\nIt covers R&amp;D and the {n} open points.",
    "We went over the numbers again, and nobody had anything to add to what was said on day {n}.",
)


def write_export(folder: Path, messages: int) -> None:
    pick = random.Random(0).randrange
    users = [{"id": f"U{n}", "real_name": f"Tavi Orlo{n}", "tz": "Europe/Lisbon"} for n in range(USERS)]
    (folder / "users.json").write_text(json.dumps(users))
    (folder / "channels.json").write_text(json.dumps([{"id": f"C{n}", "name": f"team-{n}"} for n in range(CHANNELS)]))
    for number in range(messages // A_DAY):
        day, channel = divmod(number, CHANNELS)
        start = FIRST_DAY + day * 86_400
        entries = [
            {
                "type": "message",
                "user": f"U{pick(USERS)}",
                "ts": f"{start + 60 * n}.000100",
                "thread_ts": f"{start + 60 * (n % 8)}.000100",
                "text": LINES[pick(len(LINES))].format(user=pick(USERS), channel=pick(CHANNELS), n=pick(40)),
            }
            for n in range(A_DAY)
        ]
        file = folder / f"team-{channel}" / f"{datetime.fromtimestamp(start, UTC).date()}.json"
        file.parent.mkdir(exist_ok=True)
        file.write_text(json.dumps(entries, indent=4))


def measure(folder: Path) -> None:
    from kg_pipeline import Progress
    from kg_pipeline.engine.project import Project
    from kg_pipeline.engine.stages.source_documents import SOURCE_DOCUMENTS

    started, used = time.perf_counter(), time.process_time()
    receipt = SOURCE_DOCUMENTS.refresh(Project(folder, Progress()))
    if receipt.notices["failed"]:
        sys.exit(str(receipt.notices["failed"]))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(json.dumps([receipt.counts["documents"], time.perf_counter() - started, time.process_time() - used, peak]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--messages", type=int, nargs=2, default=[10_000, 100_000])
    parser.add_argument("--measure", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        measure(options.measure)
        return
    print("| messages | documents | seconds | CPU seconds | peak MB |\n|---|---|---|---|---|")
    costs = []
    for messages in sorted(options.messages):
        with tempfile.TemporaryDirectory() as folder:
            write_export(Path(folder), messages)
            result = subprocess.check_output([sys.executable, __file__, "--measure", folder])
        documents, seconds, cpu, peak = json.loads(result)
        print(f"| {messages:,} | {documents:,} | {seconds:.1f} | {cpu:.1f} | {peak:.0f} |")
        costs.append(cpu / messages)
    if costs[1] > 1.5 * costs[0] or peak > 1024:
        sys.exit("Reading must take linear time and less than 1 GB.")


if __name__ == "__main__":
    main()
