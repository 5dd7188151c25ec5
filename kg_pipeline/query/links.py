"""Which passages mention which entities, and which names and titles a text contains. Both go by their rows."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from kg_pipeline.publish.keywords import words_in
from kg_pipeline.query.snapshot import Snapshot
from kg_pipeline.resolve.findings import EXACT_TYPES
from kg_pipeline.text.english import FUNCTION_WORDS

_QUALIFIER = r"\s*\([^()]*\)$"


class Phrases:
    """Rows by a phrase of theirs, to be found in a list of words."""

    def __init__(self, phrases: pl.DataFrame) -> None:
        worded = phrases.select("row", words=words_in(pl.col("phrase")))
        says_something = pl.col("words").list.eval(~pl.element().is_in(sorted(FUNCTION_WORDS))).list.any()
        keyed = worded.filter(says_something).select("row", key=pl.col("words").list.join(" ")).unique()
        keyed = keyed.filter(pl.col("key").str.len_chars() > 1).sort("key", "row")
        self._keys, self._rows = keyed["key"].to_list(), keyed["row"].to_numpy()

    def within(self, words: Sequence[str]) -> Iterator[tuple[range, np.ndarray]]:
        """Each phrase that the words contain: where, and whose it is."""
        for start in range(len(words)):
            for end in range(start + 1, len(words) + 1):
                first = bisect_left(self._keys, phrase := " ".join(words[start:end]))
                if first == len(self._keys) or not self._keys[first].startswith(phrase):
                    break
                if self._keys[first] == phrase:
                    yield range(start, end), self._rows[first : bisect_right(self._keys, phrase, first)]


class _Lists:
    def __init__(self, pairs: pl.DataFrame, key: str, value: str) -> None:
        ordered = pairs.sort(key, value)
        self.keys, self.values = ordered[key].to_numpy(), ordered[value].to_numpy()

    def __getitem__(self, key: int) -> np.ndarray:
        first, end = np.searchsorted(self.keys, np.array([key, key + 1], self.keys.dtype))
        return self.values[first:end]


class Links:
    def __init__(self, passages: pl.DataFrame, entities: pl.DataFrame, mentions: pl.DataFrame) -> None:
        passages, entities = passages.with_row_index("row"), entities.with_row_index("row")
        self.size = passages.height
        self.is_exact = entities["type"].is_in(sorted(EXACT_TYPES)).to_numpy()
        spans = passages.select("document", "start", "end", passage="row").sort("document", "start")
        pairs = (
            mentions.join(entities.select("row", entity="id"), on="entity")
            .sort("start")
            .join_asof(spans, on="start", by="document", check_sortedness=False)
            .filter(pl.col("start") < pl.col("end"))
            .select("passage", entity="row")
            .unique()
        )
        self.entities_in, self.passages_with = _Lists(pairs, "passage", "entity"), _Lists(pairs, "entity", "passage")
        self.titles = Phrases(passages.select("row", phrase=pl.col("title").str.replace(_QUALIFIER, "")).drop_nulls())
        things = entities.filter(~self.is_exact)
        self.names = Phrases(things.select("row", phrase=pl.concat_list("name", "aliases")).explode("phrase"))

    def mention_any(self, is_chosen: np.ndarray) -> np.ndarray:
        """For each passage, whether it mentions one of the chosen entities."""
        found = np.zeros(self.size, bool)
        found[self.entities_in.keys[is_chosen[self.entities_in.values]]] = True
        return found


def links_of(snapshot: Snapshot) -> Links:
    def link() -> Links:
        mentions = snapshot.rows("mentions", columns=["document", "start", "entity"])
        return Links(snapshot["passages"], snapshot["entities"], mentions)

    return snapshot.kept("links", ["passages", "entities", "mentions"], link)
