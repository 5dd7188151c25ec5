"""The memories that bear on a question, or on an action that is about to be taken."""

import re
from collections import Counter
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from kg_pipeline.config.settings import Memories
from kg_pipeline.models.embeddings import search_model
from kg_pipeline.publish.keywords import Keywords
from kg_pipeline.publish.triggers import BUILT_IN, Vectors, facets_of, headings_of, triggers_of_actions, with_open
from kg_pipeline.query.lookup import Row
from kg_pipeline.query.matching import terms_in
from kg_pipeline.query.snapshot import Snapshot
from kg_pipeline.schema.errors import KgError, ModelUnavailableError
from kg_pipeline.schema.memories import tokens_of
from kg_pipeline.schema.reports import Progress
from kg_pipeline.schema.results import Memory

_KEYWORD_WEIGHT = 0.3
_WHOLE_WEIGHT = 0.2
"""Of the whole memory under its headings, against its nearest facet."""
_TRIGGERED = 1.0
_CROWDING = 0.04
"""Taken off for each better memory of the same section, so that one long list does not fill the answer."""
_UNASKED, _UNASKED_BY_KEYWORDS = 0.4, 0.25
"""Nobody asked before an action, so a rule without its trigger must score this much to speak up."""
_HERE_DOCUMENT = re.compile(r"""<<-?\s*['"]?(\w+)\b['"]?(.*)\n(?:.*\n)*?[ \t]*\1\b""")
_SHELL = re.compile(r"""(?s)\b(?:ba|z)?sh\s+-[a-z]*c\s+(?:"((?:\\.|[^"\\])*)"|'([^']*)')""")
_QUOTED = re.compile(r"""(?s)"(?:\\.|[^"\\])*"|(?<!\w)'[^']*'""")
_PREAMBLE = re.compile(r"^(?:\w+=\S*\s+|sudo\s+)*(?:(git)(?:\s+-[cC]\s+\S+|\s+--\S+)+)?")
_MOST_STEPS = 20


def recall(
    snapshot: Snapshot, query: str, action: str, k: int, budget: int, asker: dict[str, str | None], progress: Progress
) -> list[Memory]:
    """`asker` has the `agent` and the `user`. A scoped memory is recalled only for those whom it names."""
    query, action = query.strip(), action.strip()
    if not query and not action:
        raise KgError('Give a question or an action: `kg recall "how do I release?"`, or `--action "git push"`.')
    if k < 1 or budget < 1:
        raise KgError("k and the budget must be 1 or more.")
    rows = snapshot["memories"].to_dicts()
    rows = [row for row in rows if all(row[role] in (None, name) for role, name in asker.items())]
    if not rows:
        return []
    steps = _steps(action)
    request = " ".join([query, *steps]).strip()
    scores = _keyword_shares(request, rows)
    named = {name for row in rows for name in row["triggers"]}
    heads = [step.partition(" -")[0] for step in steps]
    if vectors := _vectors(snapshot, request, progress):
        settings = Memories(**snapshot.manifest.details["memories"]["settings"])
        triggers = with_open(BUILT_IN | settings.triggers, named)
        fired = triggers_of_actions(heads, triggers, settings.trigger_threshold, vectors) if heads else set()
        scores, floor = _KEYWORD_WEIGHT * scores + _nearness(request, rows, vectors), _UNASKED
    else:
        commands = [set(terms_in(head)) for head in heads]
        fired = {name for name in named if any(map(set(terms_in(name)).issubset, commands))}
        floor = _UNASKED_BY_KEYWORDS
    scores += [_TRIGGERED * bool(fired.intersection(row["triggers"])) for row in rows]
    ranked = sorted(zip(scores.tolist(), rows, strict=True), key=lambda pair: -pair[0])
    if not query:
        # A rule that has its own moment waits for it, however alike `git push` and `git commit` sound.
        ranked = [(score, row) for score, row in ranked if not row["triggers"] or fired.intersection(row["triggers"])]
    return _within(_spread([pair for pair in ranked if pair[0] > (0 if query else floor)]), k, budget)


def _keyword_shares(request: str, rows: list[Row]) -> np.ndarray:
    """Indexed for each request, as who asks decides which memories count, and they are few."""
    words = [" ".join([headings_of(row), row["text"], *row["examples"]]) for row in rows]
    things = pl.DataFrame({"key": words, "words": words}).with_row_index("row")
    return Keywords.of(things).shares(terms_in(request))


def _steps(action: str) -> list[str]:
    """The commands of a shell line, without quoted arguments: a commit's message says nothing of what a commit is."""
    line = _SHELL.sub(r"\1\2", _HERE_DOCUMENT.sub(r"\2", action))
    # Empty quotes hold an argument's place, or `git -C "$REPO" push` would lose its verb.
    parts = (part.strip() for part in re.split(r"&&|[;|\n]", _QUOTED.sub('""', line)))
    steps = (" ".join(_PREAMBLE.sub(r"\1", part).replace('""', " ").split()) for part in parts)
    return [step for step in dict.fromkeys(steps) if step and not step.startswith("cd ")][-_MOST_STEPS:]


def _vectors(snapshot: Snapshot, request: str, progress: Progress) -> Vectors | None:
    details = snapshot.manifest.details["memories"]
    if not details["has_vectors"]:
        progress.note("Recalling by keywords alone, as the memories have no vectors. `kg status` says why.")
        return None
    model, server, _ = details["model"]
    load = cache(lambda: search_model(snapshot.paths.root, model, server, progress))
    vectors = Vectors(snapshot["memory_vectors"], load)
    try:
        vectors([request])
    except ModelUnavailableError as error:
        progress.note(f"Recalling by keywords alone. {error}")
        return None
    return vectors


def _nearness(request: str, rows: list[Row], vectors: Vectors) -> np.ndarray:
    asked = vectors([request])[0]
    facets = (vectors(facets_of(row)) @ asked for row in rows)
    return np.array([_WHOLE_WEIGHT * near[0] + (1 - _WHOLE_WEIGHT) * near.max() for near in facets])


def _spread(ranked: list[tuple[float, Row]]) -> list[Row]:
    ahead: Counter[tuple[str, str]] = Counter()
    rows = []
    for score, row in ranked:
        section = row["document"], row["section"]
        rows.append(row | {"score": round(score - _CROWDING * ahead[section], 4)})
        ahead[section] += 1
    return sorted(rows, key=lambda row: -row["score"])


def _within(ranked: list[Row], k: int, budget: int) -> list[Any]:
    """The best that fit, each rule once however many files have it."""
    chosen: dict[tuple[str, ...], Row] = {}
    for row in ranked:
        wording = (row["type"], *row["text"].casefold().rstrip(".!").split())
        if len(chosen) < k and wording not in chosen and (tokens := tokens_of(row)) <= budget:
            chosen[wording] = {name: value for name, value in row.items() if name != "examples"} | {"tokens": tokens}
            budget -= tokens
    return list(chosen.values())
