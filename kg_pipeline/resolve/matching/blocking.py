"""The pairs worth comparing, found by keys that only a likely pair shares, so that their number follows the names'."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import combinations, groupby, product
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view
from rapidfuzz.distance import OSA

from kg_pipeline.resolve.matching.comparison import acronyms_of, letters_of
from kg_pipeline.resolve.matching.names import LITERAL_TYPES, PARTING, PERSON, Name
from kg_pipeline.resolve.matching.words import LINKS, formal_names
from kg_pipeline.schema.ids import digest
from kg_pipeline.schema.patches import rows_of

_DIMENSIONS = 128
_WINDOW = 64
_BATCH = 2048
_NEAREST = 3
_FARTHEST = 8
"""The squared distance that two changed letters make."""
_LONGEST = 100
LARGEST_BLOCK = 60
_MOST_RIVALS = 12
_LONGEST_PART = 8


_ALIKE, _SAME_ID, _FORWARDS, _BACKWARDS = (PARTING + mark for mark in "=#><")
"""How a block begins, unless it is one that short names seek and longer ones hold."""
BLOCK_ORDER = ("block", "name", "is_sought")
Pair = tuple[str, str]
"""Of names' ids, the lower first."""


class Candidates(NamedTuple):
    anywhere: set[Pair]
    together: set[Pair]
    """Pairs from blocks that are too full, which count only in the documents that use both."""
    crowded: set[str]
    """Short names that too many longer ones could be meant by."""


def blocks_of(names: Iterable[Name]) -> pl.DataFrame:
    """As rows of `kept_blocks`, in no order."""
    ids, held, sought = [], [], []
    for name in names:
        keys = [*_held_keys(name), *[_ALIKE + key for key in _shared_keys(name)]]
        if name.identity:
            keys.append(_SAME_ID + digest(name.type, name.identity))
        if name.type not in LITERAL_TYPES and 5 <= len(text := " ".join(name.core)) <= _LONGEST:
            keys += _FORWARDS + text, _BACKWARDS + text[::-1]
        ids.append(name.id)
        # Polars is ten times as quick to split texts as to take lists.
        held.append("\n".join(keys))
        sought.append("\n".join(set(_sought_keys(name))) or None)
    rows = pl.DataFrame({"name": ids * 2, "block": held + sought}, dict.fromkeys(("name", "block"), pl.String))
    rows = rows.select(pl.col("block").str.split("\n"), "name", is_sought=pl.int_range(pl.len()) >= len(ids))
    return rows.explode("block").drop_nulls()


def candidates(
    blocks: pl.DataFrame, uses_of: Callable[[Iterable[str]], pl.DataFrame], among: Collection[str] | None = None
) -> Candidates:
    """The pairs that some of the sorted `blocks` give, or all. `uses_of` gives each `name` with each `document`."""
    found = Candidates(set(_spelled_nearly(blocks, among)), set(), set())
    rows = blocks if among is None else rows_of(blocks, "block", among)
    block, crowded = pl.col("block"), []
    is_shared = (block == block.shift()) | (block == block.shift(-1))
    is_live = block.str.head(2).is_in([_ALIKE, _SAME_ID]) | block.is_in(block.filter("is_sought").implode())
    for key, group in groupby(rows.filter(is_shared).filter(is_live).iter_rows(), itemgetter(0)):
        shorts, longs = list[str](), list[str]()
        for _, name, is_sought in group:
            (shorts if is_sought else longs).append(name)
        if key.startswith(_SAME_ID):
            found.anywhere.update(product(longs[:1], longs[1:]))
        elif key.startswith(_ALIKE):
            found.anywhere.update(combinations(longs, 2) if len(longs) <= LARGEST_BLOCK else ())
        elif len(longs) <= _MOST_RIVALS and len(shorts) <= LARGEST_BLOCK:
            found.anywhere.update(_pairs(product(shorts, longs)))
        elif longs:
            found.crowded.update(shorts)
            crowded.append(key)
    if crowded:
        members = rows_of(blocks, "block", crowded)
        used = members.lazy().join(uses_of(members["name"].unique()).lazy(), on="name")
        used = used.filter(pl.len().over("block", "is_sought", "document") <= LARGEST_BLOCK)
        pairs = used.filter("is_sought").join(used.filter(~pl.col("is_sought")), on=["block", "document"])
        found.together.update(_pairs(pairs.select("name", "name_right").unique().collect().iter_rows()))
    return found


def _pairs(pairs: Iterable[tuple[str, ...]]) -> Iterator[Pair]:
    return ((one, other) if one < other else (other, one) for one, other in pairs if one != other)


def _shared_keys(name: Name) -> set[str]:
    """Names that differ in spacing, titles, suffixes, small words, order, a final s or a middle name share one."""
    core = name.core
    keys = {letters_of(core, name)} if core is name.words else {letters_of(core, name), letters_of(name.words, name)}
    if name.type not in LITERAL_TYPES:
        keys.add(" ".join(sorted([word.removesuffix("s") for word in core if word not in LINKS])))
    return keys


