"""What can be searched for, and BM25 over it from tables that are published with the graph.

So keywords never lag, score alike beside every vector store, and count no text that has been deleted. A table's base
has one index and its patch another, so that a small change is indexed as one.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple, Self

import numpy as np
import polars as pl
from Stemmer import Stemmer

from kg_pipeline.schema.ids import digest_bytes
from kg_pipeline.schema.patches import GONE
from kg_pipeline.schema.tables import Tables
from kg_pipeline.store.derived import Derived, Receipt
from kg_pipeline.text.unicode import storable

# Chinese and Japanese put no spaces between words, so each sign counts as one.
_SIGN = r"\p{Han}\p{Hiragana}\p{Katakana}"
_WORD = rf"[{_SIGN}]|[\w&&[^_{_SIGN}]]+"
_PLAIN_WORD = re.compile("[a-z0-9]+")
_SATURATION, _LENGTH_WEIGHT = 1.2, 0.75
_LONGEST = 64
_TEXTS_AT_ONCE = 5_000

Kind = Literal["passages", "entities", "decisions"]
KINDS: tuple[Kind, ...] = ("passages", "entities", "decisions")


class Index(NamedTuple):
    keys: pl.DataFrame
    """Each thing's `row`, `key` and `length`."""
    terms: pl.DataFrame
    """Each `term` in order, with the `rows` that have it and its `counts`."""


def words_in(text: pl.Expr) -> pl.Expr:
    """A list, in lower case and without accents."""
    plain = text.str.normalize("NFKD").str.replace_all(r"[\u0300-\u036f]", "").str.normalize("NFC")
    return plain.str.to_lowercase().str.extract_all(_WORD)


@lru_cache(maxsize=16)
def words_of(text: str) -> tuple[str, ...]:
    # The same words, without the cost of starting a query.
    if text.isascii():
        return tuple(_PLAIN_WORD.findall(text.lower()))
    return tuple(pl.select(words_in(pl.lit(storable(text)))).item())


def terms_of(words: Iterable[str]) -> list[str]:
    return list(Stemmer("english", 0).stemWords([word[:_LONGEST] for word in words]))


def index_tables(kind: Kind) -> list[tuple[str, str]]:
    """The names of the `Index` of the kind's base, and of that of its patch."""
    return [(f"{part}_keys", f"{part}_terms") for part in (kind, f"{kind}_patch")]


def stored(derived: Derived, kind: Kind, manifest: Receipt) -> list[Index]:
    names = (pair for pair in index_tables(kind) if pair[0] in manifest.tables)
    return [Index(*(derived.read(manifest, name) for name in pair)) for pair in names]


def bring_up_to_date(derived: Derived, kind: Kind, state: Receipt, last: Receipt) -> tuple[dict[str, str], Tables]:
    """The generations of the indexes that stay as `last` published them, and the tables of the others."""
    kept: dict[str, str] = {}
    new: Tables = {}
    indexed = last.tables.get(kind, "").split(".")
    for n, (part, names) in enumerate(zip(derived.parts(state, kind), index_tables(kind), strict=False)):
        if part.generation not in indexed[n : n + 1]:
            things = searchable(kind, part.read(None))
            if names[0] not in last.tables or not _is_of(derived.read(last, names[0]), things):
                # A new base takes its texts from both, and a patch nearly all from the patch before.
                earlier = (pair for pair in index_tables(kind)[n:] if pair[0] in last.tables)
                made = index(things, [Index(*(derived.read(last, name) for name in pair)) for pair in earlier])
                new |= dict(zip(names, made, strict=True))
                continue
        kept |= {name: last.tables[name] for name in names}
    return kept, new


def _is_of(keys: pl.DataFrame, things: pl.DataFrame) -> bool:
    return keys.select("row", "key").equals(things.select("row", "key"))


def index(things: pl.DataFrame, earlier: Sequence[Index] = ()) -> Index:
    """The things that an `earlier` index has are not read again."""
    found, new = [], things
    for keys, terms in earlier:
        moves = _moves(keys, new)
        found.append(_carried_over(moves, terms, _height(keys)))
        new = new.filter(~pl.col("row").is_in(moves["row"].implode()))
    found += map(_counted, new.iter_slices(_TEXTS_AT_ONCE) if new.height else [new])
    lengths = sum(np.bincount(some.rows, some.counts, minlength=_height(things)) for some in found)
    keys = things.select("row", "key", length=np.asarray(lengths)[things["row"].to_numpy()].astype(np.uint32))
    return Index(keys, _by_term(found, _height(things).bit_length()))


class _Found(NamedTuple):
    vocabulary: pl.Series
    terms: np.ndarray
    """Places in the vocabulary, with a row and a count for each."""
    rows: np.ndarray
    counts: np.ndarray


def _height(things: pl.DataFrame) -> int:
    return int(things["row"][-1]) + 1 if things.height else 0


def _moves(before: pl.DataFrame, things: pl.DataFrame) -> pl.DataFrame:
    """The `row` that each thing has, and the one that it `had`. Of several with the same words, only the first."""
    one, other = (rows.select("key", "row").filter(pl.col("key").is_first_distinct()) for rows in (before, things))
    return other.join(one.rename({"row": "had"}), on="key")


