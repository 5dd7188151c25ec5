"""What is filled into a printed form, set beside its labels."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from kg_pipeline.sources.dingbats import BOXES
from kg_pipeline.sources.formats.printed_words import Box, Line, Word, fragments, words_of

_BLANK = re.compile(r"[_.…]{2,}")
_LONGEST_LABEL = 6
"""Words."""


class Field(NamedTuple):
    value: str
    box: Box
    name: str
    """The form's own name for it. A typed note has none."""
    is_box: bool = False


def fill_in(lines: list[Line], fields: list[Field], rules: list[Box]) -> None:
    """Each value goes after its label, and each box before it. One with no label gets a line of its own."""
    # Entries take the size of the print, or their boxes would make headings of them.
    model = min((word for line in lines for word in line), key=lambda word: abs(word.size - 10), default=None)
    size, height = (model.size, model.box.height) if model else (10, 10)
    for field in sorted(fields, key=lambda field: (-round(field.box.top / 4), field.box.left)):
        bottom = max(
            field.box.top - 1.3 * height, field.box.centre[1] - height / 2 if field.box.height < 3 * size else 0
        )
        box = Box(field.box.left, bottom, field.box.right, bottom + height)
        entry = Word(field.value, box, bottom + size / 4, size, name="")
        if not (_beside(lines, field, entry) or _over_or_under(lines, field, entry, rules)) and field.value:
            entry.name = field.name
            lines.insert(next((n for n, line in enumerate(lines) if _is_later(line[0], entry)), len(lines)), [entry])


def _is_later(word: Word, entry: Word) -> bool:
    step = entry.base - word.base
    return step > entry.size / 2 or (step > -entry.size / 2 and word.box.left > entry.box.left)


def _beside(lines: list[Line], field: Field, entry: Word) -> bool:
    box = field.box
    row = [(line, word) for line in lines for word in line if box.bottom - 2 <= word.box.centre[1] <= box.top + 2]
    for word in (one for _, one in row if one.name is None and one.box.left < box.right and box.left < one.box.right):
        # The field stands in for the blank, or for a print of itself.
        if _BLANK.fullmatch(word.text) or (box.holds(word.box.centre) and word.text in (*BOXES, *field.value.split())):
            word.mark = "hidden"
    row = [(line, word) for line, word in row if word.mark != "hidden"]
    left = max((one for one in row if one[1].box.centre[0] < box.left), key=lambda one: one[1].box.right, default=None)
    right = min((one for one in row if one[1].box.centre[0] > box.right), key=lambda one: one[1].box.left, default=None)
    before = box.left - left[1].box.right if left and left[1].name is None else float("inf")
    after = right[1].box.left - box.right if right and right[1].name is None else float("inf")
    if (
        field.is_box
        and right
        and after < 3 * entry.size
        and (after <= before + 2 or (left and left[1].text.endswith(":")))
    ):
        line, at = right[0], _index(*right)
        right[1].is_spaced = True
    elif left and left[1].name is None:
        line, at = left[0], _index(*left) + 1
        label = fragments(line[:at])[-1]
        if not (_is_label(label) or (field.name and before < 2 * entry.size)):
            return False
        if before > 12 * entry.size and not (field.name or label[-1].text.endswith(":")):
            return False
        if field.is_box and not label[-1].text.endswith(":"):
            at = max((n for n in range(at) if line[n].name is not None), default=-1) + 1
            at = max(at, _index(line, label[0]))
    else:
        return False
    line.insert(at, entry)
    return True


def _index(line: Line, word: Word) -> int:
    return next(n for n, one in enumerate(line) if one is word)


def _is_label(words: Line) -> bool:
    text = words_of(words)
    return text.endswith(":") or (0 < len(text.split()) <= _LONGEST_LABEL and not re.search(r"\w{4}[.!]$", text))


def _over_or_under(lines: list[Line], field: Field, entry: Word, rules: list[Box]) -> bool:
    box, labels = field.box, []
    for line in lines if field.name and not field.is_box else ():
        gap = max(line[0].box.bottom - box.top, box.bottom - line[0].box.top + 2)
        if -entry.size < gap < 1.2 * entry.size:
            labels += [
                (gap, line, label) for label in fragments(line) if abs(label[0].box.left - box.left) < 2 * entry.size
            ]
    for _, line, label in sorted(labels, key=lambda one: one[0]):
        at, (low, high) = _index(line, label[-1]) + 1, sorted([label[0].box.centre[1], box.centre[1]])
        is_taken = any(word.name is not None for word in line[_index(line, label[0]) : at + 1])
        # A label that has upright rules beside it and a level one under it is a table's heading.
        walls = [one for one in rules if one.bottom < label[0].box.centre[1] < one.top]
        is_parted = walls and any(one.left < box.centre[0] < one.right and low < one.top < high for one in rules)
        if _is_label(label) and label[0].size < 1.25 * entry.size and not (is_taken or is_parted):
            end = label[-1].box
            line.insert(at, replace(entry, box=end._replace(left=end.right), base=label[-1].base))
            return True
    return False


def entries(line: Line) -> Iterator[Line]:
    """The line, cut where one label and its value end and the next begin. Each then reads "Label: value"."""
    cuts = []
    for n, (before, word) in enumerate(pairwise(shown := [word for word in line if word.mark != "hidden"]), 1):
        if before.name is not None and before.text not in BOXES and word.text[:1].isupper():
            cuts += [n] if any(one.name is not None or one.text.endswith(":") for one in shown[n:]) else []
    for start, end in pairwise([0, *cuts, len(shown)] if shown else []):
        yield labelled(shown[start:end])


def labelled(entry: Line) -> Line:
    *label, last = entry
    if last.name and not label:
        return [replace(last, text=f"{last.text} {last.name}" if last.text in BOXES else f"{last.name}: {last.text}")]
    is_filled_in = last.name is not None and all(word.name is None for word in label)
    if is_filled_in and _is_label(label) and re.search(r"[\w)]$", label[-1].text):
        return [*label[:-1], replace(label[-1], text=f"{label[-1].text}:"), last]
    return entry
