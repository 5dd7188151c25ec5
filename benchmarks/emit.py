"""How long a warm emit takes, beside the synced writes that no durable answer can do without.

python benchmarks/emit.py [--emits N] [--names N]
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from consolidation import invent, write_workspace

from kg_pipeline import Workspace

CONDITIONS = (
    'sim(relation_type, APPROVAL) > 0.4 and percent > {n} / 40 and approved_via == "slack"',
    'amount > {n} * 1000 and currency == "USD" and policy_ref is None',
    'src_type != "person" and amount > {n} * 2000',
    '"renewal {n}" in text or (not is_active and approver_role != "CFO")',
)


def milliseconds(work: Callable[[int], object], count: int) -> str:
    times = []
    for n in range(count):
        started = time.perf_counter()
        work(n)
        times.append(1000 * (time.perf_counter() - started))
    return f"{statistics.median(times):.1f} | {statistics.quantiles(times, n=100)[-1]:.1f} | {max(times):.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--emits", type=int, default=2000)
    parser.add_argument("--names", type=int, default=10_000, help="in the published graph")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, names = Path(scratch, "workspace"), invent(options.names)
        write_workspace(folder, names)
        (folder / "rules").mkdir()
        rules = (f'rule "r{n}"\nwhen {CONDITIONS[n % 4].format(n=n + 1)}\nthen flag("No")\nend\n' for n in range(20))
        (folder / "rules/gate.rules").write_text("".join(rules))
        workspace = Workspace(folder)
        workspace.run()

        def emit(n: int) -> None:
            src, tgt = (names[(n * step) % len(names)] for step in (7, 11))
            parties = {"src": src.text, "src_type": src.type, "tgt": tgt.text, "tgt_type": tgt.type}
            said = f"Approved renewal {n % 50} at ${n * 13 % 30_000:,} with {n % 40}% off."
            terms = {
                "supporting_sentences": [said],
                "valid_until": "Q3",
                "approved_via": "slack",
                "approved_by": src.text,
            }
            workspace.emit(parties | terms | {"relation_type": "GRANTED_APPROVAL", "key": f"deal-{n}"})

        def synced_write(n: int) -> None:
            with Path(scratch, f"plain-{n}").open("wb") as file:
                file.write(b"x" * 20_000)
                file.flush()
                os.fsync(file.fileno())

        emit(-1)
        print(f"{options.emits:,} emits, 20 rules, {options.names:,} published names\n")
        print("| | median ms | p99 ms | worst ms |\n|---|---|---|---|")
        print("| `Workspace.emit` |", milliseconds(emit, options.emits))
        print("| one synced write of 20 kB |", milliseconds(synced_write, options.emits))


if __name__ == "__main__":
    main()
