"""Word documents, as they read with every tracked change accepted."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from pathlib import PurePosixPath
from xml.etree import ElementTree

import mammoth
from selectolax.lexbor import LexborHTMLParser

from kg_pipeline.schema import limits
from kg_pipeline.schema.documents import Document, Notice
from kg_pipeline.sources import properties
from kg_pipeline.sources.conversations import with_turns
from kg_pipeline.sources.decoding import UnreadableError
from kg_pipeline.sources.formats.html import markdown
from kg_pipeline.sources.formats.word_markup import HIDDEN, QUOTED, simplify
from kg_pipeline.sources.formats.word_styles import UNKNOWN, WHITE, Styles, W, number, value
from kg_pipeline.sources.readers import Source

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
_SAVE_AGAIN = "Open it in Word or LibreOffice, and save it as .docx."
_STYLES = f"""
p[style-name='Title'] => h1:fresh
p[style-name^='List Bullet'] => ul > li:fresh
p[style-name^='List Number'] => ol > li:fresh
p[style-name^='toc '] => !
p.{QUOTED} => blockquote > p:fresh
r.{HIDDEN} => span[hidden='']
"""
_STRICT = "{http://purl.oclc.org/ooxml/wordprocessingml/main}"
_HALF_A_PAGE = 3_500_000
"""Across, in the units of drawings."""


def read(source: Source) -> Iterator[tuple[str, Document]]:
    path = PurePosixPath(source.name)
    if path.name.startswith("~$"):
        source.skipped.append(Notice(source.name, "Word's lock file for an open document"))
        return
    _refuse_other_formats(source.content)
    try:
        parts = _parts(source.content)
        html, declared = _as_html(parts), _core_properties(parts)
    except UnreadableError:
        raise
    except RecursionError:
        raise UnreadableError(f"{limits.too_deep('this document')} {_SAVE_AGAIN}") from None
    except Exception:  # A damaged package raises whatever zip, zlib, XML or the converter stumbles on.
        raise UnreadableError(f"this is damaged, cut short or no Word document. {_SAVE_AGAIN}") from None
    page = LexborHTMLParser(html)
    for marker in page.css("a[href*='note-']"):
        if re.fullmatch(r"\[\d+\]|↑", marker.text()):
            marker.decompose()
    # Notes come last, but are no part of the last section, which may be "Decisions".
    if page.css_first("h1,h2,h3,h4,h5,h6") and (note := page.css_first("li[id*='note-']")) and note.parent:
        note.parent.insert_before(LexborHTMLParser("<h2>Notes</h2>").css("h2")[0])
    if not page.body or not (text := markdown(page.body)):
        return
    title = declared.get("title") or properties.first_heading(text) or path.stem
    written = properties.written_date(text, title, source.name, source.warnings)
    day = written or properties.iso_date(declared.get("created", "")[:10])
    document = Document(
        id=source.name, source=source.name, format=source.format, title=title, text=text, published_at=day
    )
    yield source.name, with_turns(document, source.warnings)


def _refuse_other_formats(content: bytes) -> None:
    if content.startswith(_COMPOUND_FILE):
        if "EncryptedPackage".encode("utf-16-le") in content:
            raise UnreadableError("this document is protected by a password. Save a copy without one.")
        raise UnreadableError(f"this is in the old .doc format. {_SAVE_AGAIN}")
    if content.startswith(b"{\\rtf"):
        raise UnreadableError(f"this is Rich Text under a Word document's name. {_SAVE_AGAIN}")


def _parts(content: bytes) -> dict[str, bytes]:
    """The package's XML, by names in lower case, since their case means nothing. Nothing else is unpacked."""
    with zipfile.ZipFile(io.BytesIO(content)) as package:
        members = [one for one in package.infolist() if one.filename.lower().endswith((".xml", ".rels"))]
        if (size := sum(one.file_size for one in members)) > limits.LARGEST_WORD_XML:
            cause = limits.too_large("unpacked, its XML", size, limits.LARGEST_WORD_XML)
            raise UnreadableError(f"{cause} Split it into smaller documents.")
        # With a size, so that a member which understates its own is not unpacked whole.
        return {one.filename.lower(): package.open(one).read(one.file_size + 1) for one in members}


def _as_html(parts: dict[str, bytes]) -> str:
    main = next(_related(parts, "", "officeDocument"), "word/document.xml")
    trees = {"document": _parsed(parts[main])}
    for kind in ("styles", "numbering", "footnotes", "endnotes"):
        name = next(_related(parts, main, kind), f"word/{kind}.xml")
        trees[kind] = _parsed(parts[name]) if name in parts else ElementTree.Element(W + kind)
    styles = Styles(trees["styles"], trees["numbering"])
    paper = _paper(trees["document"], [_parsed(parts[name]) for name in _related(parts, main, "header")])
    for kind in ("document", "footnotes", "endnotes"):
        simplify(trees[kind], styles, paper)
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


def _parsed(xml: bytes) -> ElementTree.Element:
    """With the names of Strict files changed to the usual ones."""
    root = ElementTree.fromstring(xml)
    for element in root.iter() if root.tag.startswith(_STRICT) else ():
        element.tag = element.tag.replace(_STRICT, W)
        element.attrib = {name.replace(_STRICT, W): given for name, given in element.attrib.items()}
    return root


def _paper(document: ElementTree.Element, headers: list[ElementTree.Element]) -> str:
    """The colour of the page. It is unknown if a wide drawing lies behind the text, as on a cover."""
    for part in (document, *headers):
        for anchor in part.iterfind(".//{*}anchor[{*}wrapNone]"):
            is_wide = any(number(extent.get("cx")) > _HALF_A_PAGE for extent in anchor.findall("{*}extent"))
            if is_wide and anchor.get("behindDoc") in ("1", "true"):
                return UNKNOWN
    return value(document, "background", "color") or WHITE


def _core_properties(parts: dict[str, bytes]) -> dict[str, str]:
    try:
        core = ElementTree.fromstring(parts.get("docprops/core.xml", b""))
    except ElementTree.ParseError:
        return {}
    return {one.tag.rpartition("}")[2]: " ".join((one.text or "").split()) for one in core}
