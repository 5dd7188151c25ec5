"""PowerPoint presentations: each slide's title, its text in reading order, and its notes. A slide is a page."""

import re
from collections.abc import Iterable, Iterator
from html import escape
from typing import Any, NamedTuple
from xml.etree import ElementTree

import pptx
from selectolax.lexbor import LexborHTMLParser

from kg_pipeline.schema.documents import Document, Notice
from kg_pipeline.sources.formats import office
from kg_pipeline.sources.formats.html import markdown
from kg_pipeline.sources.marks import BOXES, with_boxes
from kg_pipeline.sources.readers import Source

_KIND = office.Kind("PowerPoint", "presentation", ".pptx")
_TITLES, _MARGINS, _BULLETED = ("title", "ctrTitle"), ("dt", "ftr", "hdr", "sldNum", "sldImg"), ("body", "obj")
_ON = ("1", "true")
_WHITE_THEME = re.compile(rb'<a:lt1>\s*<[^>]*"FFFFFF"', re.IGNORECASE)
_OVERLAP = 90_000
"""By which neighbours may overlap and still be apart: a tenth of an inch, the margin of a text box."""


class _Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def meets(self, other: "_Box") -> bool:
        is_beside = self.right < other.left or other.right < self.left
        return not (is_beside or self.bottom < other.top or other.bottom < self.top)


class _Placed(NamedTuple):
    box: _Box
    shape: Any
    html: str = ""


def read(source: Source) -> Iterator[tuple[str, Document]]:
    if office.is_skipped(source, _KIND):
        return
    text, starts = "", []
    with office.unpacked(source.content, _KIND) as parts:
        deck = pptx.Presentation(office.packed(parts))
        page = _Box(0, 0, deck.slide_width or 10**9, deck.slide_height or 10**9)
        for number, slide in enumerate(deck.slides, 1):
            starts.append(len(text))
            if slide.element.get("show") in ("0", "false"):
                source.skipped.append(Notice(f"{source.name} (slide {number})", "a hidden slide"))
            elif written := _slide(slide, number, page):
                text += f"{written}\n"
    if text:
        # The day on which a deck was created, and its title, are most often those of its template.
        yield source.name, office.document(source, text[:-1], {}, pages=starts)


def _slide(slide: Any, number: int, page: _Box) -> str:
    # What only newer programs can draw, such as a box with an equation, is stored twice.
    for choices in slide.element.findall(".//{*}spTree//{*}AlternateContent"):
        for inner in choices.findall("{*}Choice[1]/*"):
            choices.addprevious(inner)
        choices.getparent().remove(choices)
    shapes = [one for one in _shapes(slide.shapes) if one.box.meets(page) and _role(one.shape) not in _MARGINS]
    paper = _paper(slide)
    drawn = [one for part in (slide, *_patterns(slide)) for one in _shapes(part.shapes) if _is_drawn(one.shape)]
    shapes = [
        one._replace(html=_shape(one.shape, set() if any(one.box.meets(other.box) for other in drawn[:500]) else paper))
        for one in shapes
    ]
    title = _markdown(re.sub(r"</?(?:p|li|ul|ol|br)>", " ", "".join(one.html for one in shapes if _is_title(one))))
    body = _markdown("".join(one.html for one in _in_order([one for one in shapes if one.html and not _is_title(one)])))
    pages = _shapes(slide.notes_slide.shapes) if slide.has_notes_slide else ()
    notes = _markdown("".join(_shape(one.shape, set(), is_note=True) for one in pages))
    if not (title or body or notes):
        return ""
    # Each has a heading, so that it is no part of the one before, which may be "Decisions". Nor are its notes.
    heading = f"{'#' if number == 1 and title else '##'} {title.strip() or f'Slide {number}'}\n"
    return "\n".join(filter(None, [heading, body, notes and f"## Notes\n\n{notes}"]))


def _markdown(html: str) -> str:
    body = LexborHTMLParser(html).body
    return markdown(body) if body else ""


def _role(shape: Any) -> str:
    """The type of a placeholder."""
    found = shape.element.find("*/{*}nvPr/{*}ph")
    return "" if found is None else str(found.get("type", "obj"))


def _is_title(placed: _Placed) -> bool:
    return _role(placed.shape) in _TITLES


