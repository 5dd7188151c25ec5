"""What was added to a PDF's page: the fields of a form, typed notes, and marks that strike words out or cover them."""

import ctypes
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

from pypdfium2 import raw

from kg_pipeline.sources.formats.pdf_layout import Box, Line, Word, fragments, words_of
from kg_pipeline.sources.marks import BOXES

_BLANK = re.compile(r"[_.…]{2,}")
_LONGEST_LABEL = 6
"""Words."""

_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_BOXES = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_CHOICES = (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX)


class Field(NamedTuple):
    value: str
    box: Box
    name: str
    """The form's own name for it. A typed note has none."""
    is_box: bool = False


class Annotations(NamedTuple):
    fields: list[Field]
    strikes: list[Box]
    """What is struck out."""
    lines: list[Box]
    covers: list[Box]
    """What may lie over the page's text."""


@contextmanager
def form_of(pdf: Any) -> Iterator[Any]:
    """Not `init_forms`, which passes over the fields of a file that has lost its list of them, as merged ones have."""
    settings = raw.FPDF_FORMFILLINFO(version=2)
    form = raw.FPDFDOC_InitFormFillEnvironment(pdf, settings)
    try:
        yield form
    finally:
        raw.FPDFDOC_ExitFormFillEnvironment(form)


def annotations_of(page: Any, form: Any) -> Annotations:
    found = Annotations([], [], [], [])
    if count := raw.FPDFPage_GetAnnotCount(page):
        raw.FORM_OnAfterLoadPage(page, form)
        try:
            for n in range(count):
                annotation = raw.FPDFPage_GetAnnot(page, n)
                _add(found, annotation, form)
                raw.FPDFPage_CloseAnnot(annotation)
        finally:
            raw.FORM_OnBeforeClosePage(page, form)
    return found


def _add(found: Annotations, annotation: Any, form: Any) -> None:
    rect = raw.FS_RECTF()
    if not raw.FPDFAnnot_GetRect(annotation, rect) or raw.FPDFAnnot_GetFlags(annotation) & _UNSEEN:
        return
    box = Box.around([(rect.left, rect.bottom), (rect.right, rect.top)])
    match raw.FPDFAnnot_GetSubtype(annotation):
        case raw.FPDF_ANNOT_WIDGET:
            found.fields.extend(_field(annotation, form, box) if min(box.width, box.height) > 1 else ())
        case raw.FPDF_ANNOT_FREETEXT:
            found.fields.append(Field(_string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents"), box, ""))
            found.covers.append(box)
        case raw.FPDF_ANNOT_STRIKEOUT:
            found.strikes.extend([*_quadrilaterals(annotation)] or [box])
        case raw.FPDF_ANNOT_LINE | raw.FPDF_ANNOT_INK if box.width > 2 * box.height:
            found.lines.append(Box(box.left, box.centre[1], box.right, box.centre[1]))
            found.covers.append(box)
        case raw.FPDF_ANNOT_LINK | raw.FPDF_ANNOT_POPUP | raw.FPDF_ANNOT_TEXT:
            pass
        case _:
            found.covers.append(box)


def _quadrilaterals(annotation: Any) -> Iterator[Box]:
    quad = raw.FS_QUADPOINTSF()
    for n in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
        raw.FPDFAnnot_GetAttachmentPoints(annotation, n, quad)
        yield Box.around([(quad.x1, quad.y1), (quad.x2, quad.y2), (quad.x3, quad.y3), (quad.x4, quad.y4)])


def _field(widget: Any, form: Any, box: Box) -> Iterator[Field]:
    kind = raw.FPDFAnnot_GetFormFieldType(form, widget)
    name = _string(raw.FPDFAnnot_GetFormFieldAlternateName, form, widget).rstrip(":")
    name = name or _as_words(_string(raw.FPDFAnnot_GetFormFieldName, form, widget))
    value = _string(raw.FPDFAnnot_GetFormFieldValue, form, widget)
    if kind in _BOXES:
        # The state is what shows, and the value is all that some programs set.
        state = _string(raw.FPDFAnnot_GetStringValue, widget, b"AS")
        option = _string(raw.FPDFAnnot_GetFormFieldExportValue, form, widget)
        is_radio = kind == raw.FPDF_FORMFIELD_RADIOBUTTON
        own = _string(raw.FPDFAnnot_GetStringValue, widget, b"V")
        is_ticked = (state or own) not in ("", "Off")
        yield Field("☒" if is_ticked else "☐", box, f"{name}: {option}" if is_radio else name, is_box=True)
    elif kind in _CHOICES:
        options = range(raw.FPDFAnnot_GetOptionCount(form, widget))
        chosen = (n for n in options if raw.FPDFAnnot_IsOptionSelected(form, widget, n))
        yield Field(
            ", ".join(_string(raw.FPDFAnnot_GetOptionLabel, form, widget, n) for n in chosen) or value, box, name
        )
    elif kind == raw.FPDF_FORMFIELD_TEXTFIELD:
        is_secret = raw.FPDFAnnot_GetFormFieldFlags(form, widget) & raw.FPDF_FORMFLAG_TEXT_PASSWORD
        yield Field("" if is_secret else value, box, name)


def _as_words(name: str) -> str:
    """ "form[0].approved_by[0]" and "approvedBy" are "Approved by"."""
    last = next((part for part in reversed(re.sub(r"\[\d+\]", "", name).split(".")) if not part.isdigit()), "")
    words = re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", last).strip()
    return words if words.isupper() else words.capitalize()


def _string(getter: Callable[..., int], *subject: Any) -> str:
    size = getter(*subject, None, 0)
    buffer = ctypes.create_string_buffer(size + 2)
    getter(*subject, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return " ".join(buffer.raw.decode("utf-16-le", "replace").replace("\0", "").split())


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
        yield _labelled(shown[start:end])


def _labelled(entry: Line) -> Line:
    *label, last = entry
    if last.name and not label:
        return [replace(last, text=f"{last.text} {last.name}" if last.text in BOXES else f"{last.name}: {last.text}")]
    is_filled_in = last.name is not None and all(word.name is None for word in label)
    if is_filled_in and _is_label(label) and re.search(r"[\w)]$", label[-1].text):
        return [*label[:-1], replace(label[-1], text=f"{label[-1].text}:"), last]
    return entry
