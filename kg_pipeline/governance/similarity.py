"""`sim()`: how near a text is to a concept. The concept's own words decide first, and a vector only after them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kg_pipeline.governance.concepts import Concept
from kg_pipeline.model.stance import label_words, stance_of
from kg_pipeline.model.stems import stems
from kg_pipeline.providers.embeddings import Embedder

_PREPOSITIONS = {"on", "to", "for", "of", "with"}
_BATCH = 4096


class Match(NamedTuple):
    score: float
    matched_by: str


def match_texts(texts: Sequence[str], concept: Concept, embedder: Embedder) -> list[Match]:
    """Each text's match by topic alone."""
    phrases = {_key(phrase) for phrase in concept.phrases}
    counter_examples = {_key(example) for example in concept.counter_examples} - phrases
    scores = [_by_phrase(_key(text), phrases, counter_examples) for text in texts]
    undecided = [text for text, score in zip(texts, scores, strict=True) if score is None]
    against = [example for example in concept.counter_examples if _key(example) in counter_examples]
    by_vector = iter(_by_vector(undecided, concept.phrases, against, embedder))
    return [Match(next(by_vector), "vector") if score is None else Match(score, "phrase") for score in scores]


def match_labels(labels: Sequence[str], polarity: str, concept: Concept, embedder: Embedder) -> list[Match]:
    """Relation labels of decisions with one polarity, against just the phrases that take the same stance."""
    phrases = tuple(phrase for phrase in concept.phrases if stance_of(phrase) == polarity)
    # NOT_APPROVED is no approval, even when a caller affirms it.
    eligible = [label for label in labels if phrases and stance_of(label) in ("affirmed", polarity)]
    narrowed = Concept(concept.name, phrases, concept.counter_examples)
    matches = dict(zip(eligible, match_texts(eligible, narrowed, embedder), strict=True))
    return [matches.get(label, Match(0.0, "phrase")) for label in labels]


def _key(text: str) -> str:
    """Padded with spaces, so that one key is inside another only as whole words. SIGNED_OFF is "signed off on"."""
    words = stems(text)
    return f" {' '.join(words[:-1] if len(words) > 2 and words[-1] in _PREPOSITIONS else words)} "


def _by_phrase(key: str, phrases: set[str], counter_examples: set[str]) -> float | None:
    if key.isspace() or key in counter_examples:
        return 0.0
    return 1.0 if any(phrase in key for phrase in phrases) else None


def _by_vector(texts: list[str], phrases: Sequence[str], against: Sequence[str], embedder: Embedder) -> list[float]:
    if not texts:
        return []
    anchors = _embed([*phrases, *against], embedder)
    scores: list[float] = []
    for start in range(0, len(texts), _BATCH):
        cosines = (_embed(texts[start : start + _BATCH], embedder) @ anchors.T).round(4)
        best = cosines[:, : len(phrases)].max(axis=1)
        rival = cosines[:, len(phrases) :].max(axis=1, initial=0.0)
        scores += np.where(best > rival, best.clip(max=1.0), 0.0).tolist()
    return scores


def _embed(texts: Sequence[str], embedder: Embedder) -> NDArray[np.float64]:
    # In single precision a product's last digits depend on the size of the batch, and could tip the rounding.
    return np.asarray(embedder.embed([label_words(text) for text in texts]), dtype=np.float64)
