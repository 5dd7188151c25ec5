"""Finding a model's quotation in the text that it was shown."""

import re
import unicodedata

from kg_pipeline.sources.markup import unmarked

Span = tuple[int, int]
_IGNORED = frozenset("\"'`´‘’‚‛“”„‟«»‹›*\u200b\ufeff\xad")
_DASHES = frozenset("‐‑‒–—―−")


def _fold(text: str) -> tuple[str, list[int]]:
    """The text without what a model may copy differently, and where each remaining letter came from."""
    letters: list[str] = []
    places: list[int] = []
    for at, letter in enumerate(text):
        if letter.isspace() or letter in _IGNORED:
            continue
        folded = letter.lower() if letter.isascii() else unicodedata.normalize("NFKD", letter).casefold()
        folded = "-" if letter in _DASHES else folded
        letters.append(folded)
        places += [at] * len(folded)
    return "".join(letters), places


class Locator:
    """Tolerates white space, quotation marks, letter case and markup, and nothing else."""

    def __init__(self, text: str) -> None:
        self.text = text
        bare = re.sub(r"(?m)^[ \t]*>+", lambda quoting: " " * len(quoting[0]), unmarked(text, keep_urls=True))
        self._forms = [_fold(form) for form in dict.fromkeys((text, bare))]

    def all(self, words: str | None) -> list[Span]:
        """Every place where these stand as whole words."""
        needle = _fold(words or "")[0]
        # A model often closes a quotation with a full stop of its own.
        for form in dict.fromkeys((needle, needle.strip(".,;:!…"))):
            for haystack, places in self._forms:
                starts = (found.start() for found in re.finditer(f"(?={re.escape(form)})", haystack)) if form else ()
                spans = [(places[start], places[start + len(form) - 1] + 1) for start in starts]
                if whole := [span for span in spans if not any(map(self._splits_a_word, span))]:
                    return whole
        return []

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
