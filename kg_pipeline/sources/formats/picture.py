"""A picture file, if it is a scan. Photos, screenshots and logos are told by their headers, and cost no OCR."""

import io
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import PurePosixPath

from PIL import ExifTags, Image, ImageOps, ImageSequence, ImageStat

from kg_pipeline.schema import limits
from kg_pipeline.schema.documents import Document, Notice
from kg_pipeline.sources import properties
from kg_pipeline.sources.conversations import with_turns
from kg_pipeline.sources.files import UnreadableError
from kg_pipeline.sources.formats import ocr
from kg_pipeline.sources.formats.pdf_layout import reflow
from kg_pipeline.sources.readers import NEEDS_OCR, SCAN, Source, can_ocr

_NO_SCAN = "a picture that is no scan; if it shows a document, save it as a PDF to have that read"
_KINDS = ("PNG", "JPEG", "TIFF")
_NARROWEST = 550
"""Pixels, which a sheet has at 72 dpi and a till's receipt at 200."""
_SCANNERS_DPI = 199
"""Screens declare less."""
_SHEETS = 11 / 8.5, 2**0.5, 14 / 8.5
_SHEET_WIDTH = 8.4
"""Inches."""
_DAMAGE = OSError, ValueError, SyntaxError, EOFError, TypeError


def read(source: Source) -> Iterator[tuple[str, Document]]:
    with warnings.catch_warnings():
        # Pillow warns of odd tags, and of sizes that are checked here.
        warnings.simplefilter("ignore")
        try:
            picture = _scan_in(source)
        except UnreadableError:
            if can_ocr():
                raise
            # Mending it would have nothing more read here.
            source.skipped.append(Notice(source.name, f"a scan. {NEEDS_OCR}"))
            return
        if picture is None or not can_ocr():
            source.skipped.append(Notice(source.name, _NO_SCAN if picture is None else f"a scan. {NEEDS_OCR}"))
            return
        pages = [ocr.read_page(page, number) for number, page in enumerate(_pages(source, picture), 1)]
    if not any(pages):
        source.skipped.append(Notice(source.name, "a picture with no legible text"))
        return
    if lost := [str(number) for number, page in enumerate(pages, 1) if not page]:
        source.warnings.append(Notice(source.name, f"no text is legible on page {', '.join(lost)}."))
    text, starts = reflow(pages)
    title = PurePosixPath(source.name).stem
    day = properties.written_date(text, title, source.name, source.warnings)
    document = source.document(text, title, format=SCAN, published_at=day, pages=starts)
    yield source.name, with_turns(document, source.warnings)


def _scan_in(source: Source) -> Image.Image | None:
    """Nor is it one if it cannot be opened, as a pointer of Git LFS cannot. Such files must not fail a run."""
    content = source.content
    try:
        picture = Image.open(io.BytesIO(content), formats=_KINDS)
        is_shaped = _is_shaped_as_a_scan(picture)
    except (*_DAMAGE, Image.DecompressionBombError):
        if content.startswith((b"II*\0", b"MM\0*")):
            # Maps and microscopes write kinds that Pillow does not know.
            source.warnings.append(Notice(source.name, "it cannot be opened. If it is a scan, save it as a PDF."))
        return None
    if not is_shaped:
        return None
    ocr.check_size(1, *picture.size)
    try:
        # A TIFF of several pages may begin with any cover.
        is_paged = picture.format == "TIFF" and getattr(picture, "is_animated", False)
        return picture if is_paged or _is_paper(Image.open(io.BytesIO(content), formats=_KINDS)) else None
    except _DAMAGE:
        raise _damaged() from None


def _damaged() -> UnreadableError:
    return UnreadableError(
        "this picture is damaged, cut short or far too large. Scan it again, or list it in .kgignore."
    )


def _is_shaped_as_a_scan(picture: Image.Image) -> bool:
    if min(picture.size) < _NARROWEST or picture.has_transparency_data:
        return False
    is_sheet = any(abs(picture.height / picture.width - sheet) < 0.025 for sheet in _SHEETS)
    if not (is_sheet or picture.format == "TIFF" or _declared_dpi(picture)[0] >= _SCANNERS_DPI):
        return False
    # To find a PNG's tags, Pillow decodes all of it.
    return picture.format == "PNG" or ExifTags.Base.ExposureTime not in picture.getexif().get_ifd(ExifTags.IFD.Exif)


def _declared_dpi(picture: Image.Image) -> tuple[float, float]:
    across, down = map(float, picture.info.get("dpi", (0, 0)))
    # Less is what programs write when they do not know.
    return (across, down) if 99 < across < 2500 and 90 < down < 2500 else (0, 0)


def _is_paper(picture: Image.Image) -> bool:
    """Most of it is light, and of little colour."""
    picture.draft("RGB", (200, 200))
    small = _of_eight_bits(picture).resize((200, 200), Image.Resampling.NEAREST).convert("RGB").convert("HSV")
    _, saturation, lightness = ImageStat.Stat(small).median
    return saturation < 80 and lightness > 160


def _of_eight_bits(picture: Image.Image) -> Image.Image:
    """Pillow would make all but the darkest of 16 bits white."""
    return picture.convert("I").point(lambda value: value / 256).convert("L") if "I;16" in picture.mode else picture


def _pages(source: Source, picture: Image.Image) -> Iterator[Image.Image]:
    try:
        # Other formats' further frames are previews or animation.
        frames = islice(
            ImageSequence.Iterator(picture), limits.MOST_SCANNED_PAGES + 1 if picture.format == "TIFF" else 1
        )
        ocr.count_pages(source, count := sum(1 for _ in frames))
        for index in range(count):
            picture.seek(index)
            ocr.check_size(index + 1, *picture.size)
            yield _prepared(picture)
    except (*_DAMAGE, Image.DecompressionBombError):
        raise _damaged() from None


def _prepared(frame: Image.Image) -> Image.Image:
    across, down = _declared_dpi(frame)
    page = _of_eight_bits(ImageOps.exif_transpose(frame)).convert("L")
    # A fax has half as many dots down as across.
    width, height = page.width, page.height * (across / down if across else 1)
    scale = ocr.scale_for(across or min(page.size) / _SHEET_WIDTH, width, height)
    return page.resize((max(1, round(width * scale)), max(1, round(height * scale))), Image.Resampling.BICUBIC)
