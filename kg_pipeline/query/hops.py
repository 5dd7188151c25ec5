"""From the best passages to those that the graph ties to them.

A question about "the firm that Isbet founded" matches the passage on Isbet, and the answer is in one on the firm. So
passages are scored in pairs: a good one, and one that it leads to and that has the words which it lacks.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import polars as pl

from kg_pipeline.consolidation.found import EXACT_TYPES
from kg_pipeline.consolidation.names import name_key
from kg_pipeline.extraction.english import FUNCTION_WORDS, words
from kg_pipeline.model.stems import stem
from kg_pipeline.query.snapshot import Snapshot

_SEEDS = 3
_NAMED_IN_QUERY, _TITLE, _ENTITY = 0.3, 0.5, 0.6
"""Weights, where the best match by keywords and the best by meaning each count 1."""
_MOST_LINKED = 200
_LONGEST_TITLE = 8
_EMPTY_WORDS = FUNCTION_WORDS | words("what which who whom whose when where how")
_QUALIFIER = re.compile(r"\s*\([^()]*\)$")

Scores = dict[int, float]
"""By a passage's row."""


class Hit(NamedTuple):
    score: float
    source: int | None = None
    """The passage that led to it."""
    through: str | None = None
    """The name that the two share."""


class Hops:
    def __init__(self, snapshot: Snapshot, passages: pl.DataFrame) -> None:
        self._snapshot, self._passages = snapshot, passages.with_row_index("row")
        self._titled: dict[str, list[int]] = defaultdict(list)
        for title, rows in self._passages.drop_nulls("title").group_by("title").agg("row").iter_rows():
            key = name_key(_QUALIFIER.sub("", title))
            if len(key) > 2 and len(rows) <= _MOST_LINKED and not FUNCTION_WORDS.issuperset(key.split()):
                self._titled[key] += rows

    def rank(self, query: str, direct: Scores, by_keywords: Callable[[str], Scores]) -> dict[int, Hit]:
        asked = dict(self._titles_in(query))
        direct = {row: direct.get(row, 0) + _NAMED_IN_QUERY * (row in asked) for row in {*direct, *asked}}
        hits = {row: Hit(score) for row, score in direct.items()}
        for seed in sorted(direct, key=lambda row: (-direct[row], row))[:_SEEDS]:
            passage = self._passages.row(seed, named=True)
            has = {stem(word) for word in content_words(passage["words"])}
            rest = by_keywords(" ".join(word for word in content_words(query) if stem(word) not in has))
            gains = {row: Hit(score) for row, score in rest.items()}
            for links in (self._by_title(passage["text"], asked), self._by_entity(passage, query)):
                for row, (weight, name) in links.items():
                    so_far = gains.get(row, Hit(0))
                    gains[row] = Hit(so_far.score + weight, seed, so_far.through or name)
            gains.pop(seed, None)
            pairs = {row: direct[seed] + gain.score + _NAMED_IN_QUERY * (row in asked) for row, gain in gains.items()}
            for row, score in pairs.items():
                if score > hits.get(row, Hit(0)).score:
                    hits[row] = gains[row]._replace(score=score)
            # A pair is shown from its start.
            if (best := max(pairs.values(), default=0) + 0.01) > hits[seed].score:
                hits[seed] = Hit(best)
        return hits

    def _titles_in(self, text: str) -> Iterator[tuple[int, str]]:
        tokens = name_key(text).split()
        for start in range(len(tokens)):
            for end in range(start + 1, min(start + _LONGEST_TITLE, len(tokens)) + 1):
                title = " ".join(tokens[start:end])
                yield from ((row, title) for row in self._titled.get(title, ()))

    def _by_title(self, text: str, asked: dict[int, str]) -> dict[int, tuple[float, str]]:
        titles = self._passages["title"]
        return {row: (_TITLE, titles[row]) for row, _ in self._titles_in(text) if row not in asked}

    def _by_entity(self, passage: dict[str, object], query: str) -> dict[int, tuple[float, str]]:
        """The rarer an entity, the more it ties. One that the question names leads nowhere new."""
        mentions, asked = self._snapshot["mentions"], f" {name_key(query)} "
        inside = pl.col("start").is_between(pl.lit(passage["start"]), pl.lit(passage["end"]), "left")
        here = mentions.filter(inside, ~pl.col("type").is_in(sorted(EXACT_TYPES)), document=passage["document"])
        entities = self._snapshot["entities"].filter(pl.col("id").is_in(here["entity"].implode()))
        names = {
            identifier: name
            for identifier, name, aliases in entities.select("id", "name", "aliases").iter_rows()
            if not any(f" {name_key(spelling)} " in asked for spelling in (name, *aliases))
        }
        elsewhere = mentions.filter(pl.col("entity").is_in(list(names))).select("entity", "document", at="start")
        rare = elsewhere.filter(pl.col("document").n_unique().over("entity") <= _MOST_LINKED)
        spans = self._passages.filter(pl.col("document").is_in(rare["document"].implode()))
        placed = rare.sort("at").join_asof(
            spans.select("row", "document", "start").sort("start"),
            left_on="at",
            right_on="start",
            by="document",
            check_sortedness=False,
        )
        links: dict[int, tuple[float, str]] = {}
        for entity, rows in placed.drop_nulls("row").group_by("entity").agg(pl.col("row").unique()).iter_rows():
            link = _ENTITY * (1 - math.log(len(rows)) / math.log(self._passages.height + 1)), names[entity]
            links |= {row: max(link, links.get(row, link)) for row in rows}
        return links


def content_words(text: str) -> list[str]:
    return [word for word in re.findall(r"\w+", text.casefold()) if word not in _EMPTY_WORDS]
