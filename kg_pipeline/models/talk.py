"""The model of talk, which scores each sentence in its context and points at its what, who and when.

Cue phrases make a first pass. The encoder reads the sentences that they leave, and a score weighs the two together.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import safetensors.numpy
from tokenizers import Tokenizer

from kg_pipeline.models import trained
from kg_pipeline.models.cues import Cues
from kg_pipeline.models.loading import loader
from kg_pipeline.models.runtime import inputs_of, open_session
from kg_pipeline.schema.reports import Progress
from kg_pipeline.text.blocks import Span

ACTS = ("decision", "proposal", "task", "completion")
STANCES = ("denied", "deferred")
PARTS = ("what", "who", "when")
"""A token has a logit for each act, stance and part, in that order."""
WINDOW = 192
_LONGEST, _SHORT = 110, 12
"""Tokens: the most that are read of a sentence, and the most of one that cannot be understood by itself."""
_BEFORE, _BEFORE_A_SHORT_ONE, _AFTER = 14, 48, 7
_WORTH_HEARING, _WORTH_READING = -3.5, -4.2
"""Logits of the cues, in speech and in writing."""

Blend = dict[str, list[float]]
"""For an act in speech or in writing, the weights of the `evidence` that make a calibrated logit."""


class Utterance(NamedTuple):
    start: int
    end: int
    opening: str = ""
    """Read before it, to show that a turn, a paragraph or an item begins."""
    is_context: bool = False
    """It can be no find itself, so it is read only beside others."""


class Window(NamedTuple):
    """A sentence's tokens between those of its context."""

    ids: list[int]
    segments: list[int]
    """Casings, which are raised by their number outside the sentence."""
    words: list[Span]
    """For the first token of a word, its span; for any other, an empty one."""
    own: slice


class Reading(NamedTuple):
    """Of one sentence."""

    scores: dict[str, float]
    """Of each act and stance."""
    words: list[Span]
    """Its own, after the last few before it."""
    parts: dict[str, list[float]]
    """The probability that each word is in such a part."""


def windows(tokenizer: Tokenizer, text: str, sentences: Sequence[Utterance]) -> dict[int, Window]:
    """By the sentences' places. One with no token has none."""
    opening, closing = ((id, 0, (0, 0)) for id in tokenizer.encode("").ids)
    # Written in a text, "[SEP]" must not start a turn.
    text, tokens, reaches = trained.legible(text).replace("[", "(").replace("]", ")"), list[tuple[int, int, Span]](), {}
    leads = {lead: tokenizer.encode(lead, add_special_tokens=False).ids for lead in {one.opening for one in sentences}}
    for n, (start, end, lead, _) in enumerate(sentences):
        pieces = tokenizer.encode(text[start:end], add_special_tokens=False)
        if not pieces.ids:
            continue
        spans = [(start + left, start + right) for left, right in trained.words_of(pieces)]
        firsts = [(0, 0) if at and span == spans[at - 1] else span for at, span in enumerate(spans)]
        first = len(tokens)
        tokens += [(id, 0, (0, 0)) for id in leads[lead]]
        tokens += zip(pieces.ids, trained.casings([text[slice(*span)] for span in spans]), firsts, strict=True)
        reaches[n] = first, min(len(tokens), first + _LONGEST), len(pieces.ids) <= _SHORT
    made = {}
    for n, (first, last, is_short) in reaches.items():
        left = max(first - (_BEFORE_A_SHORT_ONE if is_short else _BEFORE), 0)
        ids, casings, words = zip(opening, *tokens[left : last + _AFTER], closing, strict=True)
        own = slice(1 + first - left, 1 + last - left)
        segments = [casing + trained.CASINGS * (not own.start <= at < own.stop) for at, casing in enumerate(casings)]
        made[n] = Window(list(ids), segments, list(words), own)
    return made


def cue_logits(cues: Cues, text: str, sentences: Sequence[Utterance]) -> np.ndarray:
    return cues.logits([trained.legible(text[start:end]) for start, end, *_ in sentences])


def is_worth_reading(cued: np.ndarray, sentences: int, is_spoken: bool) -> bool:
    """A few lines cost little, and their wording is the least like any that the cues know."""
    return bool(cued.max() >= _WORTH_HEARING if is_spoken else cued.max() >= _WORTH_READING or sentences <= 4)


def evidence(window: Window, logits: np.ndarray, cued: np.ndarray, sentences: int) -> np.ndarray:
    """A row for each act. The last two columns give the odds before any word is read: long talk settles less."""
    encoded = logits[window.own, : len(ACTS)].mean(axis=0)
    return np.column_stack([encoded, cued, np.full(len(ACTS), np.log(min(sentences, 8))), np.ones(len(ACTS))])


def reading_of(window: Window, logits: np.ndarray, weighed: np.ndarray, blend: Blend) -> Reading:
    acts = (weighed * np.array([blend[act] for act in ACTS])).sum(axis=1)
    stances = logits[window.own, len(ACTS) : -len(PARTS)].mean(axis=0)
    firsts = [at for at, (_, end) in enumerate(window.words[: window.own.stop]) if end]
    scores, parts = _sigmoid(np.r_[acts, stances]).tolist(), _sigmoid(logits[firsts, -len(PARTS) :].T).tolist()
    words = [window.words[at] for at in firsts]
    return Reading(dict(zip(ACTS + STANCES, scores, strict=True)), words, dict(zip(PARTS, parts, strict=True)))


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.asarray(1 / (1 + np.exp(-logits)))


class TalkModel:
    def __init__(self, name: str, progress: Progress) -> None:
        self._config, self._tokenizer, graph = trained.load(name, progress)
        self._session = open_session(graph)
        self._cues = Cues(**safetensors.numpy.load_file(trained.FOLDER / f"{name}-cues.safetensors"))

    def read(self, text: str, sentences: Sequence[Utterance], is_spoken: bool) -> dict[int, Reading]:
        """By the sentences' places, of those that may be anything. Uses one core; call it from many threads."""
        cued, blend = cue_logits(self._cues, text, sentences), self._config["spoken" if is_spoken else "typed"]
        own = (n for n, one in enumerate(sentences) if not one.is_context)
        readings, wanted = {}, {n for n in own if is_worth_reading(cued[n], len(sentences), is_spoken)}
        for n, window in windows(self._tokenizer, text, sentences).items() if wanted else ():
            if n in wanted:
                logits = self._logits(window)
                readings[n] = reading_of(window, logits, evidence(window, logits, cued[n], len(sentences)), blend)
        return readings

    def _logits(self, window: Window) -> np.ndarray:
        # Never batched or padded: int8 scales span a whole input, so neighbours would change the result.
        ids, segments = np.array([window.ids, window.segments], np.int64)
        layers = self._config["num_hidden_layers"]
        (logits,) = self._session.run(None, inputs_of(ids, segments, np.full(len(ids), layers), layers))
        return np.asarray(logits[0], np.float64)


load_talk = loader(TalkModel)
