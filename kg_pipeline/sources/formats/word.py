"""Word documents, as they read with every tracked change accepted."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import mammoth
from selectolax.lexbor import LexborHTMLParser

from kg_pipeline.schema.documents import Document
from kg_pipeline.sources.conversations import with_turns
from kg_pipeline.sources.formats import office
from kg_pipeline.sources.formats.html import markdown
from kg_pipeline.sources.formats.word_styles import (
    QUOTE,
    UNKNOWN,
    WHITE,
    Setting,
    Styles,
    W,
    child,
    is_on,
    number,
    shaded,
    value,
)
from kg_pipeline.sources.marks import with_boxes
from kg_pipeline.sources.readers import Source

_HIDDEN, _QUOTED = "KgHidden", "KgQuoted"
"""The styles that hidden runs and quoted paragraphs are given."""

_CHOICES = "{http://schemas.openxmlformats.org/markup-compatibility/2006}AlternateContent"
_RENAMED = {
    W + old: W + new
    for old, new in {
        **dict.fromkeys(["fldSimple", "hyperlink", "dir", "bdo", "ruby", "rubyBase"], "smartTag"),
        **{"moveTo": "ins", "moveFrom": "del", "cr": "br", "ptab": "tab"},
    }.items()
}
_DRAWINGS = {W + "drawing", W + "pict", W + "object"}
_NOTE_MARKS = {W + "footnoteReference", W + "endnoteReference"}

_KIND = office.Kind("Word", "document", ".docx")
_STYLES = f"""
p[style-name='Title'] => h1:fresh
p[style-name^='List Bullet'] => ul > li:fresh
p[style-name^='List Number'] => ol > li:fresh
p[style-name^='toc '] => !
p.{_QUOTED} => blockquote > p:fresh
r.{_HIDDEN} => span[hidden='']
"""
_STRICT = "{http://purl.oclc.org/ooxml/wordprocessingml/main}"
_HALF_A_PAGE = 3_500_000
"""Across, in the units of drawings."""


def read(source: Source) -> Iterator[tuple[str, Document]]:
    if office.is_skipped(source, _KIND):
        return
    with office.unpacked(source.content, _KIND) as parts:
        # The case of their names means nothing.
        page = LexborHTMLParser(_as_html({name.lower(): xml for name, xml in parts.items()}))
    for marker in page.css("a[href*='note-']"):
        if re.fullmatch(r"\[\d+\]|↑", marker.text()):
            marker.decompose()
    # Notes come last, but are no part of the last section, which may be "Decisions".
    if page.css_first("h1,h2,h3,h4,h5,h6") and (note := page.css_first("li[id*='note-']")) and note.parent:
        note.parent.insert_before(LexborHTMLParser("<h2>Notes</h2>").css("h2")[0])
    if page.body and (text := markdown(page.body)):
        yield source.name, with_turns(office.document(source, text, office.declared(parts)), source.warnings)


def _as_html(parts: dict[str, bytes]) -> str:
    main = next(_related(parts, "", "officeDocument"), "word/document.xml")
    trees = {"document": _parsed(parts[main])}
    for kind in ("styles", "numbering", "footnotes", "endnotes"):
        name = next(_related(parts, main, kind), f"word/{kind}.xml")
        trees[kind] = _parsed(parts[name]) if name in parts else Element(W + kind)
    styles = Styles(trees["styles"], trees["numbering"])
    paper = _paper(trees["document"], [_parsed(parts[name]) for name in _related(parts, main, "header")])
    for kind in ("document", "footnotes", "endnotes"):
        _simplify(trees[kind], styles, paper)
    plain = io.BytesIO()
    with zipfile.ZipFile(plain, "w") as package:
        while trees:
            kind, tree = trees.popitem()
            package.writestr(f"word/{kind}.xml", ElementTree.tostring(tree, "unicode"))
    return str(mammoth.convert_to_html(plain, style_map=_STYLES, convert_image=lambda image: []).value)


def _related(parts: dict[str, bytes], part: str, kind: str) -> Iterator[str]:
    """The names of the parts of one kind that a part, or with "" the package, refers to."""
    folder, name = posixpath.split(part)
    for link in ElementTree.fromstring(parts.get(posixpath.join(folder, "_rels", f"{name}.rels"), b"<none/>")):
        target = posixpath.normpath(posixpath.join(folder, link.get("Target", ""))).lstrip("/").lower()
        if link.get("Type", "").endswith(f"/{kind}") and target in parts:
            yield target


def _parsed(xml: bytes) -> Element:
    """With the names of Strict files changed to the usual ones."""
    root = ElementTree.fromstring(xml)
    for element in root.iter() if root.tag.startswith(_STRICT) else ():
        element.tag = element.tag.replace(_STRICT, W)
        element.attrib = {name.replace(_STRICT, W): given for name, given in element.attrib.items()}
    return root


def _paper(document: Element, headers: list[Element]) -> str:
    """The colour of the page. It is unknown if a wide drawing lies behind the text, as on a cover."""
    for part in (document, *headers):
        for anchor in part.iterfind(".//{*}anchor[{*}wrapNone]"):
            is_wide = any(number(extent.get("cx")) > _HALF_A_PAGE for extent in anchor.findall("{*}extent"))
            if is_wide and anchor.get("behindDoc") in ("1", "true"):
                return UNKNOWN
    return value(document, "background", "color") or WHITE


def _simplify(part: Element, styles: Styles, paper: str) -> None:
    """Rewrite a part, in place, in the plain terms that the converter knows. `paper` is the colour of the page.

    The converter follows no style, and drops what is new to it.
    """
    for element in [*part.iter()]:
        element.tag = _RENAMED.get(element.tag, element.tag)
        if element.get(W + "val") == "off":
            element.set(W + "val", "0")
        # A bookmark between rows or cells would stop the converter from merging any.
        if element.find(W + "bookmarkStart") is not None:
            element[:] = [one for one in element if one.tag != W + "bookmarkStart"]
    _descend(part, styles, Setting(paper))


def _descend(element: Element, styles: Styles, setting: Setting) -> None:
    for inner in element:
        match inner.tag.removeprefix(W):
            case "r":
                _run(inner, styles, setting)
            case "p":
                _paragraph(inner, styles, setting)
            case "tbl":
                _table(inner, styles, setting)
            case "tc":
                background = shaded([child(inner, "tcPr/shd")], setting.background)
                _descend(inner, styles, setting._replace(background=background))
            case "sdt" if is_on(child(inner, "sdtPr/showingPlcHdr")) and inner.find("*/{*}checkbox") is None:
                _descend(inner, styles, setting._replace(is_placeholder=True))
            case _:
                _descend(inner, styles, setting)


def _paragraph(paragraph: Element, styles: Styles, setting: Setting) -> None:
    style = value(paragraph, "pPr/pStyle") or styles.usual
    background = shaded([child(paragraph, "pPr/shd"), styles.inherited(style, "pPr/shd")], setting.background)
    _descend(paragraph, styles, setting._replace(paragraph_style=style, background=background))
    named = child(paragraph, "pPr/pStyle")
    if named is not None and any(QUOTE.fullmatch(value(one, "name") or "") for one in styles.lineage(style)):
        named.set(W + "val", _QUOTED)
    if box := styles.box(paragraph, style):
        _check(paragraph, box)


def _check(paragraph: Element, box: str) -> None:
    """Write out a checklist's bullet. Such lists strike an item out to tick it."""
    runs = [run for run in paragraph.iter(W + "r") if (run.findtext(W + "t") or "").strip()]
    shown = [run for run in runs if child(run, "rPr/rStyle") is None]
    if not shown:
        return
    if all(child(run, "rPr/strike") is not None for run in shown):
        box = "☑"
        for run in shown:
            del run[0]
    bullet = Element(W + "r")
    SubElement(bullet, W + "t").text = f"{box} "
    paragraph.insert(0, bullet)


