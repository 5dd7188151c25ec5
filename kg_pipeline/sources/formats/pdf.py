"""PDFs, and where each of their pages starts. Pages with no text layer go to OCR."""

import io
import re
import sys
import threading
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import groupby
from pathlib import PurePosixPath
from typing import Any

import pypdfium2
from pypdfium2 import raw

from kg_pipeline.schema import limits
from kg_pipeline.schema.documents import Document, Notice
from kg_pipeline.sources import properties
from kg_pipeline.sources.conversations import with_turns
from kg_pipeline.sources.files import UnreadableError
from kg_pipeline.sources.formats import ocr
from kg_pipeline.sources.formats.pdf_forms import Annotations, annotations_of, fill_in, form_of
from kg_pipeline.sources.formats.pdf_layout import (
    Box,
    PrintedLine,
    Word,
    mark_raised,
    reflow,
    rejoined,
)
from kg_pipeline.sources.formats.pdf_objects import Colour, Drawing, Letters, Shape, Stretch, drawing_of
from kg_pipeline.sources.formats.pdf_tables import printed_lines
from kg_pipeline.sources.formats.pdf_visibility import Sight, sight_of
from kg_pipeline.sources.readers import NEEDS_OCR, SCAN, Source, can_ocr

_STREAM = re.compile(rb"stream(?<!endstream)\r?\n")
_NEVER_UNPACKED = re.compile(rb"/Subtype\s*/Image|/EmbeddedFile")
_STEP = 4096

# PDFium is not thread-safe, even across documents. So everything is closed under this lock, and not by the collector.
_PDFIUM = threading.Lock()
_NO_TITLE = re.compile(r"(?i)untitled.*|unknown|document\d*|\(anonymous\)|microsoft \w+ - .*|.*\.[a-z]{3,4}")
_STAMP = 30
"""A scanner's stamp or a page number is fewer letters than this, and makes no text layer."""


def read(source: Source) -> Iterator[tuple[str, Document]]:
    _refuse_huge_streams(source.content)
    pages, scanned, declared = _load(source.content)
    has_ocr = bool(scanned) and can_ocr()
    recognised = _recognised(source, scanned) if has_ocr else {}
    pages = [recognised.get(n, lines) for n, lines in enumerate(pages, 1)]
    if unread := [n for n in scanned if n not in recognised]:
        if all(n in unread or not lines for n, lines in enumerate(pages, 1)):
            reason = "a scan with no legible text" if has_ocr else f"a scan. {NEEDS_OCR}"
            source.skipped.append(Notice(source.name, reason))
            return
        which = f"page {unread[0]} has" if len(unread) == 1 else f"pages {_ranges(unread)} have"
        lack, fix = ("legible text", "") if has_ocr else ("text layer", f" {NEEDS_OCR}")
        source.warnings.append(Notice(source.name, f"{which} no {lack}, and only the rest is read.{fix}"))
    text, starts = reflow(pages)
    if not text.strip():
        return
    title = " ".join(declared.get("Title", "").split())
    if not title or _NO_TITLE.fullmatch(title):
        title = properties.first_heading(text) or PurePosixPath(source.name).stem
    created = re.match(r"(?:D:)?(\d{4})(\d\d)(\d\d)", declared.get("CreationDate", ""))
    day = properties.written_date(text, title, source.name, source.warnings)
    day = day or (properties.iso_date("-".join(created.groups())) if created else None)
    document = source.document(
        text, title, format=SCAN if recognised else source.format, published_at=day, pages=starts
    )
    yield source.name, with_turns(document, source.warnings)


def _recognised(source: Source, numbers: list[int]) -> dict[int, list[PrintedLine]]:
    """The lines of those pages that have legible text."""
    ocr.count_pages(source, len(numbers))
    pages = {}
    for number in numbers:
        # Opened for each page, so that the lock is free while Tesseract works.
        with _PDFIUM, closing(pypdfium2.PdfDocument(source.content)) as pdf:
            pdf.init_forms()
            with closing(pdf[number - 1]) as page:
                for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]):
                    ocr.check_size(number, *image.get_px_size())
                with closing(page.render(ocr.scale_for(72, *page.get_size()), grayscale=True)) as bitmap:
                    picture = bitmap.to_pil().convert("L")
        pages[number] = ocr.read_page(picture, number)
    return {number: lines for number, lines in pages.items() if lines}


