"""A page of a PDF as lines: upright, with its marks applied, its fields filled in and its tables in cells."""

import sys
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from kg_pipeline.sources.dingbats import BOXES
from kg_pipeline.sources.formats.pdf_drawing import Colour, Drawing, Shape, drawing_of
from kg_pipeline.sources.formats.pdf_forms import Annotations, annotations_of
from kg_pipeline.sources.formats.pdf_layout import PrintedLine
from kg_pipeline.sources.formats.pdf_objects import Letters, Stretch
from kg_pipeline.sources.formats.pdf_tables import with_tables
from kg_pipeline.sources.formats.pdf_visibility import Sight, sight_of
from kg_pipeline.sources.formats.printed_forms import entries, fill_in
from kg_pipeline.sources.formats.printed_words import Box, Line, Word, fragments, mark_raised, rejoined, words_of


class ReadPage(NamedTuple):
    lines: list[PrintedLine]
    is_recognised: bool
    """It is a scan to which OCR has added text."""


def read_page(page: Any, layer: Any, form: Any) -> ReadPage:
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
    return ReadPage([line for part in with_tables(lines, rules) for line in _printed(part)], sight.is_recognised)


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


def _printed(part: Line | PrintedLine) -> Iterator[PrintedLine]:
    if isinstance(part, PrintedLine):
        yield part
        return
    for entry in entries(part):
        if text := words_of(entry):
            level = [word.box for word in entry if word.mark != "raised"] or [entry[0].box]
            size = round(min(level[0].height, level[-1].height), 1)
            stands_alone = len(fragments(entry)) > 1 or entry[-1].name is not None or text.startswith(BOXES)
            yield PrintedLine(text, entry[0].box.left, entry[-1].box.right, level[0].bottom, size, stands_alone)
