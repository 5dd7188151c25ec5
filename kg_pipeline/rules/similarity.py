"""`sim()`: how near a text is to a concept. The concept's own words decide first, and a vector only after them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kg_pipeline.models.embeddings import Embedder
from kg_pipeline.rules.concepts import EVERYDAY_LABELS, Concept
from kg_pipeline.rules.phrases import (
    Phrases,
    content_words,
    does_act,
    key_of,
    only_speaks_of,
    part_in_common,
    speaks_of_acts,
    words_of,
)
from kg_pipeline.text.stance import label_words, stance_of

_BATCH = 4096
# A label's distance to its phrase may be at most this share of its distance to a rival. Models spread their cosines
# differently, and a ratio of distances carries over where a fixed margin would not.
_RATIO = 0.7
# A concept may well mean what one or two everyday labels mean, so the nearest of them are no rivals.
_SPARED = 2


class Match(NamedTuple):
    """`nearest` is the phrase or counter-example that the score rests on, if there is one."""

    score: float
    matched_by: str
    nearest: str | None = None


def match_texts(texts: Sequence[str], concept: Concept, embedder: Embedder) -> list[Match]:
    """Each text's match by topic alone."""
    return _match(texts, concept, embedder, are_labels=False)


def match_labels(labels: Sequence[str], polarity: str, concept: Concept, embedder: Embedder) -> list[Match]:
    """Relation labels of decisions with one polarity, against just the phrases that take the same stance."""
    phrases = tuple(phrase for phrase in concept.phrases if stance_of(phrase) == polarity)
    # NOT_APPROVED is no approval, even when a caller affirms it.
    eligible = [label for label in labels if phrases and stance_of(label) in ("affirmed", polarity)]
    narrowed = Concept(concept.name, phrases, concept.counter_examples)
    matches = dict(zip(eligible, _match(eligible, narrowed, embedder, are_labels=True), strict=True))
    return [matches.get(label, Match(0.0, "phrase")) for label in labels]


def _match(texts: Sequence[str], concept: Concept, embedder: Embedder, are_labels: bool) -> list[Match]:
    keys = set(map(key_of, concept.phrases))
    against = [example for example in concept.counter_examples if key_of(example) not in keys]
    settled = list(_by_phrase(texts, concept.phrases, against, are_labels))
    undecided = [text for text, match in zip(texts, settled, strict=True) if match is None]
    by_vector = _by_vector(undecided, concept.phrases, against, embedder, are_labels)
    return [match or next(by_vector) for match in settled]


def _by_phrase(
    texts: Sequence[str], phrases: Sequence[str], against: Sequence[str], are_labels: bool
) -> Iterator[Match | None]:
    wanted, unwanted = Phrases(phrases, either_order=are_labels), Phrases(against)
    exactly = {key_of(example): example for example in against}
    heeds_signs = are_labels and not speaks_of_acts(phrases)
    for text in texts:
        words = words_of(text)
        if example := exactly.get(key_of(text)):
            yield Match(0.0, "phrase", example)
        elif found := sorted(wanted.find(words), key=lambda one: one.start - one.end):
            counters = list(unwanted.find(words))
            refusal = Match(0.0, "phrase")
            for one in found:
                if spoiler := next(filter(one.is_spoilt_by, counters), None):
                    refusal = Match(0.0, "phrase", spoiler.phrase)
                elif not are_labels or does_act(words, one):
                    yield Match(1.0, "phrase", one.phrase)
                    break
            else:
                yield refusal
        elif not words or (heeds_signs and only_speaks_of(words, 0, 1)):
            yield Match(0.0, "phrase")
        else:
            yield None


def _by_vector(
    texts: Sequence[str], phrases: Sequence[str], against: Sequence[str], embedder: Embedder, are_labels: bool
) -> Iterator[Match]:
    def embed(some: Sequence[str]) -> NDArray[np.float64]:
        # In a label of two words a preposition weighs too much: HOSTED_ON would be near "signed off on".
        words = [" ".join(content_words(text)) if are_labels else label_words(text) for text in some]
        # In single precision a product's last digits depend on the size of the batch, and could tip the rounding.
        return np.asarray(embedder.embed(words), dtype=np.float64)

    named = [*phrases, *against]
    anchors = embed([*named, *(EVERYDAY_LABELS if are_labels else ())])
    for start in range(0, len(texts), _BATCH):
        batch = texts[start : start + _BATCH]
        cosines = (embed(batch) @ anchors.T).round(4).clip(max=1.0)
        best = cosines[:, : len(phrases)].max(axis=1)
        rival = cosines[:, len(phrases) : len(named)].max(axis=1, initial=0.0)
        stands_out = best > rival
        nearest = cosines[:, : len(named)].argmax(axis=1)
        if are_labels:
            everyday = np.sort(cosines[:, len(named) :], axis=1)[:, -1 - _SPARED]
            stands_out &= 1 - best <= _RATIO * (1 - np.maximum(rival, everyday))
            # A word in common is not enough: the rest of HAS_AUTHORITY_OVER leads away from "to a higher authority".
            for row in np.flatnonzero(stands_out).tolist():
                if shared := part_in_common(batch[row], named[nearest[row]]):
                    stands_out[row] = best[row] > (embed([shared])[0] @ anchors[nearest[row]]).round(4)
        for score, index in zip(np.where(stands_out, best, 0.0).tolist(), nearest, strict=True):
            yield Match(score, "vector", named[index])
