"""PDFs with a text layer, and where each of their pages starts."""

import re
import threading
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from pathlib import PurePosixPath
from typing import Any

import pypdfium2
from pypdfium2 import raw

from kg_pipeline.model import limits
from kg_pipeline.model.documents import Document, Notice
from kg_pipeline.sources import properties
from kg_pipeline.sources.conversations import with_turns
from kg_pipeline.sources.decoding import UnreadableError
from kg_pipeline.sources.formats import Source
from kg_pipeline.sources.pdf_streams import has_huge_stream
from kg_pipeline.sources.printed import PrintedLine, reflow

# PDFium is not thread-safe, even across documents. So everything is closed under this lock, and not by the collector.
_PDFIUM = threading.Lock()
_OCR = "Add a text layer with OCR, as `ocrmypdf --skip-text in.pdf out.pdf` does."
_NO_TITLE = re.compile(r"(?i)untitled.*|unknown|document\d*|\(anonymous\)|microsoft \w+ - .*|.*\.[a-z]{3,4}")
# PDFium marks a hyphen at the end of a line with \x02, in place of the line break.
_LINE = re.compile(r"[^\s\x02][^\r\n\x02]*\x02?")
_CLEANED = {
    **dict.fromkeys([*range(9), *range(14, 32), 0xFFFE, 0xFFFF], ""),
    **{0x02: "-", 0xAD: "-", 0xF0B7: "•", 0xF0A7: "•"},
    **dict(enumerate(["ff", "fi", "fl", "ffi", "ffl"], 0xFB00)),
}
_STAMP = 30
"""A scanner's stamp or a page number is fewer letters than this, and makes no text layer."""


def read(source: Source) -> Iterator[tuple[str, Document]]:
    if has_huge_stream(source.content):
        cause = f"a part of this PDF unpacks to more than the limit of {limits.LARGEST_PDF_STREAM // limits.MB} MB."
        raise UnreadableError(f"{cause} Print it to a new PDF, or list it in .kgignore.")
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


def _load(content: bytes) -> tuple[list[list[PrintedLine]], list[int], dict[str, str]]:
    """Each page's lines, the numbers of the pages that are only pictures, and the metadata."""
    pages, scanned, letters = [], [], 0
    try:
        with _PDFIUM, closing(pypdfium2.PdfDocument(content)) as pdf:
            for index in range(len(pdf)):
                with closing(pdf[index]) as page, closing(page.get_textpage()) as layer:
                    if (letters := letters + layer.count_chars()) > limits.LONGEST_TEXT:
                        cause = limits.too_long(f"its text up to page {index + 1}", letters, limits.LONGEST_TEXT)
                        raise UnreadableError(f"{cause} Split it into smaller documents.")
                    pages.append(lines := list(_lines(layer)))
                    if sum(len(line.text) for line in lines) < _STAMP and _is_picture(page, bool(lines)):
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


def _is_picture(page: Any, has_text: bool) -> bool:
    if not has_text:
        return bool(raw.FPDFPage_CountObjects(page) > 20 or any(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])))
    sizes = (image.get_matrix().get() for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    return any(abs(a * d - b * c) > page.get_width() * page.get_height() / 2 for a, b, c, d, *_ in sizes)


def _lines(layer: Any) -> Iterator[PrintedLine]:
    # Letter by letter, since the text as a whole has other offsets than the letters' boxes.
    handle = layer.raw
    letters = "".join([chr(min(raw.FPDFText_GetUnicode(handle, n), 0x10FFFF)) for n in range(layer.count_chars())])
    for line in _LINE.finditer(letters):
        whole = line[0].translate(_CLEANED).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        if text := " ".join(whole.split()):
            ends = line.start(), line.start() + len(line[0].rstrip()) - 1
            first, last = (layer.get_charbox(n, loose=True) for n in ends)
            size = min(first[3] - first[1], last[3] - last[1])
            yield PrintedLine(text, first[0], last[2], first[1], round(size, 1))


def _ranges(numbers: list[int]) -> str:
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    return ", ".join(f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
