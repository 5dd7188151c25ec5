"""A last layer over the model of talk, fitted to one workspace's answers.

It is a logistic regression that starts from the model's own score, and is held near it, so that no answers change
nothing and a few change little. It reads words, not the model's vectors, so the log need not hold those.
"""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy

_BIAS, _SLOPE, _WORDS = 0.5, 0.2, 2.0
"""How far each kind of weight is expected to move: the deviations of a normal prior."""


class Heard(NamedTuple):
    sentence: str
    score: float


Example = tuple[Heard, bool]
"""With whether it is a decision."""


def refitted(examples: Sequence[Example], finds: Sequence[Heard]) -> list[float]:
    """The finds' scores, given examples of what is a decision and what is not."""
    known, truth = [heard for heard, _ in examples], np.array([answer for _, answer in examples], float)
    columns = {term: n for n, term in enumerate(sorted({term for one in known for term in _terms(one.sentence)}), 2)}
    features, before = _features(known, columns)

    def cost(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = before + features @ weights
        loss = np.logaddexp(0, logits).sum() - truth @ logits + weights @ weights / 2
        return loss, features.T @ (scipy.special.expit(logits) - truth) + weights

    weights = scipy.optimize.minimize(cost, np.zeros(features.shape[1]), jac=True, method="L-BFGS-B", tol=1e-12).x
    features, before = _features(finds, columns)
    return list(scipy.special.expit(before + features @ weights).round(3).clip(0.001, 0.999).tolist())


def _terms(sentence: str) -> set[str]:
    words = re.findall(r"\w+(?:'\w+)?", sentence.casefold().replace("’", "'"))
    return {*words, *map(" ".join, pairwise(words))}


def _features(finds: Sequence[Heard], columns: dict[str, int]) -> "tuple[scipy.sparse.csr_array, np.ndarray]":
    logits = scipy.special.logit([one.score for one in finds])
    cells = []
    for row, (one, logit) in enumerate(zip(finds, logits, strict=True)):
        terms = _terms(one.sentence)
        cells += [(_BIAS, row, 0), (_SLOPE * logit, row, 1)]
        cells += [(_WORDS / len(terms) ** 0.5, row, columns[term]) for term in sorted(terms & columns.keys())]
    values, rows, places = zip(*cells, strict=True)
    return scipy.sparse.csr_array((values, (rows, places)), shape=(len(finds), len(columns) + 2)), logits
