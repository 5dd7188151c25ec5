"""What can be searched for, and BM25 over it from two tables that are published with the graph.

So keywords never lag, score alike beside every vector store, and count no text that has been deleted.
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Literal

import numpy as np
import polars as pl
from Stemmer import Stemmer

from kg_pipeline.schema.ids import digest_bytes
from kg_pipeline.text.unicode import storable

# Chinese and Japanese put no spaces between words, so each sign counts as one.
_SIGN = r"\p{Han}\p{Hiragana}\p{Katakana}"
_WORD = rf"[{_SIGN}]|[\w&&[^_{_SIGN}]]+"
_SATURATION, _LENGTH_WEIGHT = 1.2, 0.75
_LONGEST = 64
_TEXTS_AT_ONCE = 20_000

Kind = Literal["passages", "entities", "decisions"]
KINDS: tuple[Kind, ...] = ("passages", "entities", "decisions")


def words_in(text: pl.Expr) -> pl.Expr:
    """A list, in lower case and without accents."""
    plain = text.str.normalize("NFKD").str.replace_all(r"[\u0300-\u036f]", "").str.normalize("NFC")
    return plain.str.to_lowercase().str.extract_all(_WORD)


@lru_cache(maxsize=16)
def words_of(text: str) -> tuple[str, ...]:
    return tuple(pl.select(words_in(pl.lit(storable(text)))).item())


def terms_of(words: Iterable[str]) -> list[str]:
    return list(Stemmer("english", 0).stemWords([word[:_LONGEST] for word in words]))


def index(things: pl.DataFrame, earlier: Sequence[pl.DataFrame] = ()) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each thing's `row, key, length`; and each `term` in order, with the `rows` that have it and its `counts`.

    `earlier` is the result for other things. Those that are still there are not read again.
    """
    if earlier:
        moves = _moves(earlier[0], things)
        new = things.join(moves, on="row", how="anti", maintain_order="left")
        found = pl.concat([_carried_over(moves, earlier[1]), _postings(new)]).sort("row")
    else:
        found = _postings(things)
    lengths = np.bincount(found["row"].to_numpy(), found["count"].to_numpy(), minlength=_height(things))
    keys = things.select("row", "key", length=lengths[things["row"].to_numpy()].astype(np.uint32))
    return keys, found.group_by("term").agg(rows="row", counts="count").sort("term")


def _height(things: pl.DataFrame) -> int:
    return int(things["row"][-1]) + 1 if things.height else 0


def _moves(before: pl.DataFrame, things: pl.DataFrame) -> pl.DataFrame:
    """The `row` that each thing has, and the one that it `had`. Of several with the same words, only the first."""
    one, other = (rows.select("key", "row").filter(pl.col("key").is_first_distinct()) for rows in (before, things))
    return other.join(one.rename({"row": "had"}), on="key")


def _carried_over(moves: pl.DataFrame, terms: pl.DataFrame) -> pl.DataFrame:
    postings = terms.explode("rows", "counts").drop_nulls()
    had = postings["rows"].to_numpy()
    now = np.full(max(had.max(initial=0), moves["had"].to_numpy().max(initial=0)) + 1, -1, np.int32)
    now[moves["had"].to_numpy()] = moves["row"].to_numpy()
    moved = postings.select(row=now[had], term="term", count="counts")
    return moved.filter(pl.col("row") >= 0).cast({"row": moves.schema["row"]})


def _postings(things: pl.DataFrame) -> pl.DataFrame:
    return pl.concat(map(_counted, things.iter_slices(_TEXTS_AT_ONCE) if things.height else [things]))


def _counted(things: pl.DataFrame) -> pl.DataFrame:
    words = things.select("row", word=words_in(pl.col("words"))).explode("word").drop_nulls()
    vocabulary = words["word"].unique()
    stems = pl.Series(terms_of(vocabulary), dtype=pl.String)
    terms = words.select("row", term=pl.col("word").replace_strict(vocabulary, stems, return_dtype=pl.String))
    return terms.group_by("row", "term").agg(count=pl.len().clip(0, 255).cast(pl.UInt8)).sort("row")


class Keywords:
    """Scores come as an array with a place for every row of the table that was indexed."""

    def __init__(self, keys: pl.DataFrame, terms: pl.DataFrame, height: int) -> None:
        self._size, self._terms = keys.height, terms["term"].to_list()
        self._starts = np.concatenate([[0], terms["rows"].list.len().cast(pl.Int64).cum_sum().to_numpy()])
        self._rows, self._counts = (terms[name].explode().drop_nulls().to_numpy() for name in ("rows", "counts"))
        lengths = np.zeros(height, np.float32)
        lengths[keys["row"].to_numpy()] = keys["length"].to_numpy()
        usual = max(lengths.sum(dtype=np.float64) / max(keys.height, 1), 1)
        self._damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * lengths / usual)

    def rarity(self, term: str) -> float:
        """0 for a term that nothing has."""
        holders = self._postings(term)[0].size
        return self._rarity(holders) if holders else 0.0

    def scores(self, terms: Iterable[str]) -> np.ndarray:
        scores = np.zeros(self._damping.size)
        for term in sorted(set(terms)):
            rows, counts = self._postings(term)
            scores[rows] += self.rarity(term) * counts / (counts + self._damping[rows])
        return scores

    def shares(self, terms: Sequence[str]) -> np.ndarray:
        """From 0 to 1: of the score that a text with all the terms could reach, those that nothing has included."""
        most = sum(self._rarity(self._postings(term)[0].size) for term in sorted(set(terms)))
        return np.asarray(self.scores(terms) / (most or 1))

    def _rarity(self, holders: int) -> float:
        return float(np.log(1 + (self._size - holders + 0.5) / (holders + 0.5)))

    def _postings(self, term: str) -> tuple[np.ndarray, np.ndarray]:
        at = bisect_left(self._terms, term)
        is_there = at < len(self._terms) and self._terms[at] == term
        found = slice(self._starts[at], self._starts[at + is_there])
        return self._rows[found], self._counts[found]


def searchable(kind: Kind, table: pl.DataFrame) -> pl.DataFrame:
    """For each thing: its `row` in the table, its `words`, and their hash as its `key`."""
    rows = table.with_row_index("row")
    if kind == "passages":
        words = pl.concat_str("title", "text", separator="\n", ignore_nulls=True)
    elif kind == "entities":
        rows = rows.filter(pl.col("type") != "url")
        words = pl.concat_list("name", "aliases").list.join(", ")
    else:
        words = pl.col("text").fill_null("")
    return _keyed(rows.select("row", words=words))


def embeddable(kind: Kind, table: pl.DataFrame) -> pl.DataFrame:
    """The same, but with a vector for each of an entity's names, so that no threshold or view needs a new one."""
    if kind != "entities":
        return searchable(kind, table)
    rows = table.with_row_index("row").filter(pl.col("type") != "url")
    return _keyed(rows.select("row", words=pl.concat_list("name", "aliases")).explode("words").drop_nulls())


def _keyed(rows: pl.DataFrame) -> pl.DataFrame:
    keys = [digest_bytes(text.encode()) for text in rows["words"].to_list()]
    return rows.with_columns(key=pl.Series(keys, dtype=pl.String))


def version_of(things: pl.DataFrame) -> str:
    """The same for the same words in the same rows."""
    return digest_bytes(things.select(pl.format("{} {}", "row", "key").str.join()).item().encode())
