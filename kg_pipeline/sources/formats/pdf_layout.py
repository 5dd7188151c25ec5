"""Printed lines as running text: paragraphs rejoined, hyphens mended, headers and footers dropped."""

import re
from collections import Counter
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

from kg_pipeline.sources.formats.html import with_items
from kg_pipeline.text.markdown import BULLET

_PAGE_NUMBER = re.compile(r"(?i)\W*(?:page\s*)?\d{1,3}(?:\s*(?:of|/)\s*\d+)?\W*")
_FIELD = re.compile(r"[A-Z][A-Za-z]*(?: [A-Za-z]+)?: ")
_ENDS = (".", "!", "?", ":", "。")
_KEEPS_HYPHEN = re.compile(r"(?i)self|well|non|cross|half|third|long|short|high|low|follow|sign|year|full")
_UNSPACED = re.compile(r"[\u3000-\u30ff\u4e00-\u9fff\uff00-\uffef]{2}")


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
