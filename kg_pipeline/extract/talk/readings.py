"""From what the model makes of each sentence to finds: one for each thing that was settled, asked, taken on or done."""

from collections.abc import Mapping
from typing import NamedTuple

from kg_pipeline.extract.blocks import Block, Page, Sentence, is_disowned, is_own
from kg_pipeline.models.talk import Reading, Utterance
from kg_pipeline.schema.findings import LOWEST_SCORE
from kg_pipeline.text.blocks import Span
from kg_pipeline.text.quantities import read_quantities

Sentences = list[tuple[Block, Sentence]]

_OPENINGS = {"heading": "#", "label": "#", "item": "-"}
_IN_A_PART = 0.3
_SAME_BREATH = 250
"""Code points."""


class Find(NamedTuple):
    score: float
    at: int
    """The place of its sentence."""
    about: int
    """That of the sentence which says what it is about: the same, or an earlier one."""
    what: Span | None


def sentences_of(page: Page) -> Sentences:
    """With what speakers quote, which may be what they answer. A table's rows are no talk."""
    blocks = sorted((*page.blocks, *page.quotes), key=lambda block: block.start)
    return [(block, sentence) for block in blocks if block.kind != "row" for sentence in block.sentences]


def utterances_of(sentences: Sentences) -> list[Utterance]:
    """Only a change of speaker is shown, so that no result depends on who speaks."""
    shown, last = [], None
    for block, (start, end, _) in sentences:
        speaker = block.speaker and block.speaker.name
        is_new = not last or not speaker or not last.speaker or last.speaker.name != speaker
        marks = ["[SEP]" if is_new else "|", ":" if speaker and is_new else "", _OPENINGS.get(block.kind, "")]
        opening = "" if block is last else " ".join(marks) + ">" * block.is_quoted
        shown.append(Utterance(start, end, opening, _is_context(block)))
        last = block
    return shown


def _is_context(block: Block) -> bool:
    return block.kind in ("heading", "label") or block.is_quoted


def finds_of(
    act: str, page: Page, sentences: Sentences, readings: Mapping[int, Reading], is_spoken: bool
) -> list[Find]:
    """In the order of the text. People settle one thing in several sentences, of which the likeliest stands for all."""
    kept: list[Find] = []
    for n in sorted(readings, key=lambda n: -readings[n].scores[act]):
        block, sentence = sentences[n]
        if readings[n].scores[act] < LOWEST_SCORE or _is_context(block):
            continue
        if not is_own(page, block, sentence.start + 1) or is_disowned(page, block, sentence.start + 1):
            continue
        find = Find(readings[n].scores[act], n, *_subject(n, sentences, readings[n]))
        same = [other for other in kept if _is_same(find, other, sentences, is_spoken)]
        # A figure of its own is for the rules to judge.
        if not any(_figures(find, page, sentences) <= _figures(other, page, sentences) for other in same):
            kept.append(find)
    return sorted(kept, key=lambda find: find.at)


def part_of(reading: Reading, part: str) -> Span | None:
    """The words around the likeliest one."""
    odds = reading.parts[part]
    if max(odds, default=0) < _IN_A_PART:
        return None
    first = last = odds.index(max(odds))
    least = odds[first] / 2
    while first and max(odds[max(first - 2, 0) : first]) > least:
        first -= 1
    while max(odds[last + 1 : last + 3], default=0) > least:
        last += 1
    return reading.words[first][0], reading.words[last][1]


def _subject(n: int, sentences: Sentences, reading: Reading) -> tuple[int, Span | None]:
    block = sentences[n][0]
    if not (what := part_of(reading, "what")):
        return n, None
    about = max(at for at in range(n + 1) if sentences[at][1].start < what[1])
    # Without speakers, a paragraph answers no other.
    if sentences[about][0] is not block and not block.speaker:
        return n, None
    return about, (max(what[0], sentences[about][1].start), what[1])


def _figures(find: Find, page: Page, sentences: Sentences) -> set[str]:
    said = (page.plain[sentences[n][1].start : sentences[n][1].end] for n in {find.about, find.at})
    return {figure for words in said for figure in read_quantities(words).written}


def _is_same(find: Find, likelier: Find, sentences: Sentences, is_spoken: bool) -> bool:
    (_, first), (_, last) = (sentences[n] for n in sorted((find.at, likelier.at)))
    is_its_own = find.about == find.at and find.what and find.score > 0.7
    return find.about == likelier.about or (is_spoken and last.start - first.end < _SAME_BREATH and not is_its_own)
