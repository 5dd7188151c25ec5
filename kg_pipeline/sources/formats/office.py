"""What the readers of documents, workbooks and presentations share: the zip of XML, and the advice when it is none."""

import io
import re
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from xml.etree import ElementTree

from kg_pipeline.schema import limits
from kg_pipeline.schema.documents import Document, Notice
from kg_pipeline.sources import properties
from kg_pipeline.sources.files import UnreadableError
from kg_pipeline.sources.readers import Source

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
_WANTED = re.compile(r"(?i)mimetype|(?!.*(?:pivotcache|calcchain|externallinks/)).*\.(?:xml|rels)")
_HEAD = limits.MB
_STRICT = re.compile(rb'"http://purl\.oclc\.org/ooxml/(\w+)/')


class Head(bytes):
    """The start of a streamed part, in a package that is too large to unpack whole."""


class Kind(NamedTuple):
    program: str
    noun: str
    ending: str
    streamed: str = ""
    """How the names start of the parts whose first rows may tell that the rest is not needed."""

    @property
    def save_again(self) -> str:
        return f"Open it in {self.program} or LibreOffice, and save it as {self.ending}."

    @property
    def locked(self) -> UnreadableError:
        return UnreadableError(f"this {self.noun} is protected by a password. Save a copy without one.")


def is_skipped(source: Source, kind: Kind) -> bool:
    """Also lists it as skipped."""
    name, reason = PurePosixPath(source.name).name.lower(), None
    if name.startswith("~$"):
        reason = f"{kind.program}'s lock file for an open {kind.noun}"
    # Many programs export a web page or a CSV under the name of an old workbook.
    elif name.endswith((".xls", ".ppt")) and not source.content.startswith(b"PK"):
        reason = f"in the old {name[-4:]} format; save it as {kind.ending} to have it read"
    source.skipped.extend([Notice(source.name, reason)] if reason else [])
    return bool(reason)


@contextmanager
def unpacked(content: bytes, kind: Kind) -> Iterator[dict[str, bytes]]:
    """The package's XML by name; nothing else is unpacked. A failure in the block is put down to the file."""
    _refuse_other_formats(content, kind)
    try:
        yield _parts(content, kind)
    except (UnreadableError, MemoryError):
        raise
    except RecursionError:
        raise UnreadableError(f"{limits.too_deep(f'this {kind.noun}')} {kind.save_again}") from None
    except Exception:  # A damaged package raises whatever zip, zlib, XML or the library stumbles on.
        cause = f"this is damaged, cut short or no {kind.program} {kind.noun}."
        raise UnreadableError(f"{cause} {kind.save_again}") from None


def _refuse_other_formats(content: bytes, kind: Kind) -> None:
    if content.startswith(_COMPOUND_FILE):
        if "EncryptedPackage".encode("utf-16-le") in content:
            raise kind.locked
        old = kind.ending[:-1] if kind.ending.endswith("x") else ".doc"
        raise UnreadableError(f"this is in the old {old} format. {kind.save_again}")
    if content.startswith(b"{\\rtf"):
        raise UnreadableError(f"this is Rich Text under another format's name. {kind.save_again}")


def _parts(content: bytes, kind: Kind) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(content)) as package:
        members = [one for one in package.infolist() if _WANTED.fullmatch(one.filename)]
        size, limit = sum(one.file_size for one in members), limits.LARGEST_OFFICE_XML
        long = (one for one in members if one.file_size > limit // 10 and one.filename.startswith(kind.streamed))
        cut = set(long) if size > limit and kind.streamed else set()
        if size - sum(one.file_size - _HEAD for one in cut) > limit:
            cause = limits.too_large("unpacked, its XML", size, limit)
            raise UnreadableError(f"{cause} Split it into smaller {kind.noun}s, or list it in .kgignore.")
        # With a size, so that a member which understates its own is not unpacked whole.
        return {
            one.filename: Head(package.open(one).read(_HEAD))
            if one in cut
            else package.open(one).read(one.file_size + 1)
            for one in members
        }


def packed(parts: Mapping[str, bytes]) -> io.BytesIO:
    """For a library, which would unpack any amount, and knows the usual names but not those of Strict files."""
    with zipfile.ZipFile(file := io.BytesIO(), "w") as package:
        for name, xml in parts.items():
            package.writestr(name, _STRICT.sub(rb'"http://schemas.openxmlformats.org/\1/2006/', xml))
    file.seek(0)
    return file


def declared(parts: Mapping[str, bytes]) -> dict[str, str]:
    """The file's properties, such as `title` and `created`."""
    xml = next((xml for name, xml in parts.items() if name.lower() in ("docprops/core.xml", "meta.xml")), b"")
    try:
        found = {one.tag.rpartition("}")[2]: one.text or "" for one in ElementTree.fromstring(xml).iter()}
    except ElementTree.ParseError:
        return {}
    return {name.replace("creation-date", "created"): " ".join(text.split()) for name, text in found.items()}


def document(source: Source, text: str, given: Mapping[str, str], **more: Any) -> Document:
    """`given` are the file's properties."""
    title = given.get("title") or properties.first_heading(text) or PurePosixPath(source.name).stem
    written = properties.written_date(text, title, source.name, source.warnings)
    day = written or properties.iso_date(given.get("created", "")[:10])
    return source.document(text, title, published_at=day, **more)
