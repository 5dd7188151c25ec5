"""How fast names are found, as shipped and with the same model reading every word, in int8 and in fp32.

    python benchmarks/ner.py [FOLDER] [--words N] [--model NAME] [--gold FILE]

Reads FOLDER's .md and .txt files, or else generates fictional notes. Each graph is built and run in a new process
with an empty cache, so peak memory includes the first-use build.
"""

import argparse
import json
import multiprocessing
import os
import random
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from kg_pipeline.config.settings import Extraction
from kg_pipeline.extract.ner import Names
from kg_pipeline.models.bert import classifier_graph
from kg_pipeline.models.classifier import TokenClassifier, load_recognizer
from kg_pipeline.models.hub import ModelFiles
from kg_pipeline.models.loading import cores, model_id, on_all_cores
from kg_pipeline.schema.reports import Progress
from kg_pipeline.sources.chunks import chunks_of
from kg_pipeline.sources.documents import read_documents
from kg_pipeline.sources.folders import take_inventory

Spans = set[tuple[int, int, int]]

PEOPLE = ["Isbet Marlune", "Zoë Ardévane", "Tomas Verrick", "Nadia O'Tarn", "Pierre-Antoine Sool"]
COMPANIES = ["Quorvane", "Halbrook Systems", "Tessaly Freight"]
SENTENCES = [
    "{person} approved the renewal with {company} after a short discussion of the terms.",
    "The team agreed to move the launch by two weeks so that the last tests can finish.",
    "{person} will send the revised plan to {company} before the end of the month.",
    "Nobody objected, although several people asked how the extra work would be paid for.",
    "Support requests fell again this quarter, and most of the rest concern the old billing page.",
]


def fictional_chunks() -> Iterator[str]:
    pick = random.Random(0)
    while True:
        sentences = pick.choices(SENTENCES, k=pick.choice([1, 2, 4, 8, 16]))
        yield " ".join(text.format(person=pick.choice(PEOPLE), company=pick.choice(COMPANIES)) for text in sentences)


def chunks_in(folder: Path) -> Iterator[str]:
    documents = read_documents(take_inventory(folder, ["."]), [], {}, {}).documents
    return (chunk.text for document in documents.values() for chunk in chunks_of(document))


def first_words(chunks: Iterator[str], words: int) -> list[str]:
    taken = []
    while words > 0 and (chunk := next(chunks, None)) is not None:
        taken.append(chunk)
        words -= len(chunk.split())
    return taken


def read_gold(path: Path, words: int) -> tuple[list[str], Spans]:
    documents = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    texts = first_words((document["text"] for document in documents), words)
    return texts, {
        (index, mention["start"], mention["end"])
        for index, document in enumerate(documents[: len(texts)])
        for entity in document["entities"]
        if entity["type"] not in ("time", "number")
        for mention in entity["mentions"]
    }


def load(graph: str, model: str) -> TokenClassifier:
    if graph == "shipped":
        return load_recognizer(model, Progress())
    files = ModelFiles(model_id(model), Progress())
    return TokenClassifier(
        files, classifier_graph(files.require("model.safetensors"), files.config, int8=graph == "int8"), every_word=True
    )


def measure(graph: str, model: str, texts: list[str]) -> tuple[str, Spans]:
    with tempfile.TemporaryDirectory() as cache:
        os.environ["KG_CACHE"] = cache
        started = time.process_time()
        extractor = Names(model, Path(), Progress())
        extractor.recognizer = load(graph, model)
    loaded, clock = time.process_time(), time.perf_counter()
    found = on_all_cores(lambda text: extractor.extract((text, "")).mentions, texts)
    cpu, wall = time.process_time() - loaded, time.perf_counter() - clock
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    words = sum(len(text.split()) for text in texts)
    row = f"| {graph} | {words / cpu:,.0f} | {cpu / wall:.2f} | {peak / 1e9:.2f} | {loaded - started:.1f} |"
    return row, {(index, name.start, name.end) for index, names in enumerate(found) for name in names}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--words", type=int, default=10_000)
    parser.add_argument("--model", default=Extraction().ner_model)
    parser.add_argument("--gold", type=Path, help="JSON Lines of {text, entities: [{type, mentions: [{start, end}]}]}")
    parser.add_argument("--graphs", nargs="+", default=["fp32", "int8", "shipped"], help="the first is the baseline")
    options = parser.parse_args()
    if options.gold:
        texts, gold = read_gold(options.gold, options.words)
    else:
        texts = first_words(chunks_in(options.folder) if options.folder else fictional_chunks(), options.words)
        gold = None
    if not texts:
        parser.error("there is no text to read")

    print(f"{len(texts)} texts, {sum(len(text.split()) for text in texts):,} words, {cores()} cores\n")
    against = options.graphs[0] if gold is None else "gold"
    print(f"| graph | words per CPU s | CPU / wall | peak GB | first use, CPU s | span F1 against {against} |")
    print("|---" * 6 + "|")
    for graph in options.graphs:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            row, spans = process.submit(measure, graph, options.model, texts).result()
        gold = spans if gold is None else gold
        print(f"{row} {200 * len(spans & gold) / max(len(spans) + len(gold), 1):.1f} |", flush=True)


if __name__ == "__main__":
    main()
