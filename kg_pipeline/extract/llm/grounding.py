"""A model's items placed in the text. What cannot be placed is dropped and counted."""

import json
import re
from collections import Counter
from collections.abc import Hashable
from functools import cached_property
from typing import Any

from kg_pipeline.config.ontology import BUILT_IN_CLASSES
from kg_pipeline.extract import blocks
from kg_pipeline.extract.extractor import QUOTED, read_turns, speaker_of
from kg_pipeline.extract.llm.answers import (
    CONFIDENCE,
    OTHER_LINK,
    Answer,
    DecisionItem,
    EntityItem,
    RecordItem,
    RelationItem,
    label_of,
)
from kg_pipeline.extract.llm.prompt import Vocabulary, declared_name
from kg_pipeline.extract.llm.quotes import Locator, distance
from kg_pipeline.extract.terms import context_of, main_clause
from kg_pipeline.schema.findings import Decision, Findings, Mention, Polarity, Record, Relation
from kg_pipeline.text import english
from kg_pipeline.text.blocks import Span
from kg_pipeline.text.date_forms import whole_date
from kg_pipeline.text.markdown import lines_of, readable, unmarked
from kg_pipeline.text.quantities import read_quantities, whole_quantity
from kg_pipeline.text.stance import stance_of

_TYPE_CONFIDENCE = 0.95
_TYPES = {"organisation": "organization", "org": "organization", "company": "organization", "place": "location"}
_PRONOUNS = frozenset({"i", "we", "you", "he", "she", "it", "they", "me", "us", "them", "the team", "speaker"})
_SENTENCE_BREAK = re.compile(r"[.!?][\"”’)]*\s+(?=[^\sa-z])|\n\s*\n|\n(?=\s*[-*+|#]|[^\n:]{1,40}: )")
_SPEAKER = re.compile(r"[^\n:]{1,40}: ")
_ELLIPSIS = re.compile(r"\[?(?:\.\.\.|…)\]?")

_NEARBY = 300
"""Supporting sentences this close to the quote are part of the decision's span."""
_Placed = list[tuple[DecisionItem, Span]]
_Numbers = tuple[str, ...]


def _asserted(text: str) -> str:
    """Code states nothing."""
    if "```" not in text and "~~~" not in text:
        return text
    lines = lines_of(text)
    return "\n".join(" " * len(line.text) if line.kind == "code" else text[line.start : line.end] for line in lines)


