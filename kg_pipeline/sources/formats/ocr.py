"""The lines of a scanned page, as Tesseract reads them. A number that it is unsure of is left out."""

import io
import os
import re
import subprocess
from collections.abc import Iterator
from itertools import groupby
from statistics import fmean, median
from typing import NamedTuple

from PIL import Image

from kg_pipeline.schema import limits
from kg_pipeline.sources.files import UnreadableError
from kg_pipeline.sources.formats.mail_attachments import Attached
from kg_pipeline.sources.formats.pdf_layout import Box, Line, PrintedLine, Word
from kg_pipeline.sources.formats.pdf_tables import printed_lines
from kg_pipeline.sources.readers import TESSERACT, Source
from kg_pipeline.text.dates import find_day
from kg_pipeline.text.numerals import ILLEGIBLE, MAGNITUDE

DPI = 300
"""What Tesseract reads best."""
_MOST_PIXELS = 20_000_000
"""A3 fits, and a larger page is scaled down."""
# Tesseract's confidence, out of 100. `benchmarks/scans.py` measures what these cuts let through.
_SURE, _SURE_LINE, _LEGIBLE, _JUNK = 93, 85, 55, 35
_FEWEST_WORDS, _LONGEST_CELL = 3, 4
"""In words, of a page and of a line in a table."""

_NUMBER = re.compile(r"[$€£¥₹%]|^\W*[A-Z]{0,3}\W?[\dOoSIlB.,']*\d[\dOoSIlB.,']*\w{0,3}\W*$")
_UNIT = re.compile(rf"(?i)\W*(?:{MAGNITUDE}|dollars|euros|pounds|per ?cent|usd|eur|gbp)\W*")
_CUT = re.compile(r"(?:\W*[\d.,]*\d[.,]?|[$€£¥₹]|[.,]) (?:[.,]?\d.*|[.,])|.*\d, O\w{1,2}\W*")
_GROUPED = re.compile(r"\D*(?:\d{1,3}(?: \d{3})+(?:[.,]\d\d)?|[\d.,]+)\D*")
_AROUND = re.compile(r"^(\(?[$€£¥₹]?).*?(%?\)?[.,;:]?)$")


class _Seen(NamedTuple):
    """A word. Its box is in pixels, from the top left."""

    line: tuple[str, ...]
    left: int
    top: int
    width: int
    height: int
    confidence: float
    text: str


def count_pages(source: Source, pages: int) -> None:
    """Refuses a file before any of its pages has taken time."""
    left = source.allowance.scanned_pages if isinstance(source, Attached) else limits.MOST_SCANNED_PAGES
    if pages > left:
        cause = f"it has {pages:,} scanned pages, and the limit is {limits.MOST_SCANNED_PAGES} for a file or a mail."
        raise UnreadableError(f"{cause} Split it, or add a text layer with `ocrmypdf --skip-text`.")
    if isinstance(source, Attached):
        source.allowance.scanned_pages -= pages


def check_size(number: int, width: int, height: int) -> None:
    if width * height > limits.MOST_PIXELS:
        cause = f"a picture on page {number} has {width * height:,} pixels, and the limit is {limits.MOST_PIXELS:,}."
        raise UnreadableError(f"{cause} Scan it at {DPI} dpi, or list it in .kgignore.")


def scale_for(dpi: float, width: float, height: float) -> float:
    """What a page is enlarged by before it is read. Tesseract takes no side above 32,767 pixels."""
    return float(min(DPI / dpi, (_MOST_PIXELS / (width * height)) ** 0.5, 30_000 / max(width, height)))


def read_page(page: Image.Image, number: int) -> list[PrintedLine]:
    """Of a grey picture at about `DPI`. There are none if it shows no legible text."""
    darkest, lightest = page.getextrema()
    if darkest == lightest:
        return []
    seen = _words(page, number)
    if seen and not _is_legible(seen):
        # It may have been fed in sideways or upside down. This needs data that not every installation has.
        turn = re.search(r"Rotate: ([1-9]\d+)", _tesseract(page, number, "--psm", "0").stdout.decode(errors="replace"))
        if turn:
            seen = _words(page := page.rotate(-int(turn[1]), expand=True), number)
    return printed_lines([*_lines(seen, page.height)], []) if _is_legible(seen) else []


def _tesseract(page: Image.Image, number: int, *options: str) -> "subprocess.CompletedProcess[bytes]":
    # It gets pixels that were decoded here, and never a stranger's file.
    page.save(pixels := io.BytesIO(), "PPM")
    try:
        return subprocess.run(
            [TESSERACT, "stdin", "stdout", "--dpi", str(DPI), *options],
            input=pixels.getvalue(),
            capture_output=True,
            # Its threads gain little, and on a busy machine they lose much.
            env=os.environ | {"OMP_THREAD_LIMIT": "1"},
            timeout=limits.LONGEST_OCR,
        )
    except subprocess.TimeoutExpired:
        cause = f"OCR of page {number} took longer than the limit of {limits.LONGEST_OCR} seconds."
        raise UnreadableError(f"{cause} Scan it more cleanly, or list it in .kgignore.") from None
    except OSError as error:
        raise UnreadableError(f"Tesseract does not start ({error.strerror}). Install it again.") from None