def _shapes(shapes: Iterable[Any]) -> Iterator[_Placed]:
    """Those that are shown, also within groups."""
    for shape in shapes:
        if any(one.get("hidden") in _ON for one in shape.element.findall("*/{*}cNvPr")):
            continue
        left, top = shape.left or 0, shape.top or 0
        box = _Box(left, top, left + (shape.width or 0), top + (shape.height or 0))
        if not hasattr(shape, "shapes"):
            yield _Placed(box, shape)
            continue
        # A group has its own scale.
        x, y, width, height = (
            int(next((one.get(name) for one in shape.element.findall(f"{{*}}grpSpPr/*/{{*}}{tag}")), 0))
            for tag, name in (("chOff", "x"), ("chOff", "y"), ("chExt", "cx"), ("chExt", "cy"))
        )
        across, down = (box.right - left) / width if width else 1, (box.bottom - top) / height if height else 1
        for (a, b, c, d), inner, _ in _shapes(shape.shapes):
            moved = left + (a - x) * across, top + (b - y) * down, left + (c - x) * across, top + (d - y) * down
            yield _Placed(_Box(*moved), inner)


def _in_order(shapes: list[_Placed], depth: int = 0) -> list[_Placed]:
    """Column by column, so that a list stays under its own label. Labels down the left side make rows."""
    columns, rows = _parted(shapes, 0), _parted(shapes, 1)
    if len(columns) > 1 and not (
        len(rows) > 1 and all(re.search(r":\s*(?:<[^>]+>)*$", one.html) for one in columns[0])
    ):
        parts = columns
    elif len(columns) > 1:
        parts = rows
    else:
        parts = rows[:1]
        for row in rows[1:]:
            # Columns go on between the shapes that span them.
            if len(_parted(parts[-1], 0)) > 1 and len(_parted(parts[-1] + row, 0)) > 1:
                parts[-1] = parts[-1] + row
            else:
                parts.append(row)
    if len(parts) < 2 or depth > 10:
        return sorted(shapes, key=lambda one: (one.box.top, one.box.left))
    return [one for part in parts for one in _in_order(part, depth + 1)]


def _parted(shapes: list[_Placed], axis: int) -> list[list[_Placed]]:
    """At each gap that runs all the way through. `axis` is 0 for columns, and 1 for rows."""
    parts: list[list[_Placed]] = []
    reach = float("-inf")
    for one in sorted(shapes, key=lambda one: one.box[axis]):
        parts += [[]] if one.box[axis] >= reach - _OVERLAP else []
        parts[-1].append(one)
        reach = max(reach, one.box[axis + 2])
    return parts


def _patterns(slide: Any) -> tuple[Any, Any]:
    return slide.slide_layout, slide.slide_layout.slide_master


def _is_drawn(shape: Any) -> bool:
    """Whether it may put another colour behind text."""
    marks = ("style", "blipFill", "graphic", *(f"spPr/{{*}}{fill}Fill" for fill in ("solid", "grad", "patt", "blip")))
    return any(shape.element.find(f"{{*}}{mark}") is not None for mark in marks)


def _paper(slide: Any) -> set[str]:
    """The names of the background's colour. None are known for a picture or a gradient."""
    master = _patterns(slide)[1]
    given = (one for part in (slide, *_patterns(slide)) for one in part.element.findall("{*}cSld/{*}bg/*"))
    background = next(given, None)
    if background is None:
        name = "bg1"
    else:
        name = _colour(background if background.get("idx") == "1001" else background.find("{*}solidFill"))
    themes = (link.target_part.blob for link in master.part.rels.values() if link.reltype.endswith("/theme"))
    is_mapped = any(part.element.find(".//{*}overrideClrMapping") is not None for part in (slide, slide.slide_layout))
    is_white = master.element.find("{*}clrMap[@bg1='lt1']") is not None and any(map(_WHITE_THEME.search, themes))
    return {"bg1", "ffffff"} if is_white and not is_mapped and name in ("bg1", "ffffff") else {name} - {""}


def _colour(fill: Any) -> str:
    """Empty if it is made lighter or darker."""
    return str(fill[0].get("val", "")).lower() if fill is not None and len(fill) and not len(fill[0]) else ""


