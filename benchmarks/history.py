"""How right the links between decisions are, on model-written pairs.

python benchmarks/history.py [--development]

Every other pair is held out. With the option, the rest are scored instead, and their misses are listed.
"""

import csv
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

from kg_pipeline import Workspace

LINKS = "reverses", "amends", "restates"


def main() -> None:
    with (Path(__file__).parent / "labels/decision_pairs.csv").open(encoding="utf-8") as file:
        pairs = list(csv.DictReader(file))["--development" not in sys.argv :: 2]
    notes = [
        {"id": f"{n} {end}", "text": pair[end], "published_at": f"{1800 + n}-{month}-01"}
        for n, pair in enumerate(pairs)
        for end, month in (("earlier", "03"), ("later", "04"))
    ]
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "notes.jsonl").write_text("".join(json.dumps(note) + "\n" for note in notes))
        Path(scratch, "kg.toml").write_text('[embeddings]\nsearch = "none"\n')
        workspace = Workspace(scratch)
        assert workspace.run().ok
        found = {one["id"]: one for one in workspace.decisions()}
    made = {
        (one["document"], found[one[link]]["document"]): link for one in found.values() for link in LINKS if one[link]
    }
    truth = {(f"{n} later", f"{n} earlier"): pair["link"] for n, pair in enumerate(pairs)}
    linked, meant = Counter(made.values()), Counter(truth.values())
    right = Counter(link for pair, link in made.items() if truth.get(pair) == link)
    print("| link | true | made | right |\n|---|---|---|---|")
    for link in LINKS:
        print(f"| {link} | {meant[link]} | {linked[link]} | {right[link]} |")
    topics = {one["document"]: one["topic_name"] for one in found.values()}
    for ends, pair in zip(truth, pairs, strict=True) if "--development" in sys.argv else ():
        if made.get(ends, "none") != pair["link"]:
            print(made.get(ends), [topics.get(end, "no decision") for end in ends[::-1]], *pair.values(), sep=" | ")


if __name__ == "__main__":
    main()
