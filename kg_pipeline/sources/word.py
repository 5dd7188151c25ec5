"""Word documents, as they read with every tracked change accepted."""

import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import PurePosixPath
from xml.etree import ElementTree

import mammoth
from selectolax.lexbor import LexborHTMLParser

from kg_pipeline.model import limits
from kg_pipeline.model.documents import Document, Notice
from kg_pipeline.sources import properties
from kg_pipeline.sources.decoding import UnreadableError
from kg_pipeline.sources.formats import Source
from kg_pipeline.sources.html_text import markdown

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
_SAVE_AGAIN = "Open it in Word or LibreOffice, and save it as .docx."
_STYLES = """
p[style-name='Title'] => h1:fresh
p[style-name^='List Bullet'] => ul > li:fresh
p[style-name^='List Number'] => ol > li:fresh
p[style-name^='toc '] => !
strike => !
"""
_MOVE = re.compile(rb"(</?w:)move(To|From)(?=[\s/>])")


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
    if not page.body or not (text := markdown(page.body)):
        return
    title = declared.get("title") or properties.first_heading(text) or path.stem
    written = properties.written_date(text, title, source.name, source.warnings)
    day = written or properties.iso_date(declared.get("created", "")[:10])
    document = Document(
        id=source.name, source=source.name, format=source.format, title=title, text=text, published_at=day
    )
    yield source.name, document


def _refuse_other_formats(content: bytes) -> None:
    if content.startswith(_COMPOUND_FILE):
        if "EncryptedPackage".encode("utf-16-le") in content:
            raise UnreadableError("this document is protected by a password. Save a copy without one.")
        raise UnreadableError(f"this is in the old .doc format. {_SAVE_AGAIN}")
    if content.startswith(b"{\\rtf"):
        raise UnreadableError(f"this is Rich Text under a Word document's name. {_SAVE_AGAIN}")


def _parts(content: bytes) -> dict[str, bytes]:
    """The package's XML. Pictures and embedded files are never unpacked."""
    with zipfile.ZipFile(io.BytesIO(content)) as package:
        members = [one for one in package.infolist() if one.filename.endswith((".xml", ".rels"))]
        if (size := sum(one.file_size for one in members)) > limits.LARGEST_WORD_XML:
            cause = limits.too_large("unpacked, its XML", size, limits.LARGEST_WORD_XML)
            raise UnreadableError(f"{cause} Split it into smaller documents.")
        # With a size, so that a member which understates its own is not unpacked whole.
        return {one.filename: package.open(one).read(one.file_size + 1) for one in members}


def _as_html(parts: dict[str, bytes]) -> str:
    plain = io.BytesIO()
    with zipfile.ZipFile(plain, "w") as package:
        for name, xml in parts.items():
            # The converter knows insertions and deletions, but would lose moved text at both its places.
            package.writestr(name, _MOVE.sub(lambda tag: tag[1] + (b"ins" if tag[2] == b"To" else b"del"), xml))
    # Pictures are never opened, for they may be links to files outside the document.
    result = mammoth.convert_to_html(
        plain, style_map=_STYLES, include_embedded_style_map=False, convert_image=lambda image: []
    )
    return str(result.value)


def _core_properties(parts: dict[str, bytes]) -> dict[str, str]:
    try:
        core = ElementTree.fromstring(parts.get("docProps/core.xml", b""))
    except ElementTree.ParseError:
        return {}
    return {one.tag.rpartition("}")[2]: " ".join((one.text or "").split()) for one in core}
