"""The pairs worth comparing, found by keys that only a likely pair shares, so that their number follows the names'."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from rapidfuzz.distance import OSA

from kg_pipeline.resolve.matching.comparison import acronyms_of, letters_of
from kg_pipeline.resolve.matching.names import LITERAL_TYPES, PERSON, Name
from kg_pipeline.resolve.matching.words import LINKS, formal_names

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


class Candidates(NamedTuple):
    anywhere: set[tuple[int, int]]
    """Pairs of names by index, the lower first."""
    together: set[tuple[int, int]]
    """Pairs from blocks that are too full, which count only in the documents that use both."""
    crowded: set[int]
    """Short names that too many longer ones could be meant by."""


def candidates(names: list[Name]) -> Candidates:
    found = Candidates(set(_spelled_nearly(names)), set(), set())
    alike, seeking, holding = defaultdict(list), defaultdict(list), defaultdict(list)
    firsts: dict[tuple[str, str], int] = {}
    for name in names:
        if name.identity and (first := firsts.setdefault((name.type, name.identity), name.index)) != name.index:
            found.anywhere.add((first, name.index))
        for key in _shared_keys(name):
            alike[key].append(name)
        for key in _sought_keys(name):
            seeking[key].append(name)
    for name in names:
        for key in _held_keys(name):
            if key in seeking:
                holding[key].append(name)
    for block in alike.values():
        if 1 < len(block) <= LARGEST_BLOCK:
            found.anywhere.update(combinations([name.index for name in block], 2))
    for key, longs in holding.items():
        shorts = seeking[key]
        if len(longs) <= _MOST_RIVALS and len(shorts) <= LARGEST_BLOCK:
            found.anywhere.update(_pairs(shorts, longs))
            continue
        found.crowded.update(name.index for name in shorts)
        in_document = _by_document(longs)
        for document, here in _by_document(shorts).items():
            if max(len(here), len(in_document[document])) <= LARGEST_BLOCK:
                found.together.update(_pairs(here, in_document[document]))
    return found


def _pairs(shorts: list[Name], longs: list[Name]) -> Iterator[tuple[int, int]]:
    for one, other in product(shorts, longs):
        if one is not other:
            yield (one.index, other.index) if one.index < other.index else (other.index, one.index)


def _by_document(names: list[Name]) -> defaultdict[str, list[Name]]:
    grouped = defaultdict(list)
    for name in names:
        for document in name.uses:
            grouped[document].append(name)
    return grouped


def _shared_keys(name: Name) -> set[str]:
    """Names that differ in spacing, titles, suffixes, small words, order, a final s or a middle name share one."""
    core = name.core
    keys = {letters_of(core, name), letters_of(name.words, name)}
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


def _spelled_nearly(names: list[Name]) -> Iterator[tuple[int, int]]:
    """Pairs of names by index, the lower first, that are at most two edits apart.

    A slip can fall in any word, so no key finds it: these are nearest neighbours among vectors of letter pairs. Counts
    are whole numbers, which makes every distance exact and the result the same on any machine. Each name is measured
    against those that sort near it, forwards and backwards: a slip leaves one of its ends whole.
    """
    by_text: dict[str, list[int]] = {}
    for name in names:
        if name.type not in LITERAL_TYPES and 5 <= len(text := " ".join(name.core)) <= _LONGEST:
            by_text.setdefault(text, []).append(name.index)
    texts = sorted(by_text)
    if len(texts) < 2:
        return
    vectors = _letter_pairs(texts)
    backwards = sorted(range(len(texts)), key=lambda n: texts[n][::-1])
    for order in (np.arange(len(texts)), np.array(backwards)):
        for left, right in _neighbours(vectors, order):
            if OSA.distance(texts[left], texts[right], score_cutoff=2) <= 2:
                for one in by_text[texts[left]][:_WINDOW]:
                    yield from ((min(one, other), max(one, other)) for other in by_text[texts[right]][:_WINDOW])


def _letter_pairs(texts: list[str]) -> np.ndarray:
    letters = np.frombuffer(f" {' '.join(texts)} ".encode("utf-32-le", "replace"), dtype=np.uint32)
    columns = ((letters[:-1] * np.uint32(31337) + letters[1:]) * np.uint32(2654435761)) >> np.uint32(25)
    rows = np.repeat(np.arange(len(texts)), [len(text) + 1 for text in texts])
    vectors = np.zeros((len(texts), _DIMENSIONS), dtype=np.float32)
    np.add.at(vectors, (rows, columns), np.float32(1))
    return vectors


def _neighbours(vectors: np.ndarray, order: np.ndarray) -> Iterator[tuple[int, int]]:
    """For each vector, the nearest few among the `_WINDOW` that follow it in this order."""
    for start in range(0, len(order), _BATCH):
        chosen = order[start : start + _BATCH + _WINDOW]
        batch = np.pad(vectors[chosen], ((0, _WINDOW), (0, 0)))[: _BATCH + _WINDOW]
        sizes = np.einsum("ij,ij->i", batch, batch)
        sizes[len(chosen) :] = np.inf
        # Products this small stay on one thread, where larger ones would keep the others spinning.
        products = (batch[:-_WINDOW, None] @ sliding_window_view(batch[1:], _WINDOW, axis=0))[:, 0]
        distances = sizes[:-_WINDOW, None] + sliding_window_view(sizes[1:], _WINDOW) - 2 * products
        left, ahead = near = np.nonzero(distances <= _FARTHEST)
        ranked = np.lexsort((ahead, distances[near], left))
        left, right = left[ranked], (left + 1 + ahead)[ranked]
        is_nearest = np.arange(len(left)) - np.searchsorted(left, left) < _NEAREST
        yield from zip(chosen[left[is_nearest]].tolist(), chosen[right[is_nearest]].tolist(), strict=True)
