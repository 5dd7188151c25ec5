"""What a PDF's page draws: letters in stretches of one look, pictures, filled shapes and straight lines."""

import ctypes
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from pypdfium2 import PdfMatrix, raw

from kg_pipeline.sources.formats.pdf_layout import Box
from kg_pipeline.sources.marks import with_boxes

_THIN = 3
"""Points. A shape no thicker than this is a line."""
_MOST_SEGMENTS = 2000
"""A longer path is a drawing, and no table."""

# PDFium marks a hyphen at the end of a line with \x02, in place of the line break.
_LINE = re.compile(r"[^\s\x02][^\r\n\x02]*\x02?")
_WORD = re.compile(r"_{2,}|\.{4,}|(?:(?!__|\.{4})\S)+")
_CLEANED = {
    **dict.fromkeys([*range(9), *range(14, 32), 0xFFFE, 0xFFFF], ""),
    **{0x02: "-", 0xAD: "-", 0xF0B7: "•", 0xF0A7: "•"},
    **dict(enumerate(["ff", "fi", "fl", "ffi", "ffl"], 0xFB00)),
}
_UNPAINTED = (raw.FPDF_TEXTRENDERMODE_INVISIBLE, raw.FPDF_TEXTRENDERMODE_CLIP)
_OUTLINED = (raw.FPDF_TEXTRENDERMODE_STROKE, raw.FPDF_TEXTRENDERMODE_STROKE_CLIP)
_ShortName = raw.FPDF_WCHAR * 3
# As a plain number, which is much quicker to look up than a pointer.
_address_of_text: Any = ctypes.cast(
    raw.FPDFText_GetTextObject, ctypes.CFUNCTYPE(ctypes.c_void_p, raw.FPDF_TEXTPAGE, ctypes.c_int)
)


class Colour(NamedTuple):
    lightness: float
    """From 0 for black to 1 for white."""
    opacity: float


class Shape(NamedTuple):
    box: Box
    order: int
    """Later ones are painted over earlier ones."""
    colour: Colour
    handle: Any


class Text(NamedTuple):
    order: int
    handle: Any
    is_nested: bool


@dataclass
class Drawing:
    texts: dict[int, Text] = field(default_factory=dict)
    """By address."""
    pictures: list[Shape] = field(default_factory=list)
    fills: list[Shape] = field(default_factory=list)
    rules: list[Shape] = field(default_factory=list)
    """Level and upright lines, as boxes with no thickness."""
    paths: int = 0


def drawing_of(page: Any) -> Drawing:
    drawing = Drawing()
    handle = page.raw
    objects = (raw.FPDFPage_GetObject(handle, n) for n in range(raw.FPDFPage_CountObjects(handle)))
    for order, (one, kind, outer) in enumerate(_flattened(objects, None)):
        if kind == raw.FPDF_PAGEOBJ_TEXT:
            drawing.texts[ctypes.addressof(one.contents)] = Text(order, one, outer is not None)
        elif kind == raw.FPDF_PAGEOBJ_PATH:
            _add_path(drawing, one, order, outer or PdfMatrix())
        else:
            shapes = drawing.pictures if kind == raw.FPDF_PAGEOBJ_IMAGE else drawing.fills
            shapes.append(Shape(_bounds(one, outer or PdfMatrix()), order, Colour(0, 0.5), one))
    return drawing


def _colour_of(one: Any, *, is_stroke: bool = False) -> Colour:
    red, green, blue, alpha = parts = ctypes.c_uint(), ctypes.c_uint(), ctypes.c_uint(), ctypes.c_uint()
    if not (raw.FPDFPageObj_GetStrokeColor if is_stroke else raw.FPDFPageObj_GetFillColor)(one, *parts):
        return Colour(0, 1)
    return Colour((0.3 * red.value + 0.6 * green.value + 0.1 * blue.value) / 255, alpha.value / 255)


