"""Where the sentences of a text are in a later version of it."""

import re
from difflib import SequenceMatcher

from rapidfuzz import fuzz, process

Span = tuple[int, int]
_SENTENCE = re.compile(r"\S(?:[^\n]*?[.!?](?=\s)|[^\n]*)")
_ALIKE = 60


class Revision:
    def __init__(self, old: str, new: str) -> None:
        self._old, self._new = (list(_SENTENCE.finditer(text)) for text in (old, new))
        before, after = ([one[0].rstrip() for one in some] for some in (self._old, self._new))
        # The longest runs are paired first, so of two equal sentences the one with the same neighbours is meant.
        blocks = SequenceMatcher(None, before, after).get_matching_blocks()
        self._kept = {a + n: b + n for a, b, size in blocks for n in range(size)}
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
        for words, score, heir in process.extract(self._gone[n], self._come, scorer=fuzz.ratio, score_cutoff=_ALIKE):
            if process.extractOne(words, self._gone, scorer=fuzz.ratio)[1] <= score:
                return heir
        return None


def is_revision(old: str, new: str) -> bool:
    """Whether most of the words of the shorter are in the other."""
    one, other = (set(text.split()) for text in (old, new))
    return len(one & other) >= 0.7 * max(min(len(one), len(other)), 1)
