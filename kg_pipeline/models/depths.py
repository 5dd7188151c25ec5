"""How many layers each word goes through. Most words are far from any name, and need few or none."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

# The share of the layers for a word that may be in a name, then for its neighbours by their distance from it.
REACH = (1.0, 1.0, 0.5, 0.25)
_OPENS_SENTENCE = frozenset('.!?;:"“(')
_JOINS = re.compile(r"of|the|and|for|de|la|van|von|der|s|\d+|[-.&'/]")


def word_depths(words: Sequence[str], layers: int, is_ordinary: Callable[[str], bool]) -> np.ndarray:
    """`is_ordinary` says whether a word that opens a sentence has its capital for that reason alone."""
    anchors = [n for n in range(len(words)) if _may_be_name(words, n, is_ordinary)]
    shares = np.zeros(len(words) + 2 * len(REACH))
    at = np.array(anchors, dtype=int) + len(REACH)
    for distance in reversed(range(len(REACH))):
        shares[at - distance] = shares[at + distance] = REACH[distance]
    shares = shares[len(REACH) : -len(REACH)]
    for left, right in pairwise(anchors):
        if right - left <= 4 and all(_JOINS.fullmatch(word) for word in words[left + 1 : right]):
            shares[left:right] = 1
    return np.ceil(shares * layers).astype(np.int64)


def _may_be_name(words: Sequence[str], n: int, is_ordinary: Callable[[str], bool]) -> bool:
    word = words[n]
    # A script without capitals is neither upper nor lower case, and any word of it may be a name.
    if word.islower() or word == "I" or not any(map(str.isalpha, word)):
        return False
    return not (word.istitle() and (n == 0 or words[n - 1] in _OPENS_SENTENCE) and is_ordinary(word))
