"""How much of what answers a question is among five hits, with the graph and without.

python benchmarks/retrieval.py DATA [--folder DIR]

DATA holds corpus.jsonl, with {id, title, text}, and questions.jsonl, with {question, supporting: [id]}. Plain searches
are made from the corpus: two words that stand together in three to five documents, which are the ones to find.
"""

import argparse
import json
import random
import re
import shutil
import statistics
import tempfile
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from typing import Any

from kg_pipeline import Workspace
from kg_pipeline.text.english import FUNCTION_WORDS

Questions = list[tuple[str, set[str]]]


def read(path: Path) -> list[dict[str, Any]]:
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def plain_searches(corpus: list[dict[str, Any]], count: int) -> Questions:
    holders = defaultdict(set)
    for document in corpus:
        for pair in pairwise(re.findall(r"\w+", document["text"].lower())):
            if all(word.isalpha() and len(word) > 3 and word not in FUNCTION_WORDS for word in pair):
                holders[" ".join(pair)].add(document["id"])
    phrases = sorted((phrase, ids) for phrase, ids in holders.items() if 3 <= len(ids) <= 5)
    return random.Random(0).sample(phrases, min(count, len(phrases)))


def recall(notes: Workspace, questions: Questions, graph: bool) -> float:
    return statistics.mean(
        len({hit["document"] for hit in notes.search(question, k=5, graph=graph)} & wanted) / len(wanted)
        for question, wanted in questions
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--folder", type=Path, help="keep the workspace here for the next time")
    options = parser.parse_args()
    sets = {
        "questions": [(one["question"], set(one["supporting"])) for one in read(options.data / "questions.jsonl")],
        "plain searches": plain_searches(read(options.data / "corpus.jsonl"), 300),
    }
    with tempfile.TemporaryDirectory() as scratch:
        (folder := options.folder or Path(scratch)).mkdir(exist_ok=True)
        shutil.copy(options.data / "corpus.jsonl", folder)
        notes = Workspace(folder)
        if failures := notes.run().failures:
            parser.exit(1, f"{failures[0].place}: {failures[0].reason}\n")
        for name, questions in sets.items():
            with_graph, without = (recall(notes, questions, graph) for graph in (True, False))
            print(f"{len(questions)} {name}: recall@5 is {with_graph:.3f} with the graph, and {without:.3f} without.")


if __name__ == "__main__":
    main()
