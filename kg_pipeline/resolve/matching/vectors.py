"""Names that are spelled nearly alike, as nearest neighbours among vectors of their letter pairs.

A slip can fall in any word, so no key finds it. Counts are whole numbers, which makes every distance exact and the
result the same on any machine. Each name is measured against those that sort near it, forwards and backwards: a slip
leaves one of its ends whole.
"""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from rapidfuzz.distance import OSA

from kg_pipeline.resolve.matching.names import LITERAL_TYPES, Name

_DIMENSIONS = 128
_WINDOW = 64
_TILE, _BATCH = 16, 2048
"""Products this small stay on one thread, where larger ones would keep the others spinning."""
_NEAREST = 3
_FARTHEST = 8
"""The squared distance that two changed letters make."""
_LONGEST = 100


def spelled_nearly(names: list[Name]) -> Iterator[tuple[int, int]]:
    """Pairs of names by index, the lower first, that are at most two edits apart."""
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
    width = _TILE + _WINDOW
    ahead = np.arange(width) - np.arange(_TILE)[:, None]
    is_ahead = (ahead > 0) & (ahead <= _WINDOW)
    for start in range(0, len(order), _BATCH):
        chosen = order[start : start + _BATCH + _WINDOW]
        count = -(-min(len(chosen), _BATCH) // _TILE) * _TILE
        batch = np.zeros((count + _WINDOW, _DIMENSIONS), dtype=np.float32)
        batch[: len(chosen)] = vectors[chosen]
        sizes = np.einsum("ij,ij->i", batch, batch)
        sizes[len(chosen) :] = np.inf
        products = batch[:count].reshape(-1, _TILE, _DIMENSIONS) @ sliding_window_view(batch, width, axis=0)[::_TILE]
        distances = (
            sizes[:count].reshape(-1, _TILE, 1) + sliding_window_view(sizes, width)[::_TILE, None] - 2 * products
        )
        tiles, rows, columns = near = np.nonzero((distances <= _FARTHEST) & is_ahead)
        left, right = tiles * _TILE + rows, tiles * _TILE + columns
        ranked = np.lexsort((right, distances[near], left))
        left, right = left[ranked], right[ranked]
        is_nearest = np.arange(len(left)) - np.searchsorted(left, left) < _NEAREST
        yield from zip(chosen[left[is_nearest]].tolist(), chosen[right[is_nearest]].tolist(), strict=True)