def _flat(terms: pl.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """How many rows each term has, and then the rows and the counts of one term after another."""
    rows, counts = (terms[name].explode().drop_nulls().to_numpy() for name in ("rows", "counts"))
    return terms["rows"].list.len().to_numpy(), rows, counts


def _carried_over(moves: pl.DataFrame, terms: pl.DataFrame, height: int) -> _Found:
    sizes, had, counts = _flat(terms)
    now = np.full(height, GONE, np.int32)
    now[moves["had"].to_numpy()] = moves["row"].to_numpy()
    stays = (rows := now[had]) != GONE
    places = np.repeat(np.arange(terms.height, dtype=np.uint32), sizes)
    return _Found(terms["term"], places[stays], rows[stays], counts[stays])


def _counted(things: pl.DataFrame) -> _Found:
    words = things.select("row", word=words_in(pl.col("words"))).explode("word").drop_nulls()
    spellings = words["word"].unique()
    stems = pl.Series("term", terms_of(spellings), pl.String)
    places = words["word"].replace_strict(spellings, stems.rank("dense") - 1, return_dtype=pl.UInt64).to_numpy()
    pairs, counts = np.unique(places << 32 | words["row"].to_numpy(), return_counts=True)
    terms, rows = (pairs >> 32).astype(np.uint32), pairs.astype(np.uint32)
    return _Found(stems.unique().sort(), terms, rows, np.minimum(counts, 255).astype(np.uint8))


def _by_term(found: list[_Found], row_bits: int) -> pl.DataFrame:
    vocabulary = pl.concat(some.vocabulary for some in found).unique().sort()
    # As one number each, postings sort in place, and many times as fast.
    packed, end = np.empty(sum(len(some.rows) for some in found), np.uint64), 0
    for some in found:
        places = vocabulary.search_sorted(some.vocabulary).to_numpy().astype(np.uint64) << row_bits + 8
        packed[end : (end := end + len(some.rows))] = (
            places[some.terms] | some.rows.astype(np.uint64) << 8 | some.counts
        )
    packed.sort()
    postings = pl.DataFrame(
        {
            "term": pl.Series((packed >> row_bits + 8).astype(np.uint32)).set_sorted(),
            "rows": (packed >> 8).astype(np.uint32) & 2**row_bits - 1,
            "counts": packed.astype(np.uint8),
        }
    )
    terms = postings.group_by("term", maintain_order=True).agg("rows", "counts")
    return terms.with_columns(vocabulary.gather(terms["term"]))


class Postings:
    """An `Index`, made ready for questions."""

    def __init__(self, keys: pl.DataFrame, terms: pl.DataFrame) -> None:
        self.rows, self.lengths = keys["row"].to_numpy(), keys["length"].to_numpy()
        sizes, self._rows, self._counts = _flat(terms)
        self._terms, self._starts = terms["term"].to_list(), np.concatenate([[0], sizes.cumsum(dtype=np.int64)])

    def of(self, term: str) -> tuple[np.ndarray, np.ndarray]:
        at = bisect_left(self._terms, term)
        is_there = at < len(self._terms) and self._terms[at] == term
        found = slice(self._starts[at], self._starts[at + is_there])
        return self._rows[found], self._counts[found]


class Keywords:
    """Scores come as an array with a place for every row of the table. Rows that are gone count for nothing."""

    def __init__(self, parts: Sequence[tuple[Postings, np.ndarray]]) -> None:
        """Each with the `places` of its part of the table."""
        self._parts, self._size = parts, 0
        lengths = np.zeros(sum(np.count_nonzero(places != GONE) for _, places in parts), np.float32)
        for postings, places in parts:
            stays = (rows := places[postings.rows]) != GONE
            lengths[rows[stays]] = postings.lengths[stays]
            self._size += int(np.count_nonzero(stays))
        usual = max(lengths.sum(dtype=np.float64) / max(self._size, 1), 1)
        self._damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * lengths / usual)

    @classmethod
    def of(cls, things: pl.DataFrame) -> Self:
        return cls([(Postings(*index(things)), np.arange(things.height))])

    def rarity(self, term: str) -> float:
        """0 for a term that nothing has."""
        holders = self._postings(term)[0].size
        return self._rarity(holders) if holders else 0.0

    def scores(self, terms: Iterable[str]) -> np.ndarray:
        scores = np.zeros(self._damping.size)
        for term in sorted(set(terms)):
            rows, counts = self._postings(term)
            scores[rows] += self._rarity(rows.size) * counts / (counts + self._damping[rows])
        return scores

    def shares(self, terms: Sequence[str]) -> np.ndarray:
        """From 0 to 1: of the score that a text with all the terms could reach, those that nothing has included."""
        most = sum(self._rarity(self._postings(term)[0].size) for term in sorted(set(terms)))
        return np.asarray(self.scores(terms) / (most or 1))

    def _rarity(self, holders: int) -> float:
        return float(np.log(1 + (self._size - holders + 0.5) / (holders + 0.5)))

    def _postings(self, term: str) -> tuple[np.ndarray, np.ndarray]:
        found = [(places, *postings.of(term)) for postings, places in self._parts]
        rows = np.concatenate([places.take(rows) for places, rows, _ in found]).astype(np.intp)
        return rows[rows != GONE], np.concatenate([counts for *_, counts in found])[rows != GONE]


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
    keys = [
        digest_bytes(text)
        for some in rows.iter_slices(_TEXTS_AT_ONCE)
        for text in some["words"].cast(pl.Binary).to_list()
    ]
    return rows.with_columns(key=pl.Series(keys, dtype=pl.String))
