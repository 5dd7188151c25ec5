"""Where the sentences of a text are in a later version of it, and whether they still say the same."""

import re
import unicodedata
from collections.abc import Iterable, Set
from difflib import SequenceMatcher
from itertools import accumulate, groupby

from rapidfuzz import fuzz, process
from rapidfuzz.distance import OSA

from kg_pipeline.text.blocks import Span
from kg_pipeline.text.english import is_common

_SENTENCE = re.compile(r"\S(?:[^\n]*?[.!?](?=\s)|[^\n]*)")
_RUNS_ON = re.compile(r"[ \t]*\n?[ \t]*[a-z](?![\w.-]*:)")
"""After a wrapped line or an abbreviation, but not the next speaker's turn."""
_ALIKE, _IN_PLACE = 60, 10
"""The least likeness of two wordings of a sentence, and what standing in the same place adds."""
_SHORT, _NEARLY = 20, 80
_WORD = re.compile(r"(?:(?<!\w)[-−])?\d+(?:[.,]\d+)*|[^\W\d_]+|[%$€£¥<≤≥]|(?<=\w )>")
_INSIDE_A_WORD = re.compile(r"['’]|(?<=\d),(?=\d{3}\b)")
_CONTRACTED = re.compile(r"(?i)\b(?:ca|wo|sha|do|does|did|is|are|was|were|has|have|had|[a-z]+ould)(nt)\b")
_ARTICLES = ("a", "an", "the")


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
        return [self._place(n, start, end) for n in sorted(_touched(self._old, [(start, end)]))]

    def is_reworded(self, before: Iterable[Span], after: Iterable[Span]) -> bool:
        """Whether the sentences that some spans of the old text or of the new touch have changed in substance.

        Sentences that both texts have are left out, so it does not matter where the spans were cut.
        """
        gone, come = _whole(self._old, before) & self._gone.keys(), _whole(self._new, after) & self._come.keys()
        heirs = {heir for n in gone if (heir := self._heir(n)) is not None}
        for n in come - heirs:
            gone.update(old for old in self._gone if self._likeness(old, n) >= _ALIKE and self._heir(old) == n)
        old, new = (self._gone[n] for n in sorted(gone)), (self._come[n] for n in sorted(come | heirs))
        return not says_the_same("\n".join(old), "\n".join(new))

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


def _touched(sentences: list[re.Match[str]], spans: Iterable[Span]) -> set[int]:
    return {n for start, end in spans for n, one in enumerate(sentences) if one.start() < end and start < one.end()}


def _whole(sentences: list[re.Match[str]], spans: Iterable[Span]) -> set[int]:
    numbers = list(accumulate((not _RUNS_ON.match(one.string, one.end()) for one in sentences), initial=0))
    touched = {numbers[n] for n in _touched(sentences, spans)}
    return {n for n, number in enumerate(numbers) if number in touched}


def is_revision(old: Set[str], new: Set[str]) -> bool:
    """Whether half the words of the shorter text are in the other."""
    return len(old & new) >= 0.5 * max(min(len(old), len(new)), 1)


def says_the_same(old: str, new: str) -> bool:
    """Whether only spelling, articles, punctuation and spacing differ."""
    one, other = _words(old), _words(new)
    before, after = ([word.casefold() for word in words] for words in (one, other))
    changes = SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    return all(kind == "equal" or _is_slip(one[a:b], other[c:d]) for kind, a, b, c, d in changes)


def _words(text: str) -> list[str]:
    plain = _INSIDE_A_WORD.sub("", unicodedata.normalize("NFKC", text))
    # Or "can't" would be a letter away from "can".
    plain = _CONTRACTED.sub(lambda found: f"{found[0][:-2]} not", plain)
    return [word for word, _ in groupby(_WORD.findall(plain))]


def _is_slip(old: list[str], new: list[str]) -> bool:
    bare = [[word for word in words if word.casefold() not in _ARTICLES] for words in (old, new)]
    if not all(word.isalpha() for word in (*old, *new)):
        return False
    return any(
        "".join(one).casefold() == "".join(other).casefold()
        or (len(one) == len(other) and all(map(_is_typo, one, other)))
        for one, other in ((old, new), bare)
    )


def _is_typo(one: str, other: str) -> bool:
    """A letter apart, but neither two names nor two common words. The first letter tells "hire" from "fire"."""
    common = is_common(one) + is_common(other)
    if common == 2 or not (common or one.islower() or other.islower()):
        return False
    one, other = one.casefold(), other.casefold()
    is_telling = max(len(one), len(other)) > 3 or sorted(one) == sorted(other)
    return is_telling and one[0] == other[0] and OSA.distance(one, other) <= 1


def retyped(words: str, text: str) -> str | None:
    """The same words as the text has them, after a typo in them was corrected."""
    tokens, length = [one.span() for one in re.finditer(r"\S+", text)], len(words.split())
    sizes = range(max(length - 2, 1), length + 3)
    runs = [text[first[0] : last[1]] for size in sizes for first, last in zip(tokens, tokens[size - 1 :], strict=False)]
    near = process.extract(words, runs, scorer=fuzz.ratio, score_cutoff=_NEARLY, limit=20)
    return next((run for run, _, _ in near if says_the_same(words, run)), None)
