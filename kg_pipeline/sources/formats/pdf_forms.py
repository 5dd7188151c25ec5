"""What was added to a PDF's page: the fields of a form, typed notes, and marks that strike words out or cover them."""

import ctypes
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from pypdfium2 import raw

from kg_pipeline.sources.formats.printed_forms import Field
from kg_pipeline.sources.formats.printed_words import Box

_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_BOXES = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_CHOICES = (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX)


@dataclass
class Annotations:
    fields: list[Field] = field(default_factory=list)
    strikes: list[Box] = field(default_factory=list)
    """What is struck out."""
    lines: list[Box] = field(default_factory=list)
    covers: list[Box] = field(default_factory=list)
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
    found = Annotations()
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
            found.fields += _field(annotation, form, box) if min(box.width, box.height) > 1 else ()
        case raw.FPDF_ANNOT_FREETEXT:
            found.fields.append(Field(_string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents"), box, ""))
            found.covers.append(box)
        case raw.FPDF_ANNOT_STRIKEOUT:
            found.strikes += [*_quadrilaterals(annotation)] or [box]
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