def _flattened(objects: Iterator[Any], outer: Any) -> Iterator[tuple[Any, int, Any]]:
    """Each object, its kind, and the matrix of the groups that it lies in. PDFium limits their depth."""
    for one in objects:
        if (kind := raw.FPDFPageObj_GetType(one)) == raw.FPDF_PAGEOBJ_FORM:
            inner = (raw.FPDFFormObj_GetObject(one, n) for n in range(raw.FPDFFormObj_CountObjects(one)))
            yield from _flattened(inner, _matrix(one).multiply(outer or PdfMatrix()))
        else:
            yield one, kind, outer


def _matrix(one: Any) -> Any:
    matrix = raw.FS_MATRIX()
    raw.FPDFPageObj_GetMatrix(one, matrix)
    return PdfMatrix.from_raw(matrix)


def _bounds(one: Any, outer: Any) -> Box:
    edges = [ctypes.c_float() for _ in range(4)]
    raw.FPDFPageObj_GetBounds(one, *edges)
    return Box(*outer.on_rect(*(edge.value for edge in edges)))


def _add_path(drawing: Drawing, path: Any, order: int, outer: Any) -> None:
    drawing.paths += 1
    filled, stroked, width = ctypes.c_int(), ctypes.c_int(), ctypes.c_float()
    raw.FPDFPath_GetDrawMode(path, filled, stroked)
    raw.FPDFPageObj_GetStrokeWidth(path, width)
    colour = _colour_of(path, is_stroke=not filled.value)
    if not (filled.value or stroked.value) or not (colour.opacity or stroked.value):
        return
    matrix, bounds = _matrix(path).multiply(outer), _bounds(path, outer)
    is_broad = bool(stroked.value) and width.value * max(abs(matrix.a), abs(matrix.b)) > _THIN
    if (filled.value or is_broad) and min(bounds.width, bounds.height) > _THIN:
        drawing.fills.append(Shape(bounds, order, colour, path))
    for points in _subpaths(path, matrix):
        for box in map(Box.around, pairwise(points)) if stroked.value else [Box.around(points)]:
            x, y = box.centre
            if box.height <= _THIN < box.width:
                drawing.rules.append(Shape(Box(box.left, y, box.right, y), order, colour, path))
            elif box.width <= _THIN < box.height:
                drawing.rules.append(Shape(Box(x, box.bottom, x, box.top), order, colour, path))


def _subpaths(path: Any, matrix: Any) -> list[list[tuple[float, float]]]:
    subpaths: list[list[tuple[float, float]]] = []
    x, y = ctypes.c_float(), ctypes.c_float()
    count = raw.FPDFPath_CountSegments(path)
    for n in range(count if count <= _MOST_SEGMENTS else 0):
        segment = raw.FPDFPath_GetPathSegment(path, n)
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        # A curve's points are not on it, so each stands alone.
        if not subpaths or raw.FPDFPathSegment_GetType(segment) != raw.FPDF_SEGMENT_LINETO:
            subpaths.append([])
        subpaths[-1].append(matrix.on_point(x.value, y.value))
    return subpaths


class Look(NamedTuple):
    colour: Colour
    """With no opacity if it is not painted."""
    size: float
    quarters: float
    """How far it is turned anticlockwise."""
    level: float
    """Where its baseline crosses the y axis, or for sideways text the x axis."""
    is_conditional: bool
    """It is in a layer, a group or a clipping path, any of which may hide it."""


@dataclass(slots=True)
class Stretch:
    """A word, or the part of one that has a look of its own."""

    text: str
    start: int
    end: int
    box: Box
    look: Look
    order: int
    is_spaced: bool


