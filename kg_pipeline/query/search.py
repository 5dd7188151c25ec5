"""Search by keywords and by meaning at once, and then through the graph.

A question about "the firm that Isbet founded" matches the passage on Isbet, and the answer is in one on the firm. So
passages are scored in pairs: a good one, and one that it leads to and that has the words which it lacks.
"""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kg_pipeline.publish.keywords import KINDS, Kind, terms_of, words_of
from kg_pipeline.query import links
from kg_pipeline.query.excerpts import best_sentences
from kg_pipeline.query.lookup import Row, decoded, with_evidence
from kg_pipeline.query.matching import Filters, Matches, allowed_rows, keywords_of, match, terms_in
from kg_pipeline.query.snapshot import Snapshot, decisions_on
from kg_pipeline.resolve.findings import EXACT_TYPES
from kg_pipeline.schema.errors import KgError, check_choice
from kg_pipeline.schema.query_results import Hit, Via
from kg_pipeline.schema.reports import Progress

_SEEDS = 3
_TITLE_IN_QUERY, _ENTITY_IN_QUERY, _TITLE, _ENTITY = 0.3, 0.2, 0.5, 0.6
"""Weights, where the best match by keywords and the best by meaning each count 1."""
_FULL_NEED, _LEAST_NEED = 0.25, 0.3
"""Pairs count in full once the best passage lacks this share of the question, and never for less than that."""
_MOST_PASSAGES_OF_A_TITLE = 200
_LEAST_COSINE = 0.2
_OF_DECISIONS = re.compile(
    r"(?i)\b(?:vot(?:es?|ed|ing)|decid\w+|decisions?|resolved|resolutions?|agreed|approved|outcome)\b"
)
_DECIDES = 0.7
"""For a passage that holds a decision, when that is what is asked for. A list of "voting members" holds none."""


class _Tie(NamedTuple):
    rows: np.ndarray
    weight: float
    name: str


class _Hops:
    """Scores for every passage, and how each was reached."""

    def __init__(self, snapshot: Snapshot, query: str, matches: Matches, allowed: np.ndarray) -> None:
        self._passages, self._entities = snapshot.table("passages"), snapshot.table("entities")
        self._snapshot, self._keywords = snapshot, keywords_of(snapshot, "passages")
        self._allowed, self._terms = allowed, set(terms_in(query))
        words = words_of(query)
        titles = self._by_title(words, _TITLE_IN_QUERY)
        self._named = self._named_in(words)
        self._of_question = self._by_entity(self._named, _ENTITY_IN_QUERY)
        self._is_titled = self._strongest(titles) > 0
        self._bonus = self._strongest(titles + self._of_question)
        self._best_keywords = max(matches.keywords.max(initial=0), 1e-9)
        self._direct = matches.fused + self._bonus
        self.scores = self._direct.copy()
        self._seed_of = np.full(allowed.size, -1)
        self._ties: dict[int, list[_Tie]] = {}
        lacking = {seed: self._lacking(seed) for seed in best_rows(self._direct, _SEEDS)}
        # If one passage has all that was asked, it needs no second, and what it leads to comes after the matches.
        whole, least = self._weight(self._terms), min(map(self._weight, lacking.values()), default=0)
        need = max(min(least / (whole or 1) / _FULL_NEED, 1), _LEAST_NEED)
        for seed, terms in lacking.items():
            self._follow(seed, terms, need)

    def via(self, row: int) -> Via | None:
        seed = int(self._seed_of[row])
        if tie := _best_with(row, self._ties.get(seed, [])):
            return Via(document=self._passages.row(seed)["document"], name=tie.name)
        tie = _best_with(row, self._of_question)
        return Via(document=None, name=tie.name) if tie else None

    def _lacking(self, seed: int) -> set[str]:
        passage = self._passages.row(seed)
        return self._terms - set(terms_of([*words_of(passage["text"]), *words_of(passage["title"] or "")]))

    def _weight(self, terms: set[str]) -> float:
        return math.fsum(map(self._keywords.rarity, terms))

    def _follow(self, seed: int, lacking: set[str], need: float) -> None:
        gain = self._keywords.scores(lacking)
        gain /= self._best_keywords
        titles = self._by_title(words_of(self._passages.row(seed)["text"]), _TITLE)
        # An entity that the question names leads nowhere new.
        others = [row for row in links.entities_in(self._snapshot, seed).tolist() if row not in self._named]
        entities = self._by_entity(others, _ENTITY)
        if titles:
            gain += self._strongest(titles) * ~self._is_titled
        gain += self._strongest(entities)
        gain[seed] = 0
        rows = np.flatnonzero((gain > 0) & self._allowed)
        pairs = (self._direct[seed] + gain[rows] + self._bonus[rows]) * need
        is_better = pairs > self.scores[rows]
        self.scores[rows[is_better]], self._seed_of[rows[is_better]] = pairs[is_better], seed
        self._ties[seed] = titles + entities
        # A pair is shown from its start.
        if (best := pairs.max(initial=0) + 0.01) > self.scores[seed]:
            self.scores[seed], self._seed_of[seed] = best, -1

    def _named_in(self, words: Sequence[str]) -> list[int]:
        """The entities of the longest names: "New York Times" does not name New York."""
        found = links.names_in(self._snapshot, words)
        longest = (rows for span, rows in found if not any(set(span) < set(other) for other, _ in found))
        return sorted({row for rows in longest for row in rows.tolist()})

    def _by_title(self, words: Sequence[str], weight: float) -> list[_Tie]:
        titled = (rows for _, rows in links.titles_in(self._snapshot, words) if rows.size <= _MOST_PASSAGES_OF_A_TITLE)
        return [_Tie(rows, weight, self._passages.row(rows[0])["title"]) for rows in titled]

    def _by_entity(self, entities: list[int], weight: float) -> list[_Tie]:
        """The rarer an entity, the more it ties."""
        ties, (ids, names, types) = [], self._entities.at(entities, ["id", "name", "type"])
        for rows, name, type in zip(links.passages_with(self._snapshot, ids), names, types, strict=True):
            if rows.size and type not in EXACT_TYPES:
                rarity = 1 - math.log(rows.size) / math.log(self._passages.height + 1)
                ties.append(_Tie(rows, weight * rarity, name))
        return ties

    def _strongest(self, ties: list[_Tie]) -> np.ndarray:
        weights = np.zeros(self._allowed.size)
        for tie in ties:
            rows = tie.rows[self._allowed[tie.rows]]
            weights[rows] = np.maximum(weights[rows], tie.weight)
        return weights


