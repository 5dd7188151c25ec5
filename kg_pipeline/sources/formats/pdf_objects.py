"""The letters of a PDF's page, in stretches that have one look."""

import ctypes
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, NamedTuple

from pypdfium2 import raw

from kg_pipeline.sources.dingbats import with_boxes
from kg_pipeline.sources.formats.pdf_drawing import Colour, Drawing, Text, colour_of
from kg_pipeline.sources.formats.printed_words import Box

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
        colour = Colour(0, 0) if mode in _UNPAINTED else colour_of(text.handle, is_stroke=mode in _OUTLINED)
        is_clipped = raw.FPDFClipPath_CountPaths(raw.FPDFPageObj_GetClipPath(text.handle)) > 0
        return Look(colour, size, quarters, level, text.is_nested or is_clipped or _is_in_a_layer(text.handle))


def _is_in_a_layer(text: Any) -> bool:
    for n in range(raw.FPDFPageObj_CountMarks(text)):
        name, size = _ShortName(), ctypes.c_ulong()
        raw.FPDFPageObjMark_GetName(raw.FPDFPageObj_GetMark(text, n), name, 6, size)
        if bytes(name) == b"O\0C\0\0\0":
            return True
    return False