def _run(run: Element, styles: Styles, setting: Setting) -> None:
    look = styles.look(child(run, "rPr"), setting)
    plain = Element(W + "rPr")
    if look.is_hidden:
        SubElement(plain, W + "rStyle", {W + "val": _HIDDEN})
    elif look.is_struck:
        SubElement(plain, W + "strike")
    elif look.is_raised:
        SubElement(plain, W + "vertAlign", {W + "val": "superscript"})
    content = [*_content(run, look.font)]
    if any(one.tag in _NOTE_MARKS and one.get(W + "customMarkFollows") in ("1", "true", "on") for one in content):
        content = [one for one in content if one.tag in _NOTE_MARKS]
    if look.is_hidden or look.is_struck:
        # The converter moves notes and text boxes out of their run, where they would be read.
        gone = _NOTE_MARKS | _DRAWINGS if look.is_hidden else _NOTE_MARKS
        content = [one for one in content if one.tag not in gone]
    run[:] = [plain, *content]
    for one in content:
        _descend(one, styles, Setting(UNKNOWN) if one.tag == W + "pict" else setting)


def _content(run: Element, font: str) -> Iterator[Element]:
    for one in run:
        if one.tag in _DRAWINGS or (one.tag == _CHOICES and one.find(f".//{W}txbxContent") is not None):
            # Only its text is kept, for a picture may be a link to a file outside the document.
            drawing = Element(W + "pict")
            drawing.extend(_text_boxes(one))
            yield drawing
        elif one.tag == _CHOICES:
            yield from (inner for fallback in one.findall("{*}Fallback") for inner in _content(fallback, font))
        elif one.tag == W + "t":
            yield _text(with_boxes(one.text or "", font) if "ingdings" in font else one.text or "")
        elif one.tag == W + "noBreakHyphen":
            yield _text("-")
        elif one.tag == W + "br":
            yield Element(W + "br")
        elif one.tag == W + "sym":
            letter = chr(int(one.get(W + "char", "20"), 16))
            box = with_boxes(letter, one.get(W + "font", font))
            yield _text(box) if box != letter or "\u2600" <= box < "\u2800" else one
        elif (choices := child(one, "ffData/ddList")) is not None:
            chosen = int(number(value(choices, "result") or value(choices, "default")))
            yield from (_text(entry.get(W + "val", "")) for entry in choices.findall(W + "listEntry")[chosen:][:1])
            yield one
        elif one.tag != W + "rPr":
            yield one


