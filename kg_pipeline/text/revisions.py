"""Where the sentences of a text are in a later version of it."""

import re
from difflib import SequenceMatcher

from rapidfuzz import fuzz

from kg_pipeline.text.blocks import Span

_SENTENCE = re.compile(r"\S(?:[^\n]*?[.!?](?=\s)|[^\n]*)")
_ALIKE, _IN_PLACE = 60, 10
"""The least likeness of two wordings of a sentence, and what standing in the same place adds."""
_SHORT = 20


class Revision:
    def __init__(self, old: str, new: str) -> None:
        self._old, self._new = (list(_SENTENCE.finditer(text)) for text in (old, new))
        before, after = ([one[0].rstrip() for one in some] for some in (self._old, self._new))
        # The longest runs are paired first, so of two equal sentences the one with the same neighbours is meant.
        runs = [one for one in SequenceMatcher(None, before, after).get_opcodes() if one[2] - one[1] == one[4] - one[3]]
        self._opposite = {a + n: b + n for _, a, end, b, _ in runs for n in range(end - a)}
        self._kept = {a: b for a, b in self._opposite.items() if before[a] == after[b]}
        kept = set(self._kept.values())
        self._gone = {n: words for n, words in enumerate(before) if n not in self._kept}
        self._come = {n: words for n, words in enumerate(after) if n not in kept}

    def carried(self, start: int, end: int) -> list[Span | None]:
        """The new place of each sentence of a span, or None for one that is gone."""
        inside = (n for n, one in enumerate(self._old) if one.start() < end and start < one.end())
        return [self._place(n, start, end) for n in inside]

    def _place(self, n: int, start: int, end: int) -> Span | None:
        if n not in self._kept:
            return None if (heir := self._heir(n)) is None else self._new[heir].span()
        old = self._old[n]
        shift = self._new[self._kept[n]].start() - old.start()
        return max(start, old.start()) + shift, min(end, old.end()) + shift

    def _heir(self, n: int) -> int | None:
        """The new sentence that is most like it, unless that is more like another which has gone."""
        scores = {heir: self._likeness(n, heir) for heir in self._come}
        for heir in sorted(scores, key=scores.__getitem__, reverse=True)[:3]:
            if scores[heir] >= max(_ALIKE, *(self._likeness(other, heir) for other in self._gone)):
                return heir
        return None

    def _likeness(self, old: int, new: int) -> float:
        one, other = self._gone[old], self._come[new]
        # A clause may have been added or cut.
        within = 0.85 * fuzz.partial_ratio(one, other) if min(len(one), len(other)) > _SHORT else 0
        return max(fuzz.ratio(one, other), within) + _IN_PLACE * (self._opposite.get(old) == new)


def is_revision(old: str, new: str) -> bool:
    """Whether half the words of the shorter are in the other."""
    one, other = (set(text.split()) for text in (old, new))
    return len(one & other) >= 0.5 * max(min(len(one), len(other)), 1)
