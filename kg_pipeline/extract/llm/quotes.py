"""Finding a model's quotation in the text that it was shown."""

import re
import unicodedata
from functools import cached_property

from kg_pipeline.text.blocks import Span, blanked
from kg_pipeline.text.markdown import unmarked

_KEPT = re.compile(r"""[^\s"'`´‘’‚‛“”„‟«»‹›*\u200b\ufeff\xad]+""")
_DASHES = str.maketrans(dict.fromkeys("‐‑‒–—―−", "-"))


def _fold(text: str) -> tuple[str, list[int]]:
    """The text without what a model may copy differently, and where each remaining letter came from."""
    letters: list[str] = []
    places: list[int] = []
    for word in _KEPT.finditer(text):
        if word[0].isascii():
            letters.append(word[0].lower())
            places += range(*word.span())
            continue
        for at, letter in enumerate(word[0].translate(_DASHES), word.start()):
            letters.append(unicodedata.normalize("NFKD", letter).casefold())
            places += [at] * len(letters[-1])
    return "".join(letters), places


class Locator:
    """Tolerates white space, quotation marks, letter case and markup, and nothing else."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._known: dict[str | None, list[Span]] = {}

    def all(self, words: str | None) -> list[Span]:
        """Every place where these stand as whole words."""
        if words not in self._known:
            self._known[words] = self._search(_fold(words or "")[0])
        return self._known[words]

    @cached_property
    def _as_written(self) -> tuple[str, list[int]]:
        return _fold(self.text)

    @cached_property
    def _as_read(self) -> tuple[str, list[int]]:
        bare = unmarked(self.text, keep_urls=True)
        return _fold(blanked(r"(?m)^[ \t]*>+", bare))

    def _search(self, needle: str) -> list[Span]:
        # A model often closes a quotation with a full stop of its own.
        for form in filter(None, dict.fromkeys((needle, needle.strip(".,;:!…")))):
            if spans := self._find(form, *self._as_written) or self._find(form, *self._as_read):
                return spans
        return []

    def _find(self, needle: str, haystack: str, places: list[int]) -> list[Span]:
        spans = []
        at = -1
        while (at := haystack.find(needle, at + 1)) >= 0:
            span = places[at], places[at + len(needle) - 1] + 1
            spans += [] if any(map(self._splits_a_word, span)) else [span]
        return spans

    def nearest(self, words: str | None, to: Span) -> Span | None:
        return min(self.all(words), key=lambda span: distance(span, to), default=None)

    def _splits_a_word(self, at: int) -> bool:
        around = self.text[max(at - 1, 0) : at + 2] if at else ""
        # "$5" is not in "$5,000". Scripts that write no spaces have no word ends to respect.
        is_number = re.match(r"\d[.,]\d", around) or re.fullmatch(r"\d[.,]\d", self.text[max(at - 2, 0) : at + 1])
        return bool(is_number) or (len(around) > 1 and around[:2].isalnum() and max(around[:2]) < "\u0e00")


def distance(span: Span, to: Span) -> int:
    """0 inside. What comes before counts as nearer than what follows, as a speaker does."""
    return max(to[0] - span[0], 0) + 4 * max(span[1] - to[1], 0)
