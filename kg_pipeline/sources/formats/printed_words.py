"""Words where they stand on a page, and the marks that only their place shows: raised, or struck by a line."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

from kg_pipeline.sources.marks import Mark, Run, said


class Box(NamedTuple):
    """In points, with y going up."""

    left: float
    bottom: float
    right: float
    top: float

    @classmethod
    def around(cls, points: Iterable[tuple[float, float]]) -> "Box":
        xs, ys = zip(*points, strict=True)
        return cls(min(xs), min(ys), max(xs), max(ys))

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.top - self.bottom

    @property
    def centre(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, (self.bottom + self.top) / 2

    def holds(self, point: tuple[float, float]) -> bool:
        return self.left <= point[0] <= self.right and self.bottom <= point[1] <= self.top

    def turned(self, quarters: int, page: "Box") -> "Box":
        """From the page's lower left corner, once it is turned clockwise."""
        left, right = self.left - page.left, self.right - page.left
        bottom, top = self.bottom - page.bottom, self.top - page.bottom
        width, height = page.width, page.height
        for _ in range(quarters):
            left, bottom, right, top, width, height = bottom, width - right, top, width - left, height, width
        return Box(left, bottom, right, top)


@dataclass(slots=True)
class Word:
    """A word, or the part of one that has a look of its own."""

    text: str
    box: Box
    base: float
    """The height of its baseline."""
    size: float
    is_spaced: bool = True
    mark: Mark | None = None
    name: str | None = None
    """Only what is filled into a form has one, if only ""."""


Line = list[Word]


def words_of(line: Line) -> str:
    """What the line says."""
    runs = []
    for before, word in zip([None, *line], line, strict=False):
        if before and word.is_spaced:
            runs.append(Run(" ", word.mark if word.mark == before.mark == "raised" else None))
        runs.append(Run(word.text, word.mark))
    return " ".join(said(runs).split())


def fragments(line: Line) -> list[Line]:
    """The line, cut at gaps that are too wide for spaces."""
    gaps = [word.box.left - before.box.right for before, word in pairwise(line)]
    # Justified text may have wide spaces, but they are all alike.
    if len(gaps) > 3 and max(gaps) - min(gaps) < 0.5 and max(gaps) < 3 * line[0].size:
        return [line]
    cuts = [n for n, gap in enumerate(gaps, 1) if gap > 1.4 * max(line[n - 1].size, line[n].size)]
    return [line[start:end] for start, end in pairwise([0, *cuts, len(line)])]


def rejoined(lines: Iterable[Line]) -> list[Line]:
    """With no break where the text only steps up or down, as it does at a note mark."""
    joined: list[Line] = []
    for line in lines:
        if joined:
            last, first = joined[-1][-1], line[0]
            size, gap = max(last.size, first.size), first.box.left - last.box.right
            if -0.3 * size < gap < size and abs(first.base - last.base) < 0.8 * size:
                first.is_spaced = gap > 0.2 * size
                joined[-1] += line
                continue
        joined.append(line)
    return joined


def mark_raised(line: Line) -> None:
    shown = [word for word in line if word.mark != "hidden"]
    usual = median_low([word.base for word in shown] or [0])
    for low, word in _neighbours(shown):
        is_smaller = word.size < 0.92 * low.size
        # Text of the same size may only be coming back up from a subscript.
        if not word.mark and (is_smaller or (word.size < 1.05 * low.size and word.base > usual + 0.15 * low.size)):
            word.mark = "raised"


def _neighbours(words: Line) -> Iterator[tuple[Word, Word]]:
    """Each word that stands above the one it follows, or at the start of a line above the one after it."""

    def is_above(word: Word, low: Word) -> bool:
        return 0.18 * low.size < word.base - low.base < 0.8 * low.size

    if len(words) > 1 and is_above(words[0], words[1]) and words[1].box.left - words[0].box.right < words[1].size:
        yield words[1], words[0]
    low = words[0] if words else None
    for before, word in pairwise(words):
        if low and is_above(word, low) and word.box.left - before.box.right < 0.7 * low.size:
            yield low, word
        low = low if word.mark == "raised" else word
