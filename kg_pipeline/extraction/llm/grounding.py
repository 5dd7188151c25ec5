"""A model's items placed in the text. What cannot be placed is dropped and counted."""

import json
import re
from collections import Counter
from collections.abc import Hashable
from typing import Any

from kg_pipeline.extraction.llm.answers import Answer, DecisionItem, RecordItem, RelationItem
from kg_pipeline.extraction.llm.locating import Locator, Span, distance
from kg_pipeline.model.findings import Decision, Findings, Mention, Record, Relation
from kg_pipeline.model.stance import label_words, stance_of
from kg_pipeline.sources.markup import readable

CONFIDENCE = 0.8
"""Of a fact for which the model gives none."""
_TYPE_CONFIDENCE = 0.95
_TYPES = {"organisation": "organization", "org": "organization", "company": "organization", "place": "location"}
_LABELS = {"WORKS_FOR": "WORKS_AT", "EMPLOYED_BY": "WORKS_AT", "REQUIRES": "DEPENDS_ON", "RELIES_ON": "DEPENDS_ON"}
_LABELS |= {"HAS": "HAS_A", "BASED_IN": "LOCATED_IN"}
# The model picks these better than the patterns do; those it only fills in where the patterns find nothing.
_PICKED = ("temporal_info", "quantitative_data", "policy_ref")
_FILLED = ("valid_from", "valid_until", "approved_via")
_PRONOUNS = frozenset({"i", "we", "you", "he", "she", "it", "they", "me", "us", "them", "the team", "speaker"})
_SENTENCE_BREAK = re.compile(r"[.!?][\"”’)]*\s+(?=[^\sa-z])|\n\s*\n|\n(?=\s*[-*+|#])")


def ground(answer: Answer, text: str, offset: int, elsewhere: str, found: Findings) -> None:
    """Adds to `found`. `text` stands at `offset` in its chunk; a party may also be named in `elsewhere`."""
    grounding = _Grounding(answer, text, offset, elsewhere, found)
    placed = [
        *map(grounding.relation, answer.relations),
        *map(grounding.decision, answer.decisions),
        *map(grounding.record, answer.records),
    ]
    found.dropped += answer.malformed + grounding.unplaced_entities + placed.count(False)


def _label(words: str) -> str:
    label = label_words(words).upper().replace(" ", "_")[:80] or "RELATED_TO"
    return _LABELS.get(label, label)


