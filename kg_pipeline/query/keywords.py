"""BM25 over a few thousand short texts, where opening an index would take longer than scoring them all."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from kg_pipeline.text.stems import stem

_COMMON = (
    "a an and are as at be by can do does for from have how i if in is it may me my of on or our should so that the "
    "this to we what when where which who why with you your"
)
_STOP_WORDS = frozenset(_COMMON.split())
# Chinese and Japanese put no spaces between words, so each sign counts as one.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")
_SATURATION, _LENGTH_WEIGHT = 1.2, 0.5


def terms_of(text: str) -> list[str]:
    return [stem(word) for word in _WORD.findall(text.casefold()) if word not in _STOP_WORDS]


def keyword_scores(query: str, texts: Sequence[str]) -> np.ndarray:
    """From 0 to 1: the share that each text has of the best score that the query's words allow."""
    bags = [Counter(terms_of(text)) for text in texts]
    lengths = np.array([bag.total() for bag in bags], dtype=float)
    damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * lengths / max(lengths.mean(), 1))
    scores, most = np.zeros(len(texts)), 0.0
    for term in sorted(set(terms_of(query))):
        counts = np.array([bag[term] for bag in bags])
        holders = np.count_nonzero(counts)
        rarity = np.log(1 + (len(texts) - holders + 0.5) / (holders + 0.5))
        scores += rarity * counts / (counts + damping)
        most += rarity
    return scores / (most or 1)