class Letters:
    def __init__(self, layer: Any, drawing: Drawing) -> None:
        self._layer, self._texts = layer.raw, drawing.texts
        self._looks: dict[int, Look] = {}
        # Letter by letter, since the text as a whole has other offsets than the letters' boxes.
        codes = [raw.FPDFText_GetUnicode(self._layer, n) for n in range(layer.count_chars())]
        self._all = "".join([chr(min(code, 0x10FFFF)) for code in codes])
        self._rect, self._matrix = raw.FS_RECTF(), raw.FS_MATRIX()
        self._x, self._y = ctypes.c_double(), ctypes.c_double()

    def lines(self) -> Iterator[list[Stretch]]:
        for line in _LINE.finditer(self._all):
            words = _WORD.finditer(self._all, *line.span())
            if stretches := [one for word in words for one in self._stretches(*word.span()) if one.text]:
                yield stretches

    def singly(self, stretch: Stretch) -> list[Stretch]:
        first, *rest = (self._stretch(n, n + 1, stretch.look) for n in range(stretch.start, stretch.end))
        return [replace(first, is_spaced=stretch.is_spaced), *rest]

    def objects(self, stretch: Stretch) -> dict[int, Text]:
        """What draws it."""
        addresses = (_address_of_text(self._layer, n) for n in range(stretch.start, stretch.end))
        return {address: self._texts[address] for address in addresses if address in self._texts}

    def outlines(self, stretch: Stretch) -> Iterator[Box]:
        """The tight box of each letter."""
        left, right, bottom, top = edges = [ctypes.c_double() for _ in range(4)]
        for n in range(stretch.start, stretch.end):
            raw.FPDFText_GetCharBox(self._layer, n, *edges)
            yield Box(left.value, bottom.value, right.value, top.value)

    def _stretches(self, start: int, end: int) -> Iterator[Stretch]:
        # Browsers draw each letter by itself. To save time, a word of letters alone is judged by its two ends.
        if self._all[start:end].rstrip(".,").isalpha() and (look := self._look(start)) == self._look(end - 1):
            yield self._stretch(start, end, look)
            return
        for look, group in groupby(range(start, end), self._look):
            indexes = [*group]
            yield self._stretch(indexes[0], indexes[-1] + 1, look)

    def _stretch(self, start: int, end: int, look: Look) -> Stretch:
        rect, text = self._rect, self._all[start:end]
        raw.FPDFText_GetLooseCharBox(self._layer, start, rect)
        left, bottom, right, top = rect.left, rect.bottom, rect.right, rect.top
        raw.FPDFText_GetLooseCharBox(self._layer, end - 1, rect)
        box = Box(min(left, rect.left), min(bottom, rect.bottom), max(right, rect.right), max(top, rect.top))
        if len(text) == 1:
            font = ctypes.create_string_buffer(128)
            raw.FPDFText_GetFontInfo(self._layer, start, font, len(font), None)
            text = with_boxes(text, font.value.decode("latin-1"), is_bullet=True)
        if not (text.isascii() and text.isprintable()):
            text = text.translate(_CLEANED).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        drawn = self._texts.get(_address_of_text(self._layer, start))
        return Stretch(text, start, end, box, look, drawn.order if drawn else 0, self._all[start - 1].isspace())

    def _look(self, index: int) -> Look:
        address = _address_of_text(self._layer, index)
        if address not in self._looks:
            self._looks[address] = self._new_look(index, self._texts.get(address))
        return self._looks[address]

    def _new_look(self, index: int, text: Text | None) -> Look:
        matrix = self._matrix
        raw.FPDFText_GetMatrix(self._layer, index, matrix)
        raw.FPDFText_GetCharOrigin(self._layer, index, self._x, self._y)
        size = raw.FPDFText_GetFontSize(self._layer, index)
        quarters = round(math.atan2(matrix.b * size, matrix.a * size) / (math.pi / 2), 1) % 4
        level = round((self._x if round(quarters) % 2 else self._y).value, 1)
        size = round(abs(size) * math.hypot(matrix.c, matrix.d), 1)
        if text is None:
            return Look(Colour(0, 1), size, quarters, level, False)
        mode = raw.FPDFTextObj_GetTextRenderMode(text.handle)
        colour = Colour(0, 0) if mode in _UNPAINTED else _colour_of(text.handle, is_stroke=mode in _OUTLINED)
        is_clipped = raw.FPDFClipPath_CountPaths(raw.FPDFPageObj_GetClipPath(text.handle)) > 0
        return Look(colour, size, quarters, level, text.is_nested or is_clipped or _is_in_a_layer(text.handle))


def _is_in_a_layer(text: Any) -> bool:
    for n in range(raw.FPDFPageObj_CountMarks(text)):
        name, size = _ShortName(), ctypes.c_ulong()
        raw.FPDFPageObjMark_GetName(raw.FPDFPageObj_GetMark(text, n), name, 6, size)
        if bytes(name) == b"O\0C\0\0\0":
            return True
    return False
