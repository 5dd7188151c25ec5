"""Coverage, recall and trigger precision of memories, each agent file being a workspace of its own.

    python benchmarks/recall.py FOLDER [--held-out] [--show]

The labels are model-labelled. Tune on the development requests only. Triggers have no held-out part.
"""

import argparse
import csv
import re
import shutil
import tempfile
from pathlib import Path
from statistics import mean

from kg_pipeline import Workspace
from kg_pipeline.schema.chat import likely_tokens
from kg_pipeline.text.markdown import BULLET, lines_of

LABELS = Path(__file__).parent / "labels"


def labels(name):
    with (LABELS / name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def built(file, folder):
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(file, folder / "AGENTS.md")
    (folder / "kg.toml").write_text('[extraction]\nmethods = ["patterns"]\n')
    workspace = Workspace(folder)
    assert workspace.run().ok
    return workspace


def lines(text, memory):
    return range(text.count("\n", 0, memory["start"]) + 1, text.count("\n", 0, memory["end"] - 1) + 2)


def covered(text, memories):
    """For each word outside the headings, whether a memory has it both in its span and in its text."""
    for line in lines_of(text):
        bullet = BULLET.match(line.text) if line.kind == "item" else None
        for word in re.compile(r"[^\W_]+").finditer(line.text, bullet.end() if bullet else 0):
            if line.kind != "heading":
                at = line.start + word.start()
                yield any(one["start"] <= at < one["end"] and word[0] in one["text"] for one in memories)


def score_requests(workspaces, texts, split, show):
    requests = labels(f"recall_{split}.csv")
    hits, shares = {"question": [], "action": []}, []
    for row in requests:
        text, asked = texts[row["file"]], {"query" if row["kind"] == "question" else "action": row["request"]}
        found = workspaces[row["file"]].recall(**asked, k=5)
        ranges = [list(map(int, one.split("-"))) for one in row["lines"].split()]
        right = {number for one in ranges for number in range(one[0], one[-1] + 1)}
        hits[row["kind"]].append(hit := any(right.intersection(lines(text, one)) for one in found))
        shares.append(sum(one["tokens"] for one in found) / likely_tokens(text))
        if show and not hit:
            print("missed:", *row.values(), [(lines(text, one)[0], one["score"]) for one in found])
    for kind, results in {"all": hits["question"] + hits["action"], **hits}.items():
        print(f"{split}, in the top five, {kind}: {sum(results)} of {len(results)} ({mean(results):.1%})")
    print(f"share of the file's tokens: {mean(shares):.1%}")


def score_triggers(memories, texts, show):
    known = {(row["file"], int(row["line"]), row["trigger"]): row["verdict"] for row in labels("triggers.csv")}
    verdicts = []
    for name in texts:
        for memory in memories[name]:
            for trigger in memory["triggers"]:
                key = name, lines(texts[name], memory)[0], trigger
                verdicts.append(known.get(key, "unlabelled"))
                if show and verdicts[-1] != "right":
                    print(f"{verdicts[-1]}:", *key, repr(memory["text"][:200]))
    print(f"triggers right: {verdicts.count('right')} of {len(verdicts)}, {verdicts.count('unlabelled')} unlabelled")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--held-out", action="store_true", help="score the held-out requests too")
    parser.add_argument("--show", action="store_true", help="list the misses and the triggers that are not right")
    given = parser.parse_args()
    files = {name: given.folder / name for name in sorted({row["file"] for row in labels("recall_development.csv")})}
    texts = {name: file.read_text(encoding="utf-8") for name, file in files.items()}
    with tempfile.TemporaryDirectory() as scratch:
        workspaces = {name: built(file, Path(scratch) / name) for name, file in files.items()}
        memories = {name: workspace.table("memories").to_dicts() for name, workspace in workspaces.items()}
        words = [is_in for name in files for is_in in covered(texts[name], memories[name])]
        print(
            f"{sum(map(len, memories.values()))} memories hold {sum(words)} of {len(words)} words ({mean(words):.2%})"
        )
        for split in ("development", "held_out") if given.held_out else ("development",):
            score_requests(workspaces, texts, split, given.show)
        score_triggers(memories, texts, given.show)


if __name__ == "__main__":
    main()
