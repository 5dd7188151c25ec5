"""PDFs with a text layer, and where each of their pages starts."""

import io
import re
import threading
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from pathlib import PurePosixPath
from typing import Any

import pypdfium2
from pypdfium2 import raw

from kg_pipeline.schema import limits
from kg_pipeline.schema.documents import Document, Notice
from kg_pipeline.sources import properties
from kg_pipeline.sources.conversations import with_turns
from kg_pipeline.sources.decoding import UnreadableError
from kg_pipeline.sources.formats.pdf_forms import form_of
from kg_pipeline.sources.formats.pdf_layout import PrintedLine, reflow
from kg_pipeline.sources.formats.pdf_pages import read_page
from kg_pipeline.sources.formats.pdf_streams import has_huge_stream
from kg_pipeline.sources.readers import Source

# PDFium is not thread-safe, even across documents. So everything is closed under this lock, and not by the collector.
_PDFIUM = threading.Lock()
_OCR = "Add a text layer with OCR, as `ocrmypdf --skip-text in.pdf out.pdf` does."
_NO_TITLE = re.compile(r"(?i)untitled.*|unknown|document\d*|\(anonymous\)|microsoft \w+ - .*|.*\.[a-z]{3,4}")
_STAMP = 30
"""A scanner's stamp or a page number is fewer letters than this, and makes no text layer."""


def read(source: Source) -> Iterator[tuple[str, Document]]:
    _refuse_huge_streams(source.content)
    pages, scanned, declared = _load(source.content)
    if scanned and all(n in scanned or not lines for n, lines in enumerate(pages, 1)):
        raise UnreadableError(f"this PDF has no text layer, as is usual for a scan. {_OCR}")
    if scanned:
        which = f"page {scanned[0]} has" if len(scanned) == 1 else f"pages {_ranges(scanned)} have"
        source.warnings.append(Notice(source.name, f"{which} no text layer, and only the rest is read. {_OCR}"))
    text, starts = reflow(pages)
    if not text.strip():
        return
    title = " ".join(declared.get("Title", "").split())
    if not title or _NO_TITLE.fullmatch(title):
        title = properties.first_heading(text) or PurePosixPath(source.name).stem
    created = re.match(r"(?:D:)?(\d{4})(\d\d)(\d\d)", declared.get("CreationDate", ""))
    day = properties.written_date(text, title, source.name, source.warnings)
    document = Document(
        id=source.name,
        source=source.name,
        format=source.format,
        title=title,
        text=text,
        published_at=day or (properties.iso_date("-".join(created.groups())) if created else None),
        pages=starts,
    )
    yield source.name, with_turns(document, source.warnings)


def _refuse_huge_streams(content: bytes) -> None:
    if has_huge_stream(content):
        cause = f"a part of this PDF unpacks to more than the limit of {limits.LARGEST_PDF_STREAM // limits.MB} MB."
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
                    lines, is_recognised = read_page(page, layer, form)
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
