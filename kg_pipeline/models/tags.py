"""From a classifier's probabilities for word pieces to names made of whole words."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

TYPES = {
    "PER": "person",
    "PERSON": "person",
    "ORG": "organization",
    "ORGANIZATION": "organization",
    "ORGANISATION": "organization",
    "LOC": "location",
    "LOCATION": "location",
    "GPE": "location",
    "FAC": "location",
}
NOT_NAMES = {"O", "DATE", "TIME", "MONEY", "PERCENT", "QUANTITY", "CARDINAL", "ORDINAL"}
LABEL = re.compile(r"(?:([BIELSU])[-_])?(.*)")
INITIALS = re.compile(r"\w(?:[.-] ?\w)*")
SUFFIX = re.compile(r"(?:\+\+|#)(?!\w)")  # C++, F#
CLITICS = {"s", "d", "m", "t", "ll", "re", "ve"}


class Name(NamedTuple):
    """A span in code points; `score` is the mean probability of its type over its words."""

    start: int
    end: int
    type: str
    score: float


class Word(NamedTuple):
    start: int
    end: int
    kind: int
    begins: bool
    odds: list[float]


class Tags:
    """A model's labels, in the IO, BIO, BIOES or BILOU scheme. A kind is a label without its prefix."""

    def __init__(self, labels: Sequence[str]) -> None:
        parts = [match.groups() for label in labels if (match := LABEL.match(label.upper()))]
        kinds = sorted({kind for _, kind in parts})
        if "O" not in kinds:
            raise ValueError('it is not a model of names: it has no label "O" for other words')
        self._types = [None if kind in NOT_NAMES else TYPES.get(kind, "other") for kind in kinds]
        self._of_kind = np.array([[kind == other for other in kinds] for _, kind in parts])
        self.outside = self._of_kind[:, kinds.index("O")].astype(np.float32)
        """The probabilities of a word that is surely in no name."""
        self._opening = self._of_kind & np.array([[prefix in ("B", "S", "U")] for prefix, _ in parts])

    def names(self, text: str, spans: Sequence[tuple[int, int]], probabilities: np.ndarray) -> list[Name]:
        """The names among the words at `spans`, given a row of label probabilities for each."""
        odds = (probabilities[:, :, None] * self._of_kind).sum(axis=1)
        begins = 2 * (probabilities[:, :, None] * self._opening).sum(axis=1) > odds
        words = [
            Word(start, end, kind, bool(opens[kind]), row)
            for (start, end), kind, opens, row in zip(
                spans, odds.argmax(axis=1).tolist(), begins, odds.tolist(), strict=True
            )
        ]
        runs = self._runs(text, self._compounds(text, words))
        return [name for run in runs if (name := self._name(text, run))]

    def _compounds(self, text: str, words: list[Word]) -> list[Word]:
        """Join what the tokenizer split at an apostrophe, a hyphen or an initial's full stop."""
        joined: list[Word] = []
        for word in words:
            if len(joined) > 1 and self._is_compound(text, joined[-2], word):
                first = joined[-2]
                tagged = max(first, word, key=lambda part: part.odds[part.kind] if self._types[part.kind] else 0)
                begins = first.begins if self._types[first.kind] else word.begins
                joined[-2:] = [Word(first.start, word.end, tagged.kind, begins, tagged.odds)]
            else:
                joined.append(word)
        return joined

    def _is_compound(self, text: str, first: Word, second: Word) -> bool:
        left, right = text[first.start : first.end], text[second.start : second.end]
        if not (left[:1].isalpha() and right[:1].isalpha()):
            return False
        between = text[first.end : second.start]
        people = [self._types[word.kind] == "person" for word in (first, second)]
        if between in (".", ". "):
            return all(people) and INITIALS.fullmatch(left) is not None and left.isupper()
        if between == "'":
            return right.lower() not in CLITICS
        # Only for people: "London-Paris" is two names, and "Oslo-based" is one and a suffix.
        return between == "-" and any(people) and left[0].isupper() and right[0].isupper()

    def _runs(self, text: str, words: list[Word]) -> Iterator[list[Word]]:
        run: list[Word] = []
        for word in words:
            # The model sees no white space, so it cannot know that a paragraph has ended.
            if run and (word.kind != run[-1].kind or word.begins or text.count("\n", run[-1].end, word.start) > 1):
                yield run
                run = []
            if self._types[word.kind]:
                run.append(word)
        if run:
            yield run

    def _name(self, text: str, run: list[Word]) -> Name | None:
        type_ = self._types[run[0].kind]
        written = [text[word.start : word.end] for word in run]
        if type_ == "person" and written[-2:] == ["'", "s"]:
            written = written[:-2]
        solid = [index for index, word in enumerate(written) if any(map(str.isalnum, word))]
        if type_ is None or not solid:
            return None
        first, last = solid[0], solid[-1]
        # Punctuation is trimmed, but for what belongs to the name, as in "U.S." and "Acme (UK)".
        for mark in written[last + 1 :]:
            inside = text[run[first].start : run[last].end]
            abbreviated = mark == "." and len(written[last]) == 1
            if not (abbreviated or (mark == ")" and "(" in inside)):
                break
            last += 1
        run = run[first : last + 1]
        end = run[-1].end
        while end < len(text) and unicodedata.category(text[end]).startswith("M"):
            end += 1
        if suffix := SUFFIX.match(text, end):
            end = suffix.end()
        return Name(run[0].start, end, type_, min(1.0, sum(word.odds[word.kind] for word in run) / len(run)))