def _shape(shape: Any, paper: set[str], *, is_note: bool = False) -> str:
    element, role = shape.element, _role(shape)
    if role in _MARGINS:
        return ""
    if (table := element.find(".//{*}tbl")) is not None:
        rows = ("".join(map(_cell, row.findall("{*}tc"))) for row in table.findall("{*}tr"))
        return f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"
    if (diagram := element.find(".//{*}relIds")) is not None:
        [link] = (link for name, link in diagram.items() if name.endswith("}dm"))
        points = ElementTree.fromstring(shape.part.related_part(link).blob).findall(".//{*}pt/{*}t")
        return "".join(_paragraphs(one, set(), False) for one in points)
    paper = {_colour(element.find("{*}spPr/{*}solidFill"))} - {""} or paper
    return "".join(_paragraphs(one, paper, role in _BULLETED and not is_note) for one in element.findall("{*}txBody"))


def _cell(cell: Any) -> str:
    if cell.get("hMerge") in _ON or cell.get("vMerge") in _ON:
        return ""
    paper = {_colour(cell.find("{*}tcPr/{*}solidFill"))} - {""}
    inner = "".join(_paragraphs(one, paper, False) for one in cell.findall("{*}txBody"))
    return f"<td colspan={int(cell.get('gridSpan', 1))} rowspan={int(cell.get('rowSpan', 1))}>{inner}</td>"


def _paragraphs(body: Any, paper: set[str], is_bulleted: bool) -> str:
    html, lists, paragraphs = "", list[str](), body.findall("{*}p")
    for paragraph in paragraphs:
        level = min(int(next((one.get("lvl", 0) for one in paragraph.findall("{*}pPr")), 0)), 8) + 1
        formats = [*paragraph.findall("{*}pPr"), *body.findall(f"{{*}}lstStyle/{{*}}lvl{level}pPr")]
        usual = [one for format in formats for one in format.findall("{*}defRPr")]
        if not (words := "".join(_run(run, usual, paper) for run in paragraph)).strip():
            continue
        # A placeholder's only line is as often a label over another shape.
        tag, box = _bullet(formats, is_bulleted and (len(paragraphs) > 1 or len(words) > 30))
        if box and re.fullmatch(r"(?:<s>[^<]*</s>\s*)+", words):
            # Checklists strike an item out to tick it.
            words, box = re.sub("</?s>", "", words), "☑"
        while len(lists) > (level if tag else 0):
            html += f"</{lists.pop()}>"
        while tag and len(lists) < level:
            lists.append(tag)
            html += f"<{tag}>"
        html += f"<li>{box} {words}</li>" if tag else f"<p>{words}</p>"
    return html + "".join(f"</{tag}>" for tag in reversed(lists))


def _bullet(formats: list[Any], is_bulleted: bool) -> tuple[str, str]:
    """The tag of its list, if any, and the check box that it has for a bullet."""
    for format in formats:
        if format.find("{*}buNone") is not None:
            return "", ""
        if format.find("{*}buAutoNum") is not None:
            return "ol", ""
        if (bullet := format.find("{*}buChar")) is not None:
            font = "".join(one.get("typeface", "") for one in format.findall("{*}buFont"))
            drawn = with_boxes(bullet.get("char", ""), font, is_bullet=True)
            return "ul", drawn if drawn in BOXES else ""
    return "ul" if is_bulleted else "", ""


def _run(run: Any, usual: list[Any], paper: set[str]) -> str:
    if str(run.tag).endswith("}br"):
        return "<br>"
    looks = [*run.findall("{*}rPr"), *usual]

    def given(name: str, default: str) -> str:
        return next((one.get(name) for one in looks if one.get(name)), default)

    fonts = "".join(one.get("typeface", "") for one in run.findall("{*}rPr/{*}latin"))
    words = escape(with_boxes(run.findtext("{*}t") or "", fonts))
    fill = next((one for look in looks for one in look if str(one.tag).endswith(("}solidFill", "}noFill"))), None)
    is_clear = fill is not None and (not len(fill) or fill.find("*/{*}alpha[@val='0']") is not None)
    if not words or is_clear or _colour(fill) in paper or int(given("sz", "1800")) <= 100:
        return ""
    if given("strike", "noStrike") != "noStrike":
        return f"<s>{words}</s>"
    return f"<sup>{words}</sup>" if re.match("[1-9]", given("baseline", "0")) else words
