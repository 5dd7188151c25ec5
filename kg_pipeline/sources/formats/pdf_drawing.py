"""What a PDF's page draws besides letters: pictures, filled shapes and straight lines."""

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

from pypdfium2 import PdfMatrix, raw

from kg_pipeline.sources.formats.printed_words import Box

THIN = 3
"""Points. A shape no thicker than this is a line."""
_MOST_SEGMENTS = 2000
"""A longer path is a drawing, and no table."""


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


def colour_of(one: Any, *, is_stroke: bool = False) -> Colour:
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
    colour = colour_of(path, is_stroke=not filled.value)
    if not (filled.value or stroked.value) or not (colour.opacity or stroked.value):
        return
    matrix, bounds = _matrix(path).multiply(outer), _bounds(path, outer)
    is_broad = bool(stroked.value) and width.value * max(abs(matrix.a), abs(matrix.b)) > THIN
    if (filled.value or is_broad) and min(bounds.width, bounds.height) > THIN:
        drawing.fills.append(Shape(bounds, order, colour, path))
    for points in _subpaths(path, matrix):
        for box in map(Box.around, pairwise(points)) if stroked.value else [Box.around(points)]:
            x, y = box.centre
            if box.height <= THIN < box.width:
                drawing.rules.append(Shape(Box(box.left, y, box.right, y), order, colour, path))
            elif box.width <= THIN < box.height:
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