def _text(words: str) -> Element:
    text = Element(W + "t")
    text.text = words
    return text


def _text_boxes(shape: Element) -> Iterator[Element]:
    """Word writes each shape twice, for new programs and for old ones."""
    properties = shape.find("{*}docPr")
    if "visibility:hidden" in shape.get("style", "") or (properties is not None and properties.get("hidden") == "1"):
        return
    if shape.tag == W + "txbxContent":
        yield shape
    else:
        yield from (box for inner in (shape[:1] if shape.tag == _CHOICES else shape) for box in _text_boxes(inner))


def _table(table: Element, styles: Styles, setting: Setting) -> None:
    style = value(table, "tblPr/tblStyle")
    # A table's style shades its first row or every other one by conditions that are not followed here.
    is_banded = any(one.find(f".//{W}shd") is not None for one in styles.lineage(style))
    background = shaded([child(table, "tblPr/shd")], UNKNOWN if is_banded else setting.background)
    _descend(table, styles, setting._replace(table_style=style, background=background))
    orphaned: set[int] = set()
    for row in _within(table, "tr"):
        is_gone = child(row, "trPr/del") is not None or is_on(child(row, "trPr/hidden"))
        cells = [*_within(row, "tc")]
        if skipped := int(number(value(row, "trPr/gridBefore"))):
            cells.insert(0, Element(W + "tc"))
            SubElement(SubElement(cells[0], W + "tcPr"), W + "gridSpan", {W + "val": str(skipped)})
        column = 0
        for cell in cells:
            merge = child(cell, "tcPr/vMerge")
            if is_gone and (merge is None or merge.get(W + "val") == "restart"):
                orphaned.add(column)
            elif not is_gone and column in orphaned:
                # Its span began in a deleted row, and it must not join the one before that.
                orphaned.remove(column)
                if merge is not None:
                    merge.set(W + "val", "restart")
            if child(cell, "tcPr/hMerge") is not None and value(cell, "tcPr/hMerge") != "restart":
                cell[:] = cell.findall(W + "tcPr")
            column += int(number(value(cell, "tcPr/gridSpan"), 1))
        row[:] = cells
        if is_gone:
            row.tag = W + "del"


def _within(parent: Element, name: str) -> Iterator[Element]:
    """A table's rows or a row's cells, also those that a content control wraps."""
    for inner in parent:
        yield from [inner] if inner.tag == W + name else _within(inner, name)
