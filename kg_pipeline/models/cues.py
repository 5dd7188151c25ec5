"""A linear model over runs of up to three words, in a sentence and in those around it. It costs next to nothing."""

import re
from collections.abc import Sequence
from typing import NamedTuple
from zlib import crc32

import numpy as np

AROUND = 2
"""Sentences on each side."""
_FILLER = re.compile(r"\b(?:like|you know|i mean|just|um|uh|basically|actually|kind of|sort of)\b")
_STUTTER = re.compile(r"\b(\w+)(?:\W+\1\b)+")


def keys_of(sentence: str) -> set[int]:
    """Hashed, so that the weights hold no text."""
    fluent = _STUTTER.sub(r"\1", _FILLER.sub(" ", re.sub(r"\d+", "0", sentence.casefold())))
    words = ["^", *re.findall(r"[\w']+|\?", fluent)]
    return {
        crc32(" ".join(words[at : at + size]).encode()) for size in (1, 2, 3) for at in range(len(words) - size + 1)
    }


def features(keys: np.ndarray, sentences: Sequence[str]) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each sentence, columns and their values. A key has three: for the sentence, those before and those after."""
    known = []
    for sentence in sentences:
        own = np.array(sorted(keys_of(sentence)), np.uint32)
        places = np.searchsorted(keys, own).clip(max=len(keys) - 1)
        known.append(places[keys[places] == own])
    rows = []
    for n, own in enumerate(known):
        sides = known[max(n - AROUND, 0) : n], known[n + 1 : n + 1 + AROUND]
        groups = [own, *(np.unique(np.concatenate([own[:0], *side])) for side in sides)]
        columns = [group + role * len(keys) for role, group in enumerate(groups)]
        values = [
            np.full(len(group), (0.3 if role else 1) / max(len(group), 1) ** 0.5) for role, group in enumerate(groups)
        ]
        rows.append((np.concatenate(columns), np.concatenate(values)))
    return rows


class Cues(NamedTuple):
    keys: np.ndarray
    """Sorted."""
    steps: np.ndarray
    """The weights, as multiples of `scale`: a row for each column of the features, with an entry for each act."""
    scale: np.ndarray
    bias: np.ndarray

    def logits(self, sentences: Sequence[str]) -> np.ndarray:
        """A row for each sentence."""
        rows = [
            (values[:, None] * self.steps[columns]).sum(axis=0) for columns, values in features(self.keys, sentences)
        ]
        return np.asarray(np.reshape(rows, (-1, len(self.bias))) * self.scale + self.bias)
