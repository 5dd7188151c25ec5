"""Training the model of talk. It is shown chunks exactly as the extractor shows them."""

import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from corpus import Label, Labelled
from encoder import padded
from scipy import sparse, special
from sklearn.linear_model import LogisticRegression
from torch import Tensor
from torch.nn import functional

from kg_pipeline.extract.blocks import Page, read_page
from kg_pipeline.extract.talk.readings import sentences_of, utterances_of
from kg_pipeline.models import cues, trained
from kg_pipeline.models.talk import ACTS, PARTS, STANCES, Utterance, Window, cue_logits, windows
from kg_pipeline.schema.reports import Progress
from kg_pipeline.sources.chunks import chunks_of

SCORES = len(ACTS) + len(STANCES)
TOKENIZER = trained.tokenizer(Progress())
_NEIGHBOUR = 0.3
"""How much a sentence beside a labelled one counts as a negative: which of the two has the label is often a toss-up."""


class Passage(NamedTuple):
    """A chunk. `targets` and `weights` have a row for each sentence, and a column for each act and stance."""

    source: Labelled
    offset: int
    page: Page
    sentences: list[Utterance]
    targets: np.ndarray
    weights: np.ndarray
    labels: dict[int, Label]
    """By sentence."""


@dataclass
class Example:
    ids: list[int]
    segments: list[int]
    window: Window
    targets: np.ndarray
    weights: np.ndarray
    parts: np.ndarray | None
    """A row for each token."""


def passages(texts: Iterable[Labelled]) -> list[Passage]:
    return [passage for one in texts for passage in _passages(one)]


def _passages(one: Labelled) -> Iterator[Passage]:
    for chunk in chunks_of(one.document):
        page = read_page(chunk.text, chunk.lead, turns=chunk.turns)
        sentences, labels = utterances_of(sentences_of(page)), {}
        targets, weights = np.zeros((2, len(sentences), SCORES), np.float32)
        weights[:, : len(ACTS)] = [act in one.known for act in "DPTC"]
        for label in one.labels:
            start, end = (at - chunk.start for at in label.at)
            shared = [min(end, sentence.end) - max(start, sentence.start) for sentence in sentences]
            if shared and max(shared) > 0:
                _mark(targets[n := int(np.argmax(shared))], weights[n], label)
                labels.setdefault(n, label)
        if not one.is_written:
            near = np.zeros_like(targets, bool)
            near[1:] |= targets[:-1] > 0
            near[:-1] |= targets[1:] > 0
            weights[:, : len(ACTS)][(near & (targets == 0))[:, : len(ACTS)]] *= _NEIGHBOUR
        if sentences:
            yield Passage(one, chunk.start, page, sentences, targets, weights, labels)


def _mark(targets: np.ndarray, weights: np.ndarray, label: Label) -> None:
    act = "DPTC".index(label.act[0])
    targets[act] = max(targets[act], label.weight)
    if stance := label.act[1:]:
        targets[len(ACTS) :], weights[len(ACTS) :] = (stance == "-", stance == "~"), 1