def _refuse_huge_streams(content: bytes) -> None:
    """Of those that are deflated and no more, as nearly all are."""
    at = 0
    while stream := _STREAM.search(content, at):
        described = content[max(at, stream.start() - 2000) : stream.start()].rpartition(b" obj")[2]
        at, size, inflater = stream.end(), 0, zlib.decompressobj()
        if _NEVER_UNPACKED.search(described):
            continue
        with suppress(zlib.error):
            while not inflater.eof and (piece := content[at : at + _STEP]):
                size += len(inflater.decompress(piece))
                at += len(piece) - len(inflater.unused_data)
                if size > limits.LARGEST_PDF_STREAM:
                    limit = limits.LARGEST_PDF_STREAM // limits.MB
                    cause = f"a part of this PDF unpacks to more than the limit of {limit} MB."
                    raise UnreadableError(f"{cause} Print it to a new PDF, or list it in .kgignore.")


def _refuse_unreadable(pdf: Any) -> None:
    if pdf.get_formtype() == raw.FORMTYPE_XFA_FULL:
        raise UnreadableError("this is a dynamic XFA form, with no pages of its own. Print it to a new PDF in Acrobat.")
    if raw.FPDF_GetSecurityHandlerRevision(pdf) != -1:
        # It is encrypted, but opens with no password. Saving decrypts its streams and leaves them packed.
        pdf.save(plain := io.BytesIO(), flags=raw.FPDF_REMOVE_SECURITY)
        _refuse_huge_streams(plain.getvalue())


def _load(content: bytes) -> tuple[list[list[PrintedLine]], list[int], dict[str, str]]:
    """Each page's lines, the numbers of the pages that are only pictures, and the metadata."""
    pages, scanned, letters = [], [], 0
    try:
        with _PDFIUM, closing(pypdfium2.PdfDocument(content)) as pdf, form_of(pdf) as form:
            _refuse_unreadable(pdf)
            for index in range(len(pdf)):
                with closing(pdf[index]) as page, closing(page.get_textpage()) as layer:
                    if (letters := letters + layer.count_chars()) > limits.LONGEST_TEXT:
                        cause = limits.too_long(f"its text up to page {index + 1}", letters, limits.LONGEST_TEXT)
                        raise UnreadableError(f"{cause} Split it into smaller documents.")
                    lines, is_recognised = _read_page(page, layer, form)
                    pages.append(lines)
                    if not is_recognised and _is_picture(page, layer):
                        scanned.append(index + 1)
            return pages, scanned, _metadata(pdf)
    except pypdfium2.PdfiumError as error:
        if re.search("(?i)password|security", str(error)):
            fix = "Save a copy without the password, as `qpdf --decrypt --password=… in.pdf out.pdf` does."
            raise UnreadableError(f"this PDF is encrypted. {fix}") from None
        raise UnreadableError("this is damaged, cut short or no PDF. Download or export it again.") from None


def _metadata(pdf: Any) -> dict[str, str]:
    try:
        return {key: pdf.get_metadata_value(key) for key in ("Title", "CreationDate")}
    except UnicodeError:
        return {}