class _Placer:
    """`text` stands at `offset` in its chunk. A party may also be named in `elsewhere`, and then has no span."""

    def __init__(
        self, text: str, offset: int, elsewhere: str, found: Findings, vocabulary: Vocabulary, turns: str
    ) -> None:
        self._turns = read_turns(turns)
        self._speakers = {turn.speaker.casefold(): turn.speaker for turn in self._turns if turn.speaker}
        self.locator, self._elsewhere = Locator(_asserted(text)), Locator(elsewhere)
        self._offset, self._found = offset, found
        self._types: dict[str, str] = {}
        self._vocabulary = vocabulary
        self._properties: dict[str, str] = {}
        self._names: list[Span] = []
        self._repeats: Counter[Hashable] = Counter()

    def entity(self, item: EntityItem) -> bool:
        """Longer names have to be given first."""
        if not self.is_named(item.name) or (item.quote and not self.locator.all(item.quote)):
            return False
        kind = (item.type or "other").casefold()
        self._types[item.name.casefold()] = kind if kind in self._vocabulary.types else _TYPES.get(kind, kind[:40])
        if self._vocabulary.properties and (stated := self._stated(item)):
            self._properties[item.name.casefold()] = json.dumps(stated, ensure_ascii=False, sort_keys=True)
        for span in self._places_of(item.name):
            self._names.append(span)
            self._mention(item.name, span)
        return True

    def quote(self, words: str, about: Hashable, near: Span | None = None) -> Span | None:
        """Of several occurrences, the first after `near`; else the next, each time that an item is given again."""
        places = list(filter(self._is_shown, self.locator.all(words) or self._abridged(words)))
        if near and len(places) > 1:
            return min(places, key=lambda span: distance(near, span))
        self._repeats[words, about] += 1
        return places[min(self._repeats[words, about], len(places)) - 1] if places else None

    def sentence(self, span: Span) -> Span:
        breaks = [found.end() for found in _SENTENCE_BREAK.finditer(self.locator.text)]
        start = max((at for at in breaks if at <= span[0]), default=0)
        return start, min((at for at in breaks if at >= span[1]), default=len(self.locator.text))

    def read(self, span: Span) -> str:
        return readable(self.locator.text[span[0] : span[1]])

    def written(self, words: str | None, near: Span) -> str | None:
        span = self.locator.nearest(words, near)
        return (self.read(span) or None) if span else None

    def value(self, words: str | None, near: Span) -> str | None:
        """Whole, though a model may copy the "tomorrow" of "a week from tomorrow" or the "$2" of "$2 million"."""
        span = self.locator.nearest(words, near)
        return (self.read(whole_quantity(self._shown, *whole_date(self._shown, *span))) or None) if span else None

    def is_speaker(self, name: str) -> bool:
        return name.casefold() in self._speakers

    def is_named(self, name: str) -> bool:
        if self.is_speaker(name):
            return True
        if name.casefold() in _PRONOUNS or not readable(name):
            return False
        return bool(self.locator.all(name) or self._elsewhere.all(name))

    def party(self, name: str | None, quote: Span) -> int | None:
        if name and (turn := next((one for one in self._turns if one.head <= quote[0] < one.end), None)):
            speaker = speaker_of(turn, self.locator.text)
            if speaker and name.casefold() in ("i", "me", speaker.name.casefold()):
                start = speaker.start
                return self._mention(speaker.name, None if start is None else (start, start + len(speaker.name)))
            if self._is_pasted_label(name, quote):
                return None
        elif name and name.casefold() in ("i", "me"):
            name = self._speaker(quote)
        if not name or not self.is_named(name):
            return None
        return self._mention(name, min(self._places_of(name), key=lambda span: distance(span, quote), default=None))

    def shifted(self, span: Span) -> Span:
        return span[0] + self._offset, span[1] + self._offset

    @cached_property
    def _shown(self) -> str:
        return unmarked(self.locator.text, keep_urls=True)

    def _is_shown(self, span: Span) -> bool:
        """A sentence inside a comment reads as empty, so its decision would reach the rules without its numbers."""
        return bool(self._shown[span[0] : span[1]].strip() and self.read(span)) and not self._is_quoted(span[1] - 1)

    def _is_quoted(self, at: int) -> bool:
        line = self.locator.text.rfind("\n", 0, at) + 1
        turns = (turn for turn in self._turns if turn.start <= at < turn.end)
        return any(QUOTED.match(self.locator.text, max(line, turn.start)) for turn in turns)

    def _stated(self, item: EntityItem) -> dict[str, str]:
        """The declared properties whose values the text has, in the text's own words."""
        stated = {}
        near = next(iter(self.locator.all(item.name)), (0, 0))
        for written, value in item.properties:
            if (name := declared_name(written, self._vocabulary.property_names)) and (words := self.value(value, near)):
                stated[name] = words
            else:
                self._found.dropped += 1
        return stated

    def _abridged(self, words: str) -> list[Span]:
        """A model may leave a stretch out, or put the speaker before a later sentence of their turn."""
        speaker = _SPEAKER.match(words)
        said = words[speaker.end() :] if speaker and self.locator.all(speaker[0]) else words
        parts = list(filter(None, map(str.strip, _ELLIPSIS.split(said))))
        if not parts or parts == [words] or any(len(part.split()) < 2 for part in parts):
            return []
        spans = []
        for start, end in self.locator.all(parts[0]):
            for part in parts[1:]:
                end = (
                    next((right for left, right in self.locator.all(part) if end <= left < end + 300), 0) if end else 0
                )
            spans += [(start, end)] if end else []
        return spans

    def _is_pasted_label(self, name: str, quote: Span) -> bool:
        """Whether the quote's line starts with "name:" in the middle of somebody else's turn."""
        line = self.locator.text.rfind("\n", 0, quote[0]) + 1
        starts = (max(line, turn.start) for turn in self._turns if turn.start <= quote[0] < turn.end)
        return any(self.locator.text[at:].lstrip().casefold().startswith(f"{name.casefold()}:") for at in starts)

    def _speaker(self, quote: Span) -> str | None:
        block = next((block for block in blocks.read_page(self.locator.text).blocks if block.end >= quote[1]), None)
        return block.speaker.name if block and block.speaker else None

    def _places_of(self, name: str) -> list[Span]:
        """Where the name stands by itself, and not as a part of a longer one; in its own letter case if it can."""
        places = [
            (start, end)
            for start, end in self.locator.all(name)
            if self.read((start, end))
            and not any(left <= start and end <= right and right - left > end - start for left, right in self._names)
        ]
        return [(start, end) for start, end in places if not self.locator.text[start:end].islower()] or places

    def _mention(self, name: str, span: Span | None) -> int:
        kind = self._types.get(name.casefold(), "topic" if name.islower() else None)
        start, end = self.shifted(span) if span else (None, None)
        written, properties = self.read(span) if span else name, self._properties.get(name.casefold())
        if speaker := self._speakers.get(name.casefold()):
            written, kind = speaker, kind if kind in self._vocabulary.types else "person"
        return self._found.mention(Mention(written, kind, start, end, _TYPE_CONFIDENCE, properties=properties))


