"""What people have said of sentences: that one is a decision, or that it is none.

An answer holds the words and which occurrence of them it means, so it outlasts an edit elsewhere and a new model.
It outlasts a corrected typo in them too.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from kg_pipeline.extract import blocks, terms
from kg_pipeline.extract.talk import acts
from kg_pipeline.resolve.findings import MARKED, Documents, Row
from kg_pipeline.schema.findings import Decision, Findings, Mention
from kg_pipeline.schema.ids import digest, short_id
from kg_pipeline.schema.judgements import SENTENCE, Judgement, Side
from kg_pipeline.sources.spoken import without_asides
from kg_pipeline.text.markdown import readable
from kg_pipeline.text.revisions import retyped

_STOP = re.compile(r"[.!?](?=\s|$)|\n")
_REACH = 300


class Answer(NamedTuple):
    start: int
    end: int
    is_decision: bool
    act: str | None = None
    """The type of decision as which it was put to them, if its words do not say."""

    def is_about(self, fact: Row) -> bool:
        """By where both end: a later "Approved." that takes in a dismissed request is a decision of its own."""
        return fact["end"] is not None and abs(fact["end"] - self.end) <= 2


Answers = Mapping[str, list[Answer]]
"""By document, oldest first."""


def _occurrences(text: str, words: str) -> Iterator[tuple[int, str]]:
    """Each one's start, and a hash of the rest of its sentence: "Do not" before the words makes them others."""
    at = -1
    while (at := text.find(words, at + 1)) >= 0:
        before = _STOP.split(text[max(at - _REACH, 0) : at])[-1]
        after = "" if _STOP.match(words[-1]) else _STOP.split(text[at + len(words) :][:_REACH])[0]
        yield at, digest(re.findall(r"\w+", before), re.findall(r"\w+", after))[:12]


def side_at(document: str, text: str, start: int, end: int) -> Side:
    settings = dict(_occurrences(text, text[start:end]))
    earlier = sum(at < start and setting == settings[start] for at, setting in settings.items())
    return Side(text[start:end], SENTENCE, identity=f"{settings[start]} {earlier}", document=document)


def item_id(find: Row, texts: Mapping[str, str]) -> str:
    side = side_at(find["document"], texts[find["document"]], find["start"], find["end"])
    return short_id("p", side.document, side.name, side.identity)


def span_of(side: Side, text: str) -> tuple[int, int] | None:
    wanted, earlier = side.identity.split()
    if not (words := side.name if side.name in text else retyped(side.name, text)):
        return None
    starts = [at for at, setting in _occurrences(text, words) if setting == wanted][int(earlier) :]
    return (starts[0], starts[0] + len(words)) if starts else None


def answers_in(judgements: Iterable[Judgement], texts: Mapping[str, str]) -> Answers:
    """Those whose words still stand."""
    answers = defaultdict(list)
    for one in judgements:
        if (side := one.sentence) and side.document and (span := span_of(side, texts.get(side.document, ""))):
            answers[side.document].append(Answer(*span, one.action == "mark", one.relation))
    return dict(answers)


def answer_to(fact: Row, answers: Sequence[Answer]) -> bool | None:
    return next((one.is_decision for one in reversed(answers) if one.is_about(fact)), None)


def as_findings(answers: Answers, documents: Documents, schema: pl.Schema) -> pl.DataFrame:
    """Each marked sentence, read as if its author had written "Decision:" before it."""
    rows = []
    for name, turns in documents.frame.filter(pl.col("id").is_in(list(answers))).select("id", "turns").iter_rows():
        found, text = Findings(), without_asides(documents.texts[name])
        for (start, end), asked in sorted({one[:2]: one.act for one in answers[name] if one.is_decision}.items()):
            if not (said := " ".join(readable(text[start:end]).split())):
                continue
            speaker = next((turn["speaker"] for turn in turns or () if turn["start"] < end <= turn["end"]), None)
            act = acts.marked_act(text, blocks.Sentence(start, end, []))
            src = found.mention(Mention(speaker, "person")) if speaker else None
            kind, polarity = (asked, "affirmed") if asked else (act.type, act.polarity)
            about = {"relation_type": kind, "polarity": polarity, **terms.context_of([said])}
            found.decisions.append(Decision(src=src, tgt=None, text=said, start=start, end=end, **about))
        rows.append({"document": name, "offset": 0, "method": MARKED, "model": MARKED, **found.as_event()})
    return pl.DataFrame(rows, schema)