def _best_with(row: int, ties: list[_Tie]) -> _Tie | None:
    return max((tie for tie in ties if row in tie.rows), key=lambda tie: tie.weight, default=None)


def best_rows(scores: np.ndarray, k: int) -> list[int]:
    """Of those above 0. Equal ones keep the table's order."""
    rows = np.flatnonzero(scores > 0)
    if rows.size > k:
        rows = rows[scores[rows] >= np.partition(scores[rows], -k)[-k]]
    return list(rows[np.argsort(-scores[rows], kind="stable")][:k].tolist())


def search(
    snapshot: Snapshot,
    query: str,
    k: int,
    kind: Kind,
    filters: Filters,
    progress: Progress,
    *,
    use_graph: bool = True,
    exact: bool = False,
) -> list[Hit]:
    """`exact` does without the vectors' index, to see what that misses."""
    if not query.strip() or k < 1:
        raise KgError("Give some words to search for, and ask for at least one result.")
    check_choice("kind of result", kind, KINDS)
    allowed = allowed_rows(snapshot, kind, filters)
    matches = match(snapshot, kind, query, allowed, k, progress, exact)
    hops = _Hops(snapshot, query, matches, allowed) if kind == "passages" and use_graph else None
    scores = hops.scores if hops else matches.fused
    if kind == "passages" and _OF_DECISIONS.search(query):
        scores = scores + _DECIDES * links.holding(snapshot, "decisions") * (matches.fused > 0)
    chosen = best_rows(scores, k)
    found = snapshot.table(kind).at(chosen).with_columns(score=scores[chosen].round(6))
    if kind == "entities":
        hits = [decoded(hit, "properties") for hit in found.to_dicts()]
    elif kind == "decisions":
        hits = with_evidence(snapshot, decisions_on(found, filters.as_of), ("src", "tgt"))
    else:
        hits = with_evidence(snapshot, found)
        hits = [hit | {"sentence": one} for hit, one in zip(hits, best_sentences(snapshot, hits, query), strict=True)]
    for hit, row in zip(hits, chosen, strict=True):
        hit.pop("quote", None)
        hit |= {"matched": matches.ways(row), "via": hops and hops.via(row)}
    return [hit for hit, row in zip(hits, chosen, strict=True) if not _is_filler(hit, matches.meaning[row])]


def _is_filler(hit: Row, cosine: float) -> bool:
    """Even nonsense has a nearest neighbour."""
    return hit["matched"] == ["meaning"] and not hit["via"] and cosine < _LEAST_COSINE