def _is_picture(page: Any, layer: Any) -> bool:
    if (letters := len(" ".join(layer.get_text_range(0, min(layer.count_chars(), 999)).split()))) >= _STAMP:
        return False
    if not letters:
        return bool(raw.FPDFPage_CountObjects(page) > 20 or any(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])))
    sizes = (image.get_matrix().get() for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    return any(abs(a * d - b * c) > page.get_width() * page.get_height() / 2 for a, b, c, d, *_ in sizes)


def _ranges(numbers: list[int]) -> str:
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    return ", ".join(f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _read_page(page: Any, layer: Any, form: Any) -> tuple[list[PrintedLine], bool]:
    """Its lines, and whether it is a scan to which OCR has added text."""
    drawing, added, paper = drawing_of(page), annotations_of(page, form), Box(*page.get_bbox())
    letters = Letters(layer, drawing)
    stored = [*letters.lines()]
    stretches = [one for line in stored for one in line]
    sight = sight_of(page, letters, stretches, drawing, added.covers)
    turns = Counter(round(one.look.quarters) % 4 for one in stretches if one.start not in sight.hidden)
    upright = _Upright(max(turns, key=turns.__getitem__, default=0), paper, letters, drawing, added)
    lines = rejoined(filter(None, ([*upright.words(line, sight)] for line in stored)))
    # OCR guesses each word's size and height anew.
    for line in () if sight.is_recognised else lines:
        mark_raised(line)
    rules = [upright.box(one.box) for one in drawing.rules]
    fields = [one._replace(box=upright.box(one.box)) for one in added.fields if paper.holds(one.box.centre)]
    fill_in(lines, fields, rules)
    return printed_lines(lines, rules), sight.is_recognised


class _Upright:
    """The page, turned so that most of its text is level."""

    def __init__(self, quarters: int, paper: Box, letters: Letters, drawing: Drawing, added: Annotations) -> None:
        self._quarters, self._paper, self._letters = quarters, paper, letters
        self._struck_out = [self.box(box) for box in added.strikes]
        drawn = [*drawing.rules, *(Shape(box, sys.maxsize, Colour(0, 1), None) for box in added.lines)]
        self._strokes = [one._replace(box=box) for one in drawn if not (box := self.box(one.box)).height]

    def box(self, box: Box) -> Box:
        return box.turned(self._quarters, self._paper)

    def words(self, line: list[Stretch], sight: Sight) -> Iterator[Word]:
        shown, is_parted = [], False
        for one in line:
            # The space before hidden words still parts their neighbours.
            one.is_spaced |= is_parted
            is_parted = one.start in sight.hidden and one.is_spaced
            shown += [] if one.start in sight.hidden else [(one, self._word(one))]
        level = [(one, word) for one, word in shown if one.look.quarters == self._quarters]
        strikes = [*self._struck_out, *self._struck_through(level)] if level else self._struck_out
        for one, whole in shown:
            if not (near := [box for box in strikes if box.bottom <= whole.box.centre[1] <= box.top]):
                yield whole
                continue
            is_cut = any(whole.box.left + 2 < x < whole.box.right - 2 for box in near for x in (box.left, box.right))
            for part in map(self._word, self._letters.singly(one)) if is_cut else [whole]:
                part.mark = "struck" if any(box.holds(part.box.centre) for box in near) else None
                yield part

    def _word(self, one: Stretch) -> Word:
        box, level = self.box(one.box), one.look.level
        base = self.box(Box(level, level, level, level)).bottom if one.look.quarters == self._quarters else box.bottom
        return Word(one.text, box, base, one.look.size, one.is_spaced)

    def _struck_through(self, line: list[tuple[Stretch, Word]]) -> Iterator[Box]:
        """What level lines strike out. They run through the small letters, where underlines and rules do not."""
        low, high = min(word.base for _, word in line), max(word.box.top for _, word in line)
        for stroke in (one for one in self._strokes if low < one.box.top < high):
            left, y, right, _ = stroke.box
            crossed = [
                (one, word)
                for one, word in line
                if 0.12 * word.size < y - word.base < 0.55 * word.size
                and left < word.box.right
                and word.box.left < right
                and (stroke.colour.lightness < 0.95 or one.look.colour.lightness > 0.6)
            ]
            if crossed:
                (one, first), (_, last) = crossed[0], crossed[-1]
                # A chart's grid, or the lines of a writing pad, are there before the words and go on past them.
                if max(first.box.left - left, right - last.box.right) < 1.5 * first.size or stroke.order > one.order:
                    yield Box(left, first.base - first.size / 4, right, first.base + first.size)