class _Grounding:
    def __init__(self, answer: Answer, text: str, offset: int, elsewhere: str, found: Findings) -> None:
        self._text, self._elsewhere = Locator(text), Locator(elsewhere)
        self._offset, self._found = offset, found
        self._types = {item.name.casefold(): (item.type or "other").casefold()[:40] for item in answer.entities}
        self._names: list[Span] = []
        self._repeats: Counter[Hashable] = Counter()
        self.unplaced_entities = 0
        for item in sorted(answer.entities, key=lambda item: -len(item.name)):
            is_placed = self._text.all(item.name) or self._elsewhere.all(item.name)
            if not is_placed or (item.quote and not self._text.all(item.quote)) or item.name.casefold() in _PRONOUNS:
                self.unplaced_entities += 1
                continue
            for span in self._places_of(item.name):
                self._names.append(span)
                self._mention(item.name, span)

    def relation(self, item: RelationItem) -> bool:
        quote = self._quote(item.quote, item.src, item.type, item.tgt)
        is_between_names = all(map(self._is_named, (item.src, item.tgt)))
        if not quote or not is_between_names:
            return False
        src, tgt = self._party(item.src, quote), self._party(item.tgt, quote)
        start, end = self._shifted(quote)
        valid_from, valid_until = self._written(item.valid_from, quote), self._written(item.valid_until, quote)
        relation = Relation(src, _label(item.type), tgt, start, end, CONFIDENCE, valid_from, valid_until)
        self._found.relations += [] if relation in self._found.relations else [relation]
        return True

    def decision(self, item: DecisionItem) -> bool:
        from kg_pipeline.extraction.context import context_of

        if not (quote := self._quote(item.quote, item.src, item.tgt)):
            return False
        others = filter(None, (self._text.nearest(sentence, quote) for sentence in item.supporting_sentences))
        spans = sorted({quote, *(span for span in others if span[1] <= quote[0] or quote[1] <= span[0])})
        sentences = [readable(self._text.text[start:end]) for start, end in spans]
        context = context_of(sentences)
        if not context["quantitative_data"]:
            # A quote that stops short of its number must not take that number past the rules.
            sentences[spans.index(quote)] = readable(self._text.text[slice(*self._sentence(quote))])
            context = context_of(sentences)
        context |= _stated(item, Locator(" ".join(sentences)), context)
        context["approved_by"] = self._written(item.approved_by, quote)
        context["provenance"] = self._written(item.provenance, quote)
        label = _label(item.relation_type)
        start, end = self._shifted(quote)
        decision = Decision(
            src=self._party(item.src, quote),
            tgt=self._party(item.tgt, quote),
            relation_type=label,
            polarity=item.polarity if item.polarity and stance_of(label) == "affirmed" else stance_of(label),
            text=" ".join(sentences),
            start=start,
            end=end,
            confidence_score=CONFIDENCE if item.confidence_score is None else item.confidence_score,
            **context,
        )
        if not any(_is_repeat(decision, earlier) for earlier in self._found.decisions):
            self._found.decisions.append(decision)
        return True

    def record(self, item: RecordItem) -> bool:
        if not (quote := self._quote(item.quote, item.owner, item.title)):
            return False
        date = self._written(item.date, quote)
        fields = {"due": date, "status": "open"} if item.kind == "task" else {"when": date}
        start, end = self._shifted(quote)
        owner = self._party(item.owner, quote)
        self._found.records.append(
            Record(
                kind=item.kind.title(), title=item.title, start=start, end=end, owner=owner, fields=json.dumps(fields)
            )
        )
        return True

    def _quote(self, words: str, *about: str | None) -> Span | None:
        """An item that is given twice takes the quote's next occurrence, if it has one."""
        places = self._text.all(words)
        self._repeats[words, about] += 1
        return places[min(self._repeats[words, about], len(places)) - 1] if places else None

    def _sentence(self, span: Span) -> Span:
        breaks = [found.end() for found in _SENTENCE_BREAK.finditer(self._text.text)]
        start = max((at for at in breaks if at <= span[0]), default=0)
        return start, min((at for at in breaks if at >= span[1]), default=len(self._text.text))

    def _written(self, words: str | None, near: Span) -> str | None:
        span = self._text.nearest(words, near)
        return readable(self._text.text[slice(*span)]) if span else None

    def _places_of(self, name: str) -> list[Span]:
        """Where the name stands by itself, and not as a part of a longer one; in its own letter case if it can."""
        places = [
            (start, end)
            for start, end in self._text.all(name)
            if not any(left <= start and end <= right and right - left > end - start for left, right in self._names)
        ]
        return [span for span in places if not self._text.text[slice(*span)].islower()] or places

    def _is_named(self, name: str) -> bool:
        return name.casefold() not in _PRONOUNS and bool(self._text.all(name) or self._elsewhere.all(name))

    def _party(self, name: str | None, quote: Span) -> int | None:
        if not name or not self._is_named(name):
            return None
        return self._mention(name, min(self._places_of(name), key=lambda span: distance(span, quote), default=None))

    def _mention(self, name: str, span: Span | None) -> int:
        kind = self._types.get(name.casefold(), "topic" if name.islower() else None)
        start, end = self._shifted(span) if span else (None, None)
        written = readable(self._text.text[slice(*span)]) if span else name
        return self._found.mention(Mention(written, kind and _TYPES.get(kind, kind), start, end, _TYPE_CONFIDENCE))

    def _shifted(self, span: Span) -> Span:
        return span[0] + self._offset, span[1] + self._offset


def _stated(item: DecisionItem, sentences: Locator, by_patterns: dict[str, Any]) -> dict[str, Any]:
    """The model's context fields that its sentences bear out. Rules hang on them, so elsewhere is not near enough."""
    stated = {"decision_trace": item.decision_trace} if item.decision_trace else {}
    for name in (*_PICKED, *_FILLED):
        if (places := sentences.all(getattr(item, name))) and not (name in _FILLED and by_patterns[name]):
            written = sentences.text[slice(*places[0])]
            stated[name] = written.casefold() if name == "approved_via" else written
    return stated


def _is_repeat(one: Decision, other: Decision) -> bool:
    overlaps = (one.start or 0) < (other.end or 0) and (other.start or 0) < (one.end or 0)
    numbers = {one.quantitative_data, other.quantitative_data} - {None}
    return overlaps and (one.src, one.tgt, one.polarity) == (other.src, other.tgt, other.polarity) and len(numbers) < 2