def ground(
    answer: Answer,
    text: str,
    offset: int,
    elsewhere: str,
    found: Findings,
    vocabulary: Vocabulary | None = None,
    turns: str = "",
) -> None:
    """Adds to `found`. `text` stands at `offset` in its chunk; a party may also be named in `elsewhere`."""
    vocabulary = vocabulary or Vocabulary()
    placer = _Placer(text, offset, elsewhere, found, vocabulary, turns)
    placed = [
        *map(placer.entity, sorted(answer.entities, key=lambda item: -len(item.name))),
        *(_relation(item, placer, found, vocabulary) for item in answer.relations),
        *(_record(item, placer, found, vocabulary) for item in answer.records),
    ]
    found.dropped += answer.malformed + placed.count(False)
    _decisions(answer.decisions, placer, found)


def _relation(item: RelationItem, placer: _Placer, found: Findings, vocabulary: Vocabulary) -> bool:
    verb = (item.other_type or "") if vocabulary.links and item.type.upper() == OTHER_LINK else item.type
    quote = placer.quote(item.quote, (item.src, verb, item.tgt))
    if not quote or not placer.is_named(item.tgt) or (src := placer.party(item.src, quote)) is None:
        return False
    start, end = placer.shifted(quote)
    period = placer.value(item.valid_from, quote), placer.value(item.valid_until, quote)
    tgt = placer.party(item.tgt, quote)
    label = declared_name(verb or item.type, vocabulary.links) or label_of(verb)
    relation = Relation(src, label, tgt, start, end, CONFIDENCE, *period, item.ended)
    found.relations += [] if relation in found.relations else [relation]
    return True


def _record(item: RecordItem, placer: _Placer, found: Findings, vocabulary: Vocabulary) -> bool:
    kind = declared_name(item.kind, [*BUILT_IN_CLASSES, *vocabulary.classes])
    if not kind or not (quote := placer.quote(item.quote, (kind, item.owner, item.title))):
        return False
    fields: dict[str, str | None] = {}
    if kind == "Task":
        is_ticked = re.search(r"(?i)\[x\]", placer.read(placer.sentence(quote))[:8])
        fields = {"due": placer.value(item.date, quote), "status": "done" if is_ticked else "open"}
    elif kind == "Event":
        fields = {"when": placer.value(item.date, quote), "where": placer.written(item.where, quote)}
    for given, value in item.fields:
        if (name := declared_name(given, vocabulary.fields.get(kind, {}))) and (words := placer.value(value, quote)):
            fields[name] = words
        else:
            found.dropped += 1
    start, end = placer.shifted(quote)
    # A speaker's name may have a comma in it.
    names = [item.owner] if placer.is_speaker(item.owner or "") else re.split(r",? and |, ", item.owner or "")
    owners = list(dict.fromkeys(placer.party(name, quote) for name in names))
    for owner in owners if kind == "Task" else owners[:1]:
        record = Record(kind=kind, title=item.title, start=start, end=end, owner=owner, fields=json.dumps(fields))
        found.records.append(record)
    return True


def _decisions(items: list[DecisionItem], placer: _Placer, found: Findings) -> None:
    """With no more context than their own sentences bear out, since the rules hang on it."""
    placed: _Placed = []
    for item in items:
        # "Approved." may stand many times; what it answers stands once.
        anchors = (placer.locator.all(words) for words in item.supporting_sentences)
        near = next((places[0] for places in anchors if len(places) == 1), None)
        if quote := placer.quote(item.quote, (item.src, item.tgt, item.relation_type), near):
            placed.append((item, quote))
    found.dropped += len(items) - len(placed)
    # Read once, and not once for each sibling: a model that is stuck in a loop gives hundreds.
    claims = {(quote, _claimed(item, quote, placer)) for item, quote in placed}
    for item, quote in placed:
        decision = _decision(item, quote, placed, claims, placer)
        if not any(_is_repeat(decision, earlier, found) for earlier in found.decisions):
            found.decisions.append(decision)


def _overlap(one: Span, other: Span) -> bool:
    return one[0] < other[1] and other[0] < one[1]


