"""Calibrating and scoring on text that the model has not seen."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from corpus import Labelled
from encoder import Encoder
from sklearn.linear_model import LogisticRegression
from talk import TOKENIZER, Passage

from kg_pipeline.config.settings import Talk
from kg_pipeline.engine.windows import WORTH_A_CALL
from kg_pipeline.extract.extractor import is_running_talk
from kg_pipeline.extract.talk import readings
from kg_pipeline.models import talk
from kg_pipeline.models.cues import Cues
from kg_pipeline.models.talk import ACTS, Blend, Window
from kg_pipeline.resolve import refit
from kg_pipeline.schema.documents import Chunk

_NEAR = 250
"""Code points between a find in a call and the label that it hits: about twenty seconds of speech."""
_ANSWERS = 50
_SERIES = "acdt"
"""It has about half of the decisions."""
_EVEN: Blend = {act: [0.5, 0.5, 0, 0] for act in ACTS}


class Read(NamedTuple):
    passage: Passage
    sentences: dict[int, tuple[Window, np.ndarray, np.ndarray]]
    """Those that were worth reading: each one's window, its logits and its evidence."""


class Hit(NamedTuple):
    call: str
    sentence: str
    score: float
    evidence: np.ndarray
    places: list[tuple[int | None, int, bool]]
    """The labels near it: each one's item and start, and whether it is sure."""


def fold_of(passage: Passage) -> int:
    """By the call's series, so that a fold is scored on teams that its model has never heard."""
    return int(not passage.source.document.id.startswith(_SERIES))


@torch.no_grad()
def read_by(model: Encoder, cues: Cues, passages: Iterable[Passage]) -> list[Read]:
    reads = []
    for one in passages:
        cued, count = talk.cue_logits(cues, one.page.plain, one.sentences), len(one.sentences)
        shown = talk.windows(TOKENIZER, one.page.plain, one.sentences)
        # All that would be read in writing, since calibrating on the likeliest alone underrates the encoder.
        shown = {n: window for n, window in shown.items() if talk.is_worth_reading(cued[n], count, is_spoken=False)}
        rows = zip(shown.items(), model(list(shown.values())).numpy() if shown else (), strict=True)
        reads.append(
            Read(one, {n: (window, row, talk.evidence(window, row, cued[n], count)) for (n, window), row in rows})
        )
    return reads


def _is_call(read: Read) -> bool:
    return read.passage.source.document.id.endswith(".vtt")


def _is_running(read: Read) -> bool:
    source, offset, page = read.passage.source, read.passage.offset, read.passage.page
    return is_running_talk(source.document, Chunk(offset, offset + len(page.text), page.text))


def _readings(read: Read, blend: Blend) -> dict[int, talk.Reading]:
    return {n: talk.reading_of(*one, blend) for n, one in read.sentences.items()}


def hits(reads: Iterable[Read], act: str, blend: Blend) -> Iterator[Hit]:
    for read in reads:
        source, offset, page = read.passage.source, read.passage.offset, read.passage.page
        sentences, near = readings.sentences_of(page), _NEAR if _is_call(read) else 1
        for find in readings.finds_of(act, page, sentences, _readings(read, blend), _is_running(read)):
            start, end = sentences[find.about][1].start, sentences[find.at][1].end
            places = [
                (label.item, label.at[0], label.weight == 1)
                for label in source.labels
                if label.act[0] == act[0].upper() and start - near < label.at[0] - offset < end + near
            ]
            name = f"{source.document.id} {source.document.version}"
            yield Hit(name, page.plain[start:end], find.score, read.sentences[find.at][2][ACTS.index(act)], places)


def _outcomes(found: Iterable[Hit]) -> Iterator[tuple[Hit, bool | None]]:
    """Each place is credited once. A find that only hits a doubtful label counts neither way."""
    credited = set()
    for hit in sorted(found, key=lambda hit: -hit.score):
        fresh = [(hit.call, at) for _, at, is_sure in hit.places if is_sure and (hit.call, at) not in credited]
        credited.update(fresh[:1])
        yield hit, True if fresh else False if all(is_sure for *_, is_sure in hit.places) else None


