"""Which of a page's words nobody can see.

PDF has many ways to hide text: by colour, a cover, a clipping path, a layer that is off. So wherever one might apply,
the page is drawn with the words and without, and they are hidden if that makes no difference.
"""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
from pypdfium2 import PdfBitmap, raw

from kg_pipeline.sources.formats.pdf_layout import Box
from kg_pipeline.sources.formats.pdf_objects import Drawing, Letters, Shape, Stretch, Text

_SMALLEST = 1.5
"""Points. No type this small can be read."""
_FAINTEST = 12
"""The least change in a pixel, of 255, that counts as ink."""
_SCALE, _WIDEST = 1.5, 2500
"""Pixels to a point, and across what is drawn."""
_MOST_PIXELS = 40_000_000
"""Of the pictures that are unpacked to draw a page."""
_SHEETS = 4
"""How many texts at one place are told apart."""


class Sight(NamedTuple):
    hidden: set[int]
    """Where those words start. The unseen text that OCR adds to a scan is not among them."""
    is_recognised: bool
    """The page has such text."""


def sight_of(page: Any, letters: Letters, words: list[Stretch], drawing: Drawing, covers: list[Box]) -> Sight:
    paper = Box(*page.get_bbox())
    words, everything = [one for one in words if paper.holds(one.box.centre)], words
    painted = [one for one in words if one.look.colour.opacity > 0.02 and _is_large_enough(one, letters)]
    doubtful = _doubtful(painted, drawing, covers)
    seen = {one.start for one in painted} - (_inkless(page, letters, doubtful, drawing) if doubtful else set())
    recognised = _recognised(words, seen, drawing, paper) - seen if len(seen) < len(words) else set()
    return Sight({one.start for one in everything} - seen - recognised, bool(recognised))


def _is_large_enough(word: Stretch, letters: Letters) -> bool:
    """A Type 3 font has a scale of its own, so its size may say nothing."""
    return word.look.size >= _SMALLEST or any(min(box.width, box.height) >= _SMALLEST for box in letters.outlines(word))


def _recognised(words: list[Stretch], seen: set[int], drawing: Drawing, paper: Box) -> set[int]:
    """A picture is a scan if most of the text on it is unseen. So is a page whose letters are only outlines."""
    scans = [(one.box, one.order) for one in drawing.pictures]
    if not seen and drawing.paths > 20:
        scans.append((paper, max((one.order for one in drawing.fills), default=0)))
    found: set[int] = set()
    centres = np.array([one.box.centre * 2 for one in words])
    for box, order in scans:
        on_it = [words[n] for n in np.flatnonzero(_overlaps(centres, box))]
        if sum(len(one.text) * (-1 if one.start in seen else 1) for one in on_it) > 0:
            bars = [one.box for one in drawing.fills if one.order > order and _is_bar(one)]
            # Under the picture the text may be painted. Over it, painted text that is not seen was hidden.
            layer = (one for one in on_it if one.order < order or one.look.colour.opacity <= 0.02)
            found |= {one.start for one in layer if not any(bar.holds(one.box.centre) for bar in bars)}
    return found


def _is_bar(fill: Shape) -> bool:
    return fill.colour.opacity == 1 and raw.FPDFPath_CountSegments(fill.handle) <= 5


def _overlaps(boxes: np.ndarray, box: Box) -> np.ndarray:
    left, bottom, right, top = boxes.T
    return np.asarray((left < box.right) & (box.left < right) & (bottom < box.top) & (box.bottom < top))


def _doubtful(words: list[Stretch], drawing: Drawing, covers: list[Box]) -> list[Stretch]:
    """All but dark words that have nothing over them and nothing dark behind them."""
    boxes, orders = np.array([one.box for one in words]).reshape(-1, 4), np.array([one.order for one in words])
    looks = (one.look for one in words)
    doubts = np.array([one.is_conditional or one.colour.lightness > 0.6 for one in looks], dtype=bool)
    for box in covers:
        doubts |= _overlaps(boxes, box)
    for fill in drawing.fills:
        doubts |= _overlaps(boxes, fill.box) & ((orders < fill.order) | (fill.colour.lightness < 0.7))
    for picture in drawing.pictures:
        doubts |= _overlaps(boxes, picture.box) & (orders < picture.order)
    return [words[n] for n in np.flatnonzero(doubts)]


