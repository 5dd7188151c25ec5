"""Words on a page, and their lines as running text: paragraphs rejoined, headers and footers dropped."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

from kg_pipeline.sources.formats.html import with_items
from kg_pipeline.sources.marks import Mark, Run, said
from kg_pipeline.text.markdown import BULLET

_PAGE_NUMBER = re.compile(r"(?i)\W*(?:page\s*)?\d{1,3}(?:\s*(?:of|/)\s*\d+)?\W*")
_FIELD = re.compile(r"[A-Z][A-Za-z]*(?: [A-Za-z]+)?: ")
_ENDS = (".", "!", "?", ":", "。")
_KEEPS_HYPHEN = re.compile(r"(?i)self|well|non|cross|half|third|long|short|high|low|follow|sign|year|full")
_UNSPACED = re.compile(r"[\u3000-\u30ff\u4e00-\u9fff\uff00-\uffef]{2}")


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


class PrintedLine(NamedTuple):
    """Measures are in points, from the page's lower left corner."""

    text: str
    left: float
    right: float
    bottom: float
    size: float
    stands_alone: bool = False
    """It is a row or a form's entry, and no part of the line above."""
    columns: tuple[int, ...] = ()
    """Where they start, if this is a whole table."""


Page = list[PrintedLine]


def reflow(pages: list[Page]) -> tuple[str, list[int]]:
    """The text, and the offset at which each page starts in it."""
    pages = _without_margins(pages)
    sizes: Counter[float] = Counter()
    words: set[str] = set()
    for line in (line for page in pages for line in page):
        sizes[line.size] += len(line.text)
        words.update(re.findall(r"\w+(?:-\w+)*", line.text.casefold()))
    usual, largest = max(sizes, key=sizes.__getitem__, default=0), max(sizes, default=0)
    pieces: list[str] = []
    starts: list[int] = []
    length, before, header = 0, None, ""
    for number, page in enumerate(pages, 1):
        steps = [step for above, below in pairwise(page) if (step := above.bottom - below.bottom) > below.size / 2]
        pitch = median_low(steps or [0])
        # For each place at which lines start, the one that reaches furthest.
        widest = [*{round(line.left): line for line in sorted(page, key=lambda line: line.right)}.values()]
        for index, line in enumerate(page):
            gap = "" if before is None else _gap(before, line, widest if index else None, pitch)
            if before and not index and line.columns and line.columns == before.columns:
                gap, line = "\n", _continued(line, header)
            elif before and gap == " " and re.search(r"\w-$", before.text):
                gap = ""
                if _is_one_word(before.text, line.text, words):
                    pieces[-1], length = pieces[-1][:-1], length - 1
            elif before and gap == " " and _UNSPACED.fullmatch(before.text[-1] + line.text[0]):
                gap = ""
            elif line.columns:
                header = line.text.partition("\n")[0]
            starts += [length + len(gap)] * (number - len(starts))
            is_heading = (before is None or "\n" in gap) and line.size > 1.15 * usual and len(line.text) < 120
            mark = ("# " if line.size > 0.97 * largest else "## ") if is_heading and not line.columns else ""
            pieces.append(gap + (mark + line.text if mark else with_items(line.text)))
            length, before = length + len(pieces[-1]), line
    return "".join(pieces) + "\n", starts + [length] * (len(pages) - len(starts))


def run_together(lines: list[str]) -> str:
    """The lines of a table's cell as one."""
    text = ""
    for line in filter(None, lines):
        if re.search(r"\w-$", text):
            text = (text[:-1] if _is_one_word(text, line, set()) else text) + line
        else:
            text = f"{text} {line}".lstrip()
    return text


def _continued(table: PrintedLine, header: str) -> PrintedLine:
    """The rows that a table adds to the one on the page before."""
    rows = [row for row in table.text.split("\n") if row != header and not row.startswith("| --- |")]
    return table._replace(text="\n".join(rows) or header)


def _without_margins(pages: list[Page]) -> list[Page]:
    """A header or a footer stands apart at the same height on many pages, the same but for its page number."""

    def keys(line: PrintedLine, number: int) -> set[tuple[object, ...]]:
        height = round(line.bottom / 4)
        counted = {
            (height, line.text[: found.start()], int(found[0]) - number, line.text[found.end() :])
            for found in re.finditer(r"\d{1,4}", line.text)
        }
        return {(height, line.text), *counted}

    edges = [_edges(page) for page in pages]
    seen = Counter(key for n, lines in enumerate(edges) for line in lines for key in keys(line, n))
    # Left and right pages may each have their own.
    least = max(2, 0.4 * sum(map(bool, pages)))
    kept = []
    for n, (page, lines) in enumerate(zip(pages, edges, strict=True)):
        dropped = {line for line in lines if any(seen[key] >= least for key in keys(line, n))}
        dropped |= {line for line in lines if line.bottom < 72 and _PAGE_NUMBER.fullmatch(line.text)}
        kept.append([line for line in page if line not in dropped] or page)
    return kept


def _edges(page: Page) -> set[PrintedLine]:
    """The top and bottom lines that a gap parts from the rest."""
    upward = sorted(page, key=lambda line: line.bottom)
    edges = set()
    for lines in (upward, upward[::-1]):
        for count, (outer, inner) in enumerate(pairwise(lines[:4]), 1):
            if abs(outer.bottom - inner.bottom) > 1.7 * outer.size:
                edges.update(lines[:count])
                break
    return edges


def _gap(above: PrintedLine, line: PrintedLine, widest: Page | None, pitch: float) -> str:
    """What goes between two lines. `widest` is None if they are on different pages."""
    if above.columns or line.columns or abs(above.size - line.size) > 0.13 * max(above.size, line.size):
        return "\n\n"
    if line.stands_alone and (widest is None or above.stands_alone) and not above.text.endswith("-"):
        return "\n"
    is_unfinished = not above.text.endswith(_ENDS)
    runs_on = is_unfinished and line.text[0].islower() and not BULLET.match(line.text)
    if widest is None or (step := above.bottom - line.bottom) < -line.size:
        is_cut = is_unfinished and len(above.text) > 60 and not BULLET.match(line.text) and not _FIELD.match(line.text)
        return " " if runs_on or is_cut else "\n\n"
    if step > max(min(1.25 * pitch, 2.3 * line.size), 1.4 * line.size):
        return "\n\n"
    if (line.stands_alone and not above.text.endswith("-")) or BULLET.match(line.text) or _FIELD.match(line.text):
        return "\n"
    if runs_on:
        return " "
    if above.stands_alone and line.text.endswith(":"):
        return "\n"
    # A line was ended on purpose if the next word would have fitted on it.
    margin = max(one.right for one in (above, *widest) if abs(one.left - above.left) <= 3 * abs(above.size))
    word = (line.right - line.left) * min(len(line.text.split()[0]) + 3, 20) / len(line.text)
    if above.right + word < margin or above.right - above.left < 12 * above.size:
        return "\n" if is_unfinished or above.text.endswith(":") else "\n\n"
    return " "


def _is_one_word(above: str, below: str, words: set[str]) -> bool:
    """Whether the hyphen is only the printer's. The document's own spelling elsewhere decides."""
    head, tail = re.split(r"[^\w-]", above[:-1])[-1], re.split(r"\W", below)[0]
    if f"{head}-{tail}".casefold() in words:
        return False
    is_plain = head.isalpha() and tail[:1].islower() and not _KEEPS_HYPHEN.fullmatch(head)
    return is_plain or (head.isalpha() and (head + tail).casefold() in words)