def blends(reads: Sequence[Read]) -> dict[str, Blend]:
    """Weights by which a find of score p is at a label, be it a doubtful one, about p of the time."""
    fitted: dict[str, Blend] = defaultdict(dict)
    for setting in ("spoken", "typed"):
        alike = [read for read in reads if _is_running(read) == (setting == "spoken")]
        for act in ACTS:
            chosen = [read for read in alike if act[0].upper() in read.passage.source.known]
            found, truth = zip(*_outcomes(hits(chosen, act, _EVEN)), strict=True)
            regression = LogisticRegression(fit_intercept=False, C=3)
            regression.fit([hit.evidence for hit in found], [one is not False for one in truth])
            fitted[setting][act] = regression.coef_[0].round(3).tolist()
    return fitted


def _sure_items(calls: Iterable[Labelled], acts: str) -> set[tuple[str, int | None]]:
    return {
        (f"{one.document.id} {one.document.version}", label.item)
        for one in calls
        for label in one.labels
        if label.weight == 1 and label.act[0] in acts
    }


def figures(found: Iterable[Hit], calls: Iterable[Labelled], act: str, threshold: float) -> tuple[float, float, float]:
    """Precision, recall of the sure items, and F1."""
    sure, outcomes = _sure_items(calls, act[0].upper()), list(_outcomes(hit for hit in found if hit.score >= threshold))
    right, wrong = (sum(outcome is value for _, outcome in outcomes) for value in (True, False))
    reached = {(hit.call, item) for hit, _ in outcomes for item, *_ in hit.places} & sure
    precision, recall = right / max(right + wrong, 1), len(reached) / len(sure)
    return round(precision, 2), round(recall, 2), round(2 * precision * recall / max(precision + recall, 1e-9), 2)


def _as_heard(read: Read) -> Read:
    count, rows = len(read.passage.sentences), read.sentences.items()
    return read._replace(sentences={n: one for n, one in rows if talk.is_worth_reading(one[2][:, 1], count, True)})


def report(reads: Sequence[Read], fitted: Mapping[str, Blend]) -> None:
    reads, blend, default = [_as_heard(read) for read in reads if _is_call(read)], fitted["spoken"], Talk()
    calls = list({read.passage.source.document.id: read.passage.source for read in reads}.values())
    found = {act: list(hits(reads, act, blend)) for act in ("decision", "task")}
    print("| on calls that the model has not seen | precision, recall, F1 |\n|---|---|")
    for title, act, threshold in (
        ("decisions", "decision", default.decision_threshold),
        ("with the queue", "decision", default.queue_threshold),
        ("tasks", "task", default.task_threshold),
    ):
        print(f"| {title} | {figures(found[act], calls, act, threshold)} |")
    print(f"\n{_windows(reads, blend)}\n{_answered(found['decision'], calls)}")


def _windows(reads: Sequence[Read], blend: Blend, least: float = WORTH_A_CALL) -> str:
    sent, reached, items = 0, set(), set()
    for read in reads:
        source, offset, size = read.passage.source, read.passage.offset, len(read.passage.page.plain)
        inside = {
            (source.document.id, label.item)
            for label in source.labels
            if label.weight == 1 and label.act[0] in "DT" and 0 <= label.at[0] - offset < size
        }
        items |= inside
        if any(one.scores[act] >= least for one in _readings(read, blend).values() for act in ("decision", "task")):
            sent, reached = sent + size, reached | inside
    share = sent / sum(len(read.passage.page.plain) for read in reads)
    return f"An LLM would be sent {share:.0%} of the text, with {len(reached) / len(items):.0%} of the sure items."


def _answered(found: Sequence[Hit], calls: Sequence[Labelled]) -> str:
    """A team answers the likeliest finds of half its calls. The other half is scored, and then the halves swap."""
    found = [hit for hit in found if hit.call.startswith(_SERIES)]
    calls = [one for one in calls if one.document.id.startswith(_SERIES)]
    names, after = sorted({hit.call for hit in found}), []
    halves = [[hit for hit in found if names.index(hit.call) % 2 == half] for half in (0, 1)]
    for half, rest in (halves, halves[::-1]):
        asked = sorted(half, key=lambda hit: -hit.score)[:_ANSWERS]
        answers = [(refit.Heard(hit.sentence, hit.score), bool(hit.places)) for hit in asked]
        scores = refit.refitted(answers, [refit.Heard(hit.sentence, hit.score) for hit in rest])
        after += [hit._replace(score=score) for hit, score in zip(rest, scores, strict=True)]
    before, later = (figures(one, calls, "decision", Talk().decision_threshold) for one in (found, after))
    return f"{_ANSWERS} answers move the decisions of a series' other calls from {before} to {later}."
