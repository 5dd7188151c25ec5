"""What a document's reading takes from all the others, such as the type that most of them give a name.

Each document casts votes, and asks questions of their sums. Both are kept, so that some documents can be read without
the rest, and so that it is known which of the rest would now get another answer.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property

import polars as pl

from kg_pipeline.schema.tables import SCHEMAS, among, table

Answer = Callable[[str], str | None]
Ask = Callable[[str, str], str | None]
"""For a document, about a key."""
_Sums = tuple[list[str], list[str], list[int]]
"""Keys in order, with values and their weights."""
_FEW_KEYS, _MANY_VOTES = 5, 50_000
"""For so few questions, a scan of so many votes each is quicker than summing them all."""


class Tally:
    def __init__(self, topics: Sequence[str], votes: Sequence[pl.DataFrame]) -> None:
        """The first `votes` are those of the documents that are not being read."""
        self.topics, self._votes = topics, votes
        self._scans = _FEW_KEYS if votes[0].height > _MANY_VOTES else 0

    def __getitem__(self, key: str) -> dict[str, int]:
        """The weight of each value."""
        if self._scans and key in self._own_keys:
            keys, values, weights = self._own_sums
        elif self._scans:
            self._scans -= 1
            keys, values, weights = self._summed(pl.col("key") == key)
        else:
            keys, values, weights = self._sums
        rows = slice(bisect_left(keys, key), bisect_right(keys, key))
        return dict(zip(values[rows], weights[rows], strict=True))

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(self._sums[0]))

    @cached_property
    def _sums(self) -> _Sums:
        return self._summed(pl.lit(True))

    @cached_property
    def _own_keys(self) -> set[str]:
        """Documents mostly ask about what they have voted on."""
        return {key for frame in self._votes[1:] for key in frame["key"].unique().to_list()}

    @cached_property
    def _own_sums(self) -> _Sums:
        return self._summed(among("key", self._own_keys))

    def _summed(self, is_wanted: pl.Expr) -> _Sums:
        votes = pl.concat(self._votes).filter(is_wanted).filter(pl.col("topic").is_in(self.topics))
        sums = votes.group_by("key", "value").agg(pl.col("weight").sum()).filter(pl.col("weight") > 0)
        keys, values, weights = (column.to_list() for column in sums.sort("key", "value"))
        return keys, values, weights


class Tallies:
    def __init__(self, others: pl.DataFrame | None = None) -> None:
        """`others` are the votes of the documents that are not being read."""
        self._others = table("kept_votes") if others is None else others
        self._cast: list[pl.DataFrame] = [table("kept_votes")]
        self._questions: dict[str, tuple[Answer, Tally | None]] = {}
        self._asked: set[tuple[str, str, str, str | None]] = set()

    def cast(self, topic: str, votes: pl.DataFrame, *, after: Tally | None = None) -> Tally:
        """Each has a `document`, a `key`, a `value` and a `weight`. They may add to those of another tally."""
        if votes.height:
            self._cast.append(votes.select("document", pl.lit(topic).alias("topic"), "key", "value", "weight"))
        return Tally([*(after.topics if after else ()), topic], [self._others, *self._cast])

    def name(self, topic: str, votes: Iterable[tuple[str, str, str]]) -> Tally:
        """Where all that counts is which values a key has. Each vote is a document, a key and a value."""
        named = pl.DataFrame(list(set(votes)), dict.fromkeys(("document", "key", "value"), pl.String), orient="row")
        return self.cast(topic, named.insert_column(3, pl.Series("weight", [1] * named.height, pl.Int64)))

    def question(self, topic: str, answer: Answer, tally: Tally | None = None) -> Ask:
        """With a tally, the answer about a key goes by that key's votes alone."""
        self._questions[topic] = (remembered := cache(answer)), tally

        def ask(document: str, key: str) -> str | None:
            self._asked.add((document, topic, key, answered := remembered(key)))
            return answered

        return ask

    def gathered(self, topic: str, keys: Iterable[tuple[str, str]]) -> Ask:
        """Whether any document has a key."""
        tally = self.name(topic, ((document, key, "") for document, key in keys))
        return self.question(topic, lambda key: "yes" if tally[key] else None, tally)

    @property
    def votes(self) -> pl.DataFrame:
        sums = pl.concat(self._cast).lazy().group_by("document", "topic", "key", "value").agg(pl.col("weight").sum())
        return sums.filter(pl.col("weight") != 0).sort(pl.all()).collect()

    @property
    def lookups(self) -> pl.DataFrame:
        return pl.DataFrame(list(self._asked), SCHEMAS["kept_lookups"], orient="row").sort(pl.all())

    def misinformed(self, lookups: pl.DataFrame, withdrawn: pl.DataFrame) -> set[str]:
        """Of the other documents, which made these lookups, those that would now be told otherwise.

        `withdrawn` are the votes that the documents which were read, or are gone, had cast before.
        """
        documents: set[str] = set()
        touched = pl.concat([*self._cast, withdrawn]) if lookups.height else withdrawn
        for (topic,), asked in lookups.partition_by("topic", as_dict=True).items():
            answer, tally = self._questions[topic]
            if tally:
                keys = touched.filter(pl.col("topic").is_in(tally.topics))["key"]
                asked = asked.filter(pl.col("key").is_in(keys.implode()))
            now = {key: answer(key) for key in asked["key"].unique()}
            is_wrong = pl.col("key").replace_strict(now, return_dtype=pl.String).ne_missing(pl.col("answer"))
            documents.update(asked.filter(is_wrong)["document"] if now else ())
        return documents