def _sought_keys(name: Name) -> list[str]:
    """What a name would have in common with a longer one that it is short for."""
    if name.type in LITERAL_TYPES:
        return []
    core = name.core
    first, last = core[0], core[-1]
    keys = [" ".join(core)]
    if len(core) == 1:
        keys += ["^" + first] if name.capitals else []
        keys += ["." + first[:2]] if name.dotted else []
        return [*keys, *formal_names().get(first, ()), "~" + first[:4]]
    if name.capitals or name.dotted or len(first) == 1:
        keys += [f"{first[0]}|{last}"] if first in name.capitals or first in name.dotted or len(first) == 1 else []
        keys += [f"{first}|"] if not (name.capitals | name.dotted).isdisjoint(core[1:]) else []
    if name.kind == PERSON:
        keys += [f"{given}|{last}" for given in (first, *formal_names().get(first, ()))]
    return keys


def _held_keys(name: Name) -> set[str]:
    if name.type in LITERAL_TYPES:
        return set()
    core = name.core
    first, last = core[0], core[-1]
    keys = {"^" + acronym for acronym in acronyms_of(name)}
    keys.update(name.titles)
    if len(core) == 1:
        keys.add("." + first[:2])
        return keys
    keys.update((first, last, f"{first[0]}|{last}", f"{first}|"))
    for size in range(2, min(len(core), _LONGEST_PART)):
        keys.update((" ".join(core[:size]), " ".join(core[-size:])))
    if name.kind == PERSON:
        keys.update((f"{first}|{last}", "~" + first[:4]))
    return keys


def _spelled_nearly(blocks: pl.DataFrame, among: Collection[str] | None) -> Iterator[Pair]:
    """Pairs of names that are at most two edits apart.

    A slip can fall in any word, so no key finds it: these are nearest neighbours among vectors of letter pairs. Counts
    are whole numbers, which makes every distance exact and the result the same on any machine. Each name is measured
    against those that sort near it, forwards and backwards: a slip leaves one of its ends whole.
    """
    near = []
    for mark, way in ((_FORWARDS, 1), (_BACKWARDS, -1)):
        first, end = blocks["block"].search_sorted(pl.Series([mark, PARTING + chr(ord(mark[1]) + 1)]), "left")
        keys = blocks["block"].slice(first, end - first).rle().struct.field("value")
        # Those whose windows reach a block, or would reach it if it were there, and what those windows hold.
        asked = measured = np.arange(len(keys))
        if among is not None:
            wanted = pl.Series([key for key in among if key.startswith(mark)], dtype=pl.String)
            places = keys.search_sorted(wanted, "left").to_numpy().astype(np.int64)[:, None]
            asked, measured = (np.unique(places + np.arange(-_WINDOW, ahead + 1)) for ahead in (0, _WINDOW))
            measured = measured[(measured >= 0) & (measured < len(keys))]
        if len(measured) > 1:
            chosen, is_asked = keys.gather(measured).to_list(), np.isin(measured, asked)
            texts = [key[len(mark) :][::way] for key in chosen]
            for left, right in _neighbours(_letter_pairs(texts)):
                if is_asked[left] and OSA.distance(texts[left], texts[right], score_cutoff=2) <= 2:
                    near.append((chosen[left], chosen[right]))
    members = defaultdict(list)
    for key, name, _ in rows_of(blocks, "block", (key for pair in near for key in pair)).iter_rows() if near else ():
        members[key].append(name)
    for one, other in near:
        yield from _pairs(product(members[one][:_WINDOW], members[other][:_WINDOW]))


def _letter_pairs(texts: list[str]) -> np.ndarray:
    letters = np.frombuffer(f" {' '.join(texts)} ".encode("utf-32-le", "replace"), dtype=np.uint32)
    columns = ((letters[:-1] * np.uint32(31337) + letters[1:]) * np.uint32(2654435761)) >> np.uint32(25)
    rows = np.repeat(np.arange(len(texts)), [len(text) + 1 for text in texts])
    vectors = np.zeros((len(texts), _DIMENSIONS), dtype=np.float32)
    np.add.at(vectors, (rows, columns), np.float32(1))
    return vectors


def _neighbours(vectors: np.ndarray) -> Iterator[tuple[int, int]]:
    """For each vector, the nearest few among the `_WINDOW` that follow it."""
    for start in range(0, len(vectors), _BATCH):
        chosen = vectors[start : start + _BATCH + _WINDOW]
        batch = np.pad(chosen, ((0, _WINDOW), (0, 0)))[: _BATCH + _WINDOW]
        sizes = np.einsum("ij,ij->i", batch, batch)
        sizes[len(chosen) :] = np.inf
        # Products this small stay on one thread, where larger ones would keep the others spinning.
        products = (batch[:-_WINDOW, None] @ sliding_window_view(batch[1:], _WINDOW, axis=0))[:, 0]
        distances = sizes[:-_WINDOW, None] + sliding_window_view(sizes[1:], _WINDOW) - 2 * products
        left, ahead = near = np.nonzero(distances <= _FARTHEST)
        ranked = np.lexsort((ahead, distances[near], left))
        left, right = left[ranked], (left + 1 + ahead)[ranked]
        is_nearest = np.arange(len(left)) - np.searchsorted(left, left) < _NEAREST
        yield from zip((start + left[is_nearest]).tolist(), (start + right[is_nearest]).tolist(), strict=True)