def _inkless(page: Any, letters: Letters, words: list[Stretch], drawing: Drawing) -> set[int]:
    """This leaves the page's text switched off."""
    page.set_rotation(0)
    paper = Box(*page.get_bbox())
    around = Box.around(corner for one in words for corner in (one.box[:2], one.box[2:]))
    area = Box(*map(max, around[:2], paper[:2]), *map(min, around[2:], paper[2:]))
    if min(area.width, area.height) < 1:
        return set()
    scale = min(_SCALE, _WIDEST / max(area.width, area.height))

    def drawn() -> np.ndarray:
        size = int(area.width * scale) + 1, int(area.height * scale) + 1
        corner = round((paper.left - area.left) * scale), round((area.top - paper.top) * scale)
        with closing(PdfBitmap.new_native(*size, raw.FPDFBitmap_BGRx)) as bitmap:
            bitmap.fill_rect((255, 255, 255, 255), 0, 0, *size)
            whole = round(paper.width * scale), round(paper.height * scale)
            raw.FPDF_RenderPageBitmap(bitmap, page, *corner, *whole, 0, raw.FPDF_ANNOT)
            return np.array(bitmap.to_numpy())

    def pixels(box: Box) -> tuple[slice, slice]:
        left, right = (max(round((x - area.left) * scale), 0) for x in (box.left, box.right))
        top, bottom = (max(round((area.top - y) * scale), 0) for y in (box.top, box.bottom))
        return slice(top, max(bottom, top + 1)), slice(left, max(right, left + 1))

    _switch(drawing.texts, False)
    for picture in _oversized(drawing.pictures):
        raw.FPDFPageObj_SetIsActive(picture.handle, False)
    bare, inkless = drawn(), set()
    for sheet in _sheets(words, bare.shape[:2], pixels):
        texts: dict[int, Text] = {address: text for word in sheet for address, text in letters.objects(word).items()}
        _switch(texts, True)
        written = drawn()
        _switch(texts, False)
        ink = (np.maximum(written, bare) - np.minimum(written, bare) >= _FAINTEST).view(np.uint32)
        for word in sheet:
            # By the whole word, so that a number which is partly covered is never read in part.
            marks = [bool(ink[pixels(box)].any()) for box in letters.outlines(word)]
            inkless |= {word.start} if 2 * sum(marks) < len(marks) else set()
    return inkless


def _switch(texts: dict[int, Text], is_on: bool) -> None:
    for text in texts.values():
        raw.FPDFPageObj_SetIsActive(text.handle, is_on)


def _sheets(
    words: list[Stretch], shape: tuple[int, ...], pixels: Callable[[Box], tuple[slice, slice]]
) -> list[list[Stretch]]:
    """Groups in which no word lies on another, whose ink would pass for its own."""
    taken = np.zeros((_SHEETS, *shape), dtype=bool)
    sheets: dict[int, list[Stretch]] = {}
    for word in words:
        left, bottom, right, top = word.box
        inset = min(right - left, top - bottom) / 4
        place = pixels(Box(left + inset, bottom + inset, right - inset, top - inset))
        free = next((n for n in range(_SHEETS) if not taken[n][place].any()), _SHEETS - 1)
        taken[free][place] = True
        sheets.setdefault(free, []).append(word)
    return [*sheets.values()]


def _oversized(pictures: list[Shape]) -> Iterator[Shape]:
    width, height, spent = ctypes.c_uint(), ctypes.c_uint(), 0
    for picture in pictures:
        raw.FPDFImageObj_GetImagePixelSize(picture.handle, width, height)
        if (spent := spent + width.value * height.value) > _MOST_PIXELS:
            yield picture