def fit_cues(corpora: dict[str, Sequence[Passage]]) -> cues.Cues:
    """Each corpus has a bias of its own, since written text is dense with labels. That of the real calls is kept."""
    every = [(name, one) for name, listed in corpora.items() for one in listed]
    texts = [[trained.legible(one.page.plain[start:end]) for start, end, *_ in one.sentences] for _, one in every]
    counts = Counter(key for sentences in texts for sentence in sentences for key in cues.keys_of(sentence))
    keys = np.array(sorted(key for key, count in counts.items() if count >= 4), np.uint32)
    columns, values = zip(*(row for sentences in texts for row in cues.features(keys, sentences)), strict=True)
    starts = np.cumsum([0, *map(len, columns)])
    words = sparse.csr_matrix((np.concatenate(values), np.concatenate(columns), starts), (len(values), 3 * len(keys)))
    origins = np.array([name for name, one in every for _ in one.sentences])
    features = sparse.hstack(
        [words, sparse.csr_matrix(np.array([origins == name for name in corpora], float).T)], "csr"
    )
    targets, weights = (np.concatenate([getattr(one, part) for _, one in every]) for part in ("targets", "weights"))
    weights = weights * np.where(targets > 0, targets, 1) * np.where(origins == "calls", 4, 1)[:, None]
    fitted = []
    for act in range(len(ACTS)):
        known, truth = weights[:, act] > 0, targets[:, act] > 0
        # Naive Bayes first, so that telling phrases are held back less than a topic's words (Wang and Manning, 2012).
        inside, outside = (1 + features[known & side].getnnz(axis=0) for side in (truth, ~truth))
        telling = 0.3 + np.abs(np.log(inside / inside.sum() * outside.sum() / outside))
        telling[words.shape[1] :] = 1
        regression = LogisticRegression(C=4, solver="liblinear", dual=True, tol=0.02, max_iter=200, random_state=0)
        regression.fit(features[known].multiply(telling).tocsr(), truth[known], weights[known, act])
        fitted.append(np.r_[regression.coef_[0] * telling, regression.intercept_])
    found = np.array(fitted, np.float32).T
    scale = np.abs(found[: words.shape[1]]).max(axis=0) / 127
    steps = np.ascontiguousarray(np.rint(found[: words.shape[1]] / scale), np.int8)
    return cues.Cues(keys, steps, scale, found[-1] + found[words.shape[1] + list(corpora).index("calls")])


def examples(passage: Passage, cued: cues.Cues, share: float, others: float) -> Iterator[Example]:
    """A share of its labelled sentences, as many of the near misses, and at least `others` of the rest.

    They vary as text does: some are in lower case, or have no punctuation.
    """
    text = passage.page.plain
    hardness = special.expit(cue_logits(cued, text, passage.sentences).max(axis=1)) * 12
    odds = np.where(passage.targets.any(axis=1), 1, hardness.clip(others, 1)) * share
    if not (drawn := [n for n, odd in enumerate(odds) if random.random() < odd]):
        return
    shown = windows(TOKENIZER, re.sub(r"[.,…]", " ", text) if random.random() < 0.1 else text, passage.sentences)
    for n in (n for n in drawn if n in shown):
        window, is_lowered = shown[n], random.random() < 0.15
        segments = [one - one % trained.CASINGS * is_lowered for one in window.segments]
        label, parts = passage.labels.get(n), None
        if label and label.parts:
            starts = np.array(window.words)[:, 0] + passage.offset
            spans = (label.parts.get(part, (0, 0)) for part in PARTS)
            parts = np.column_stack([(start <= starts) & (starts < end) for start, end in spans]).astype(np.float32)
        yield Example(window.ids, segments, window, passage.targets[n], passage.weights[n], parts)


def loss_of(logits: Tensor, batch: list[Example]) -> Tensor:
    """Summed, so that a sentence counts the same in any batch."""
    own = padded(([one.window.own.start <= at < one.window.own.stop for at in range(len(one.ids))] for one in batch), 0)
    scores = (logits[..., :SCORES] * own[..., None]).sum(dim=1) / own.sum(dim=1, keepdim=True)
    targets, weights = (
        torch.from_numpy(np.stack([getattr(one, part) for one in batch])) for part in ("targets", "weights")
    )
    total = functional.binary_cross_entropy_with_logits(scores, targets, weights, reduction="sum")
    for row, one in zip(logits, batch, strict=True):
        if one.parts is not None:
            firsts = [at for at, (_, end) in enumerate(one.window.words[: one.window.own.stop]) if end]
            parts = torch.from_numpy(one.parts[firsts])
            total = total + 0.1 * functional.binary_cross_entropy_with_logits(
                row[firsts, SCORES:], parts, reduction="sum"
            )
    return total / 30
