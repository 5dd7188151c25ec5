"""Precision and recall of the built-in concepts on model-labelled relation labels.

    python benchmarks/concepts.py [--model NAME] [--errors] [SET]

SET is `development` (the default), `held_out`, or a CSV file with the columns label, concepts and kind.
Tune on the development set only. Each label is tried against each concept, with the polarity that it states itself.
"""

import argparse
import csv
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from kg_pipeline.models.embeddings import DEFAULT_CONCEPT_MODEL, Embedder, load_concept_model, load_embedder
from kg_pipeline.rules.concepts import BUILT_IN
from kg_pipeline.rules.similarity import Match, match_labels
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.reports import Progress
from kg_pipeline.text.stance import stance_of

SETS = {path.stem: path for path in sorted((Path(__file__).parent / "labels").glob("*.csv"))}
THRESHOLD = 0.4


class Trial(NamedTuple):
    label: str
    kind: str
    concept: str
    expected: bool
    match: Match

    @property
    def matched(self) -> bool:
        return self.match.score > THRESHOLD


def read_labels(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def trials_of(labels: list[dict[str, str]], embedder: Embedder) -> Iterator[Trial]:
    for concept in BUILT_IN:
        for polarity in ("affirmed", "denied", "proposed"):
            rows = [row for row in labels if stance_of(row["label"]) == polarity]
            matches = match_labels([row["label"] for row in rows], polarity, concept, embedder)
            for row, match in zip(rows, matches, strict=True):
                yield Trial(row["label"], row["kind"], concept.name, concept.name in row["concepts"].split(), match)


def table_row(name: str, trials: list[Trial], matched_by: str | None = None) -> str:
    found = [trial for trial in trials if trial.matched and matched_by in (None, trial.match.matched_by)]
    right, expected = sum(trial.expected for trial in found), sum(trial.expected for trial in trials)
    shares = (f"{right / whole:.3f} ({right}/{whole})" if whole else "none" for whole in (len(found), expected))
    return f"| {name} | {matched_by or 'either'} | {' | '.join(shares)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("set", nargs="?", default="development", metavar="SET")
    parser.add_argument("--model", metavar="NAME", help="a model2vec or ONNX model, by hub name or folder")
    parser.add_argument("--errors", action="store_true", help="list the false matches and the misses")
    options = parser.parse_args()
    try:
        labels = read_labels(SETS.get(options.set, Path(options.set)))
        load = load_embedder if options.model else load_concept_model
        embedder = load(options.model or DEFAULT_CONCEPT_MODEL, Progress())
    except (OSError, KgError) as error:
        parser.error(str(error))
    trials = list(trials_of(labels, embedder))

    print(f"{options.set}: {len(labels)} labels, threshold {THRESHOLD}, model {embedder.id}\n")
    print("| concept | matched by | precision | recall |\n|---|---|---|---|")
    for name in (*(concept.name for concept in BUILT_IN), "all"):
        for matched_by in (None, "phrase", "vector"):
            print(table_row(name, [trial for trial in trials if name in (trial.concept, "all")], matched_by))
    for trial in trials:
        if options.errors and trial.matched != trial.expected:
            print("false" if trial.matched else "missed", trial.concept, trial.label, f"({trial.kind})", *trial.match)


if __name__ == "__main__":
    main()