def _words(page: Image.Image, number: int) -> list[_Seen]:
    done = _tesseract(page, number, "-l", "eng", "-c", "tessedit_create_tsv=1")
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:200].rstrip(".")
        raise UnreadableError(f"Tesseract failed on page {number} ({said}). Install it again, with its English data.")
    rows = (row.split("\t") for row in done.stdout.decode(errors="replace").split("\n")[1:])
    return [
        _Seen(tuple(row[2:5]), int(row[6]), int(row[7]), int(row[8]), int(row[9]), float(row[10]), row[11].strip())
        for row in rows
        if len(row) == 12 and row[11].strip()
    ]


def _is_legible(seen: list[_Seen]) -> bool:
    words = [one for one in seen if len(one.text) > 2]
    # It reads a page that lies on its side, but gives the places of its words as they lie.
    is_level = 2 * sum(one.width >= one.height for one in words) > len(words)
    sure = sum(one.confidence >= _SURE_LINE for one in words)
    return is_level and sure >= _FEWEST_WORDS and fmean(one.confidence for one in words) >= _LEGIBLE


def _rows(seen: list[_Seen]) -> list[list[_Seen]]:
    """Tesseract takes a table's column for a block of text, and gives it after the others."""
    rows: list[list[_Seen]] = []
    for _, block in groupby(seen, lambda one: one.line[0]):
        lines = [[*line] for _, line in groupby(block, lambda one: one.line)]
        earlier = [*rows] if max(map(len, lines)) <= _LONGEST_CELL else []
        for line in lines:
            beside = (row for row in earlier if _goes_on(row[-1], line[0]))
            if row := max(beside, key=lambda row: row[-1].left, default=None):
                row += line
            else:
                rows.append(line)
    return rows


def _goes_on(left: _Seen, right: _Seen) -> bool:
    return left.left + left.width < right.left and left.top < right.top + right.height / 2 < left.top + left.height


def _lines(seen: list[_Seen], height: int) -> Iterator[Line]:
    """All of one size, since the height of a word tells little of its type."""
    points = 72 / DPI
    size = 1.2 * points * median(one.height for one in seen if len(one.text) > 2)
    for line in _rows(seen):
        # Specks, signatures and logos come out as letters too.
        if max(one.confidence for one in line) < _JUNK and not any(re.search(r"\d\d", one.text) for one in line):
            continue
        base = (height - median(one.top + one.height for one in line)) * points
        yield [
            Word(one.text, Box(one.left * points, base, (one.left + one.width) * points, base + size), base, size)
            for one in _without_doubtful_numbers(line)
        ]


def _without_doubtful_numbers(line: list[_Seen]) -> Iterator[_Seen]:
    is_clear, at = fmean(one.confidence for one in line) >= _SURE_LINE, 0
    while at < len(line):
        end = at + 1
        while end < len(line) and _is_cut(line[end - 1], line[end]):
            end += 1
        first, last, written = line[at], line[end - 1], " ".join(one.text for one in line[at:end])
        after = line[end].text if end < len(line) else ""
        is_number = _NUMBER.search(first.text) or (first.confidence < _LEGIBLE and _UNIT.fullmatch(after))
        is_whole = end == at + 1 or _GROUPED.fullmatch(written)
        is_sure = is_clear and is_whole and min(one.confidence for one in line[at:end]) >= _SURE
        # What it cannot make out beside a number may be its currency, or more of it.
        beside = (*line[max(at - 1, 0) : at], *line[end : end + 1])
        is_sure = is_sure and not any(len(one.text) <= 3 and one.confidence < _SURE_LINE for one in beside)
        if is_sure or not is_number or _is_of_a_date(line, at, end):
            yield from line[at:end]
        else:
            yield first._replace(
                text=_AROUND.sub(rf"\1{ILLEGIBLE}\2", written), width=last.left + last.width - first.left
            )
        at = end


def _is_cut(left: _Seen, right: _Seen) -> bool:
    """It sees spaces within numbers, and is sure of both parts: "18, 249"."""
    is_close = right.left - left.left - left.width < 1.2 * max(left.height, right.height)
    return is_close and bool(_CUT.fullmatch(f"{left.text} {right.text}"))


def _is_of_a_date(line: list[_Seen], start: int, end: int) -> bool:
    """A document would lose its day, and no rule is the safer for that."""
    words = [one.text for one in line]
    if not all(
        re.fullmatch(r"\d{1,4}(?:st|nd|rd|th)?[.,]?|\d+[-/.]\d\d?[-/.]\d+[.,]?", one) for one in words[start:end]
    ):
        return False
    before, after = words[max(start - 2, 0) : start], words[end : end + 2]
    return bool(
        find_day(" ".join(before + words[start:end] + after)) and not find_day(" ".join([*before, "x", *after]))
    )