def _decision(
    item: DecisionItem, quote: Span, placed: _Placed, claims: set[tuple[Span, _Numbers]], placer: _Placer
) -> Decision:
    # The whole sentence, so that a quote which stops short of a number cannot take it past the rules.
    own = placer.sentence(quote)
    cited = (placer.locator.nearest(words, quote) for words in item.supporting_sentences)
    # Another decision's sentence lends this one no terms, unless it is the request that this one answers.
    taken = [span for other, span in placed if other is not item and other.polarity != "proposed"]
    others = [span for span in cited if span and not any(_overlap(span, one) for one in (own, *taken))]
    if not any(read_quantities(placer.read(span)).written for span in (own, *others)):
        number = placer.locator.nearest(item.quantitative_data, quote)
        others += [placer.sentence(number)] if number and not _overlap(number, own) else []
    others = sorted(set(others))
    sentences = [_without_speaker(placer.read(span), placer.read(quote)) for span in sorted({own, *others})]
    context: dict[str, Any] = context_of([placer.read(own), *map(placer.read, others)]) | {
        "supporting_sentences": sentences
    }
    context |= _stated(item, placer.read(own), " ".join(sentences), context)
    siblings = [numbers for span, numbers in claims if _overlap(span, own)]
    if number_of_its_own := _number_among(_claimed(item, quote, placer), siblings, " ".join(sentences)):
        context["quantitative_data"] = number_of_its_own
    near = [quote, *(span for span in others if max(span[0] - quote[1], quote[0] - span[1]) < _NEARBY)]
    start, end = placer.shifted((min(span[0] for span in near), max(span[1] for span in near)))
    is_approver = item.approved_by in (item.src, None) or Locator(" ".join(sentences)).all(item.approved_by)
    return Decision(
        src=placer.party(item.src, quote),
        tgt=placer.party(item.tgt, quote),
        relation_type=label_of(item.relation_type),
        polarity=_polarity(item, placer.locator.text[own[0] : quote[0]]),
        text=" ".join(sentences),
        start=start,
        end=end,
        approved_by=placer.written(item.approved_by, quote) if is_approver else None,
        provenance=placer.written(item.provenance, quote),
        confidence_score=CONFIDENCE if item.confidence_score is None else item.confidence_score,
        **context,
    )


def _without_speaker(sentence: str, quote: str) -> str:
    before, found, _ = sentence.partition(quote)
    return (
        sentence[len(before) :]
        if found and re.fullmatch(r"[^:]{1,40}: ?[\"“]?|[-*+] (?:\[.\] )?", before)
        else sentence
    )


def _polarity(item: DecisionItem, before_quote: str) -> Polarity:
    if (of_label := stance_of(item.relation_type)) != "affirmed":
        return of_label
    is_cut_from_negation = english.NEGATION.search(" ".join(before_quote.split()[-1:]))
    return "denied" if is_cut_from_negation and item.polarity != "proposed" else item.polarity or "affirmed"


def _stated(item: DecisionItem, own: str, sentences: str, by_patterns: dict[str, Any]) -> dict[str, Any]:
    """The model's fields that fill what the patterns found nothing for."""
    stated = {"decision_trace": item.decision_trace} if item.decision_trace else {}
    locator = Locator(sentences)
    for name in ("temporal_info", "valid_from", "valid_until", "policy_ref"):
        if not by_patterns[name] and (places := locator.all(getattr(item, name))):
            stated[name] = sentences[slice(*places[0] if name == "policy_ref" else whole_date(sentences, *places[0]))]
    # "Without any policy" has the word, but cites none.
    if re.fullmatch(r"(?i)(?:(?:an?|any|the|no)\s+)?polic(?:y|ies)", stated.get("policy_ref", "")):
        del stated["policy_ref"]
    channel = (item.approved_via or "").casefold()
    is_named = channel.isalpha() and re.search(rf"(?i)\b(?:via|over|through)\s+{channel}\b", main_clause(own))
    return stated | ({"approved_via": channel} if is_named and not by_patterns["approved_via"] else {})


def _claimed(item: DecisionItem, quote: Span, placer: _Placer) -> _Numbers:
    return read_quantities(item.quantitative_data or placer.read(quote)).written


def _number_among(mine: _Numbers, siblings: list[_Numbers], sentences: str) -> str | None:
    """One of a sentence's several numbers, but only if each of the others goes to a decision too, and is judged."""
    written = set(read_quantities(sentences).written)
    claims = {numbers[0] for numbers in siblings if len(numbers) == 1}
    return mine[0] if len(mine) == 1 and claims == written else None


def _is_repeat(one: Decision, other: Decision, found: Findings) -> bool:
    targets = {end for end in (one.tgt, other.tgt) if end is not None and found.mentions[end].type != "topic"}
    return (
        _overlap((one.start or 0, one.end or 0), (other.start or 0, other.end or 0))
        and (one.src, one.polarity) == (other.src, other.polarity)
        and len({one.relation_type, other.relation_type} - {"DECIDES"}) < 2
        and len({one.quantitative_data, other.quantitative_data} - {None}) < 2
        and len({found.mentions[end].name for end in targets}) < 2
    )
