"""Splink's side of consolidation.py: it merges a workspace's names, and is trained on them without labels."""

import json
import re
import time
from importlib.metadata import version
from pathlib import Path

import pyarrow as pa
from splink import DuckDBAPI, Linker, SettingsCreator, block_on
from splink import comparison_level_library as levels
from splink.comparison_library import CustomComparison, ExactMatch

THRESHOLDS = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98)
LEGAL_FORMS = {"inc", "ltd", "limited", "gmbh", "llc", "corp", "plc"}
KINDS_OF_PLACE = {"port", "lake", "mount", "valley", "bay"}
INITIAL = "least(length(rest_l), length(rest_r)) = 1 AND left(rest_l, 1) = left(rest_r, 1)"


def parsed(name: str, kind: str) -> dict[str, str]:
    """Splink expects clean columns. `main` is a surname, or the word that tells a firm or a place from others."""
    words = re.findall(r"\w+", " ".join(reversed(name.lower().split(","))))
    words = [word for word in words if word not in LEGAL_FORMS] or words
    main = words.pop(-1 if kind == "person" or words[0] in KINDS_OF_PLACE else 0)
    return {"name": name, "type": kind, "main": main, "rest": " ".join(words)}


def compared(column: str, *more: levels.CustomLevel) -> CustomComparison:
    same = levels.ExactMatchLevel(column, term_frequency_adjustments=True)
    return CustomComparison([same, *more, levels.DamerauLevenshteinLevel(column, 1), levels.ElseLevel()], column)


def merge(folder: Path) -> dict:
    """The entities at each threshold, with the CPU seconds of a run that tried no other."""
    started = time.process_time()
    rows = [
        parsed(document["text"][mention["start"] : mention["end"]], mention["type"]) | {"document": document["id"]}
        for document in map(json.loads, (folder / "documents.jsonl").read_text().splitlines())
        for mention in document["mentions"]
    ]
    # Most typos leave one end of a word as it was.
    ends = [block_on("type", "rest", f"{end}(main, 3)") for end in ("left", "right")]
    settings = SettingsCreator(
        "dedupe_only",
        # kg too takes it as evidence that two names share a document.
        [compared("main"), compared("rest", levels.CustomLevel(INITIAL)), ExactMatch("document")],
        [block_on("type", "main", "left(rest, 1)"), *ends, block_on("type", "document")],
        retain_matching_columns=False,
    )
    table = pa.Table.from_pylist(rows).append_column("unique_id", pa.array(range(len(rows))))
    linker = Linker(DuckDBAPI().register(table), settings, log_level="ERROR")
    linker.training.estimate_probability_two_random_records_match([block_on("type", "main", "rest")], recall=0.6)
    linker.training.estimate_u_using_random_sampling(max_pairs=2e6, seed=0)
    for rule in (block_on("type", "main"), block_on("type", "document")):
        # With so few columns and a free prior, EM takes unrelated names of one document for matches.
        linker.training.estimate_parameters_using_expectation_maximisation(
            rule, estimate_without_term_frequencies=True, fix_probability_two_random_records_match=True
        )
    pairs = linker.inference.predict(min(THRESHOLDS))
    scoring, runs = time.process_time() - started, []
    for threshold in THRESHOLDS:
        started = time.process_time()
        clusters = linker.clustering.cluster_pairwise_predictions_at_threshold(pairs, threshold)
        entities = dict(clusters.as_duckdbpyrelation().select("name, cluster_id").fetchall())
        runs.append({"threshold": threshold, "cpu": scoring + time.process_time() - started, "entities": entities})
    return {"version": version("splink"), "runs": runs}
