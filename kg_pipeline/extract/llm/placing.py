"""Where in its text a model's names and quotes stand."""

import json
import re
from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cached_property

from kg_pipeline.extract.llm.answers import EntityItem
from kg_pipeline.extract.llm.quotes import Locator, Span, distance
from kg_pipeline.extract.llm.vocabulary import Vocabulary
from kg_pipeline.extract.turns import QUOTED, speaker_of
from kg_pipeline.schema.documents import Spoken
from kg_pipeline.schema.findings import Findings, Mention
from kg_pipeline.text.date_expressions import whole_date
from kg_pipeline.text.markdown import lines_of
from kg_pipeline.text.markup import readable, unmarked
from kg_pipeline.text.quantities import whole_quantity

_TYPE_CONFIDENCE = 0.95
_TYPES = {"organisation": "organization", "org": "organization", "company": "organization", "place": "location"}
_PRONOUNS = frozenset({"i", "we", "you", "he", "she", "it", "they", "me", "us", "them", "the team", "speaker"})
_SENTENCE_BREAK = re.compile(r"[.!?][\"”’)]*\s+(?=[^\sa-z])|\n\s*\n|\n(?=\s*[-*+|#]|[^\n:]{1,40}: )")
_SPEAKER = re.compile(r"[^\n:]{1,40}: ")
_ELLIPSIS = re.compile(r"\[?(?:\.\.\.|…)\]?")


def _asserted(text: str) -> str:
    """Code states nothing."""
    if "```" not in text and "~~~" not in text:
        return text
    lines = lines_of(text)
    return "\n".join(" " * len(line.text) if line.kind == "code" else text[line.start : line.end] for line in lines)


class Placer:
    """`text` stands at `offset` in its chunk. A party may also be named in `elsewhere`, and then has no span."""

    def __init__(
        self,
        text: str,
        offset: int,
        elsewhere: str,
        found: Findings,
        vocabulary: Vocabulary,
        turns: Sequence[Spoken] = (),
    ) -> None:
        self._turns = turns
        self._speakers = {turn.speaker.casefold(): turn.speaker for turn in turns if turn.speaker}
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
            if (name := self._vocabulary.property_named(written)) and (words := self.value(value, near)):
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
        from kg_pipeline.extract.blocks import read_page

        block = next((block for block in read_page(self.locator.text).blocks if block.end >= quote[1]), None)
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
