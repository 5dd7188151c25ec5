"""Which scored finds stand, which wait for review and which are dropped: by thresholds and people's answers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from kg_pipeline.config.settings import Talk
from kg_pipeline.extract.phrases import CONFIDENCE
from kg_pipeline.resolve import refit
from kg_pipeline.resolve.answers import Answer, Answers, answer_to
from kg_pipeline.resolve.findings import ENDS, MARKED, TALK, Found, Row, by_document, is_settled, overlap
from kg_pipeline.schema.findings import LOWEST_SCORE
from kg_pipeline.sources.chunks import LONGEST

_SCORE = "confidence_score"


class Readers(NamedTuple):
    """Who has read a document."""

    has_model: bool
    llm_offsets: set[int]
    is_short: bool

    def has_llm(self, fact: Row) -> bool:
        # An LLM reads a short note at once, whatever its chunks.
        return fact["offset"] in self.llm_offsets or (self.is_short and bool(self.llm_offsets))


def sift(
    found: Found,
    findings: pl.DataFrame,
    texts: Mapping[str, str],
    answers: Answers,
    examples: Sequence[refit.Example],
    settings: Talk,
) -> tuple[Found, list[Row]]:
    """What stands, without the names that only the rest had; and the possible decisions."""
    heard, asked = set(findings.filter(method=TALK)["document"]), defaultdict(set)
    if not heard and not answers and not found.figures:
        return found, []
    for name, offset in findings.filter(method="llm").select("document", "offset").iter_rows():
        asked[name].add(offset)
    decisions, records = by_document(found.decisions), by_document(found.records)
    if examples and (finds := _finds(found.decisions)):
        for find, score in zip(finds, refit.refitted(examples, list(map(_heard, finds))), strict=True):
            find[_SCORE] = score
    kept, possible = set[int](), list[Row]()
    for name in decisions.keys() | records.keys():
        readers = Readers(name in heard, asked[name], len(texts[name]) <= LONGEST)
        standing, waiting = _decisions(decisions[name], answers.get(name, ()), readers, settings)
        kept.update(map(id, [*standing, *_records(records[name], readers, settings)]))
        possible += waiting
    return _only(found, kept), possible


def _finds(decisions: list[Row]) -> list[Row]:
    return [one for one in decisions if one["method"] == TALK and is_settled(one)]


def _heard(find: Row) -> refit.Heard:
    return refit.Heard(find["text"], find[_SCORE])


def examples_in(answers: Answers, decisions: list[Row], texts: Mapping[str, str]) -> list[refit.Example]:
    """What people's answers teach. `decisions` are all that were found in the documents which have an answer."""
    finds, examples = by_document(_finds(decisions)), []
    for name in sorted(answers):
        for answer in {one.end: one for one in answers[name]}.values():
            if find := next(filter(answer.is_about, finds[name]), None):
                examples.append((_heard(find), answer.is_decision))
            elif answer.is_decision and not any(overlap(one, answer._asdict()) for one in finds[name]):
                examples.append((refit.Heard(texts[name][answer.start : answer.end], LOWEST_SCORE), True))
    return examples


def _decisions(
    decisions: list[Row], answers: Sequence[Answer], readers: Readers, settings: Talk
) -> tuple[list[Row], list[Row]]:
    """Of one document's: those that stand, and those for the queue."""
    finds = [one for one in decisions if one["method"] == TALK]

    def is_backed(decision: Row) -> bool:
        # No model's word alone takes a figure past the rules.
        if not (decision["overheard"] and readers.has_model) or decision["quantitative_data"]:
            return True
        alike = (one for one in finds if is_settled(one) == is_settled(decision) and overlap(one, decision))
        return any(one[_SCORE] >= settings.queue_threshold or answer_to(one, answers) for one in alike)

    others = [one for one in decisions if one["method"] not in (TALK, MARKED) and is_backed(one)]
    dismissed = [one for one in others if answer_to(one, answers) is False]
    standing = [one for one in others if one["method"] == "manual" or not any(_is_part(one, its) for its in dismissed)]
    waiting: list[Row] = []
    for find in sorted(finds, key=is_settled, reverse=True):
        answer = answer_to(find, answers)
        rivals = standing if answer else [*others, *standing, *waiting]
        same = [other for other in rivals if _says_the_same(other, find, is_marked=bool(answer))]
        # A lone word that nobody said is a label, such as the status "Accepted".
        if answer is False or same or not (answer or find["src"] or " " in find["text"]):
            continue
        is_sure, is_passed_over = find[_SCORE] >= settings.decision_threshold, readers.has_llm(find)
        if (answer and is_settled(find)) or (is_sure and (not is_passed_over or find["quantitative_data"])):
            standing.append(find)
        elif is_settled(find) and (is_sure or (find[_SCORE] >= settings.queue_threshold and not is_passed_over)):
            waiting.append(find)
    for marked in (one for one in decisions if one["method"] == MARKED and answer_to(one, answers)):
        inside = [other for other in standing if is_settled(other) and overlap(other, marked)]
        if not inside or _figures(marked).difference(*map(_figures, inside)):
            standing = [*(one for one in standing if one["method"] != TALK or not overlap(one, marked)), marked]
            waiting = [one for one in waiting if not overlap(one, marked)]
    return standing, waiting


def _is_part(decision: Row, of: Row) -> bool:
    """What two methods found in the same words becomes one decision."""
    return decision is of or (decision["method"] != of["method"] and of["start"] is not None and overlap(decision, of))


def _figures(decision: Row) -> set[str]:
    return set(filter(None, (decision["quantitative_data"] or "").split("; ")))


def _says_the_same(other: Row, find: Row, is_marked: bool) -> bool:
    """A request is part of the decision that answers it, and does not stand in its way."""
    if not overlap(other, find) or (other["method"] == TALK and is_settled(find)):
        return False
    is_overruled = find["end"] <= other["end"] + 2 and not is_marked and other["method"] != "llm"
    return is_settled(other) or not is_settled(find) or is_overruled


def _records(records: list[Row], readers: Readers, settings: Talk) -> Iterator[Row]:
    def alike(record: Row, others: Iterable[Row]) -> Iterator[Row]:
        return (one for one in others if one["kind"] == record["kind"] and overlap(one, record))

    finds = [one for one in records if one["method"] == TALK]
    likely = [one for one in finds if one["score"] >= min(settings.queue_threshold, settings.task_threshold)]
    others = [
        one
        for one in records
        if one["method"] != TALK and (not (one["overheard"] and readers.has_model) or any(alike(one, likely)))
    ]
    yield from others
    for find in finds:
        if find["score"] >= settings.task_threshold and not readers.has_llm(find) and not any(alike(find, others)):
            yield find


def _only(found: Found, kept: set[int]) -> Found:
    facts = [*found.decisions, *found.records, *found.figures]
    needed = {one.get(end) for one in (*found.relations, *(one for one in facts if id(one) in kept)) for end in ENDS}
    unused = {one.get(end) for one in facts for end in ENDS} - needed
    # The patterns list whoever speaks or attends in their own right, and are sure of those.
    sightings = [
        one
        for one in found.sightings
        if one not in unused or one.method == "llm" or (one.method == "patterns" and one.confidence > CONFIDENCE)
    ]
    decisions, records = ([one for one in rows if id(one) in kept] for rows in (found.decisions, found.records))
    return found._replace(sightings=sightings, decisions=decisions, records=records)
