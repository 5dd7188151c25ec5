"""Which reader takes which file. A reader's module is imported only when a file needs it.

To add a format, give it a row in `_FORMATS`, and a module in `formats/` with a function `read` that is a `Reader`.
"""

import re
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from kg_pipeline.schema import limits
from kg_pipeline.schema.documents import Document, Notice

ISSUE_ENDING = ".ghissue"


class _Format(NamedTuple):
    module: str
    endings: str = ""
    known_as: str = ""
    """In the message for a file of no known format."""
    largest: int = limits.LARGEST_NOTE


_FORMATS = {
    "markdown": _Format("markdown", ".md .markdown", "Markdown"),
    "text": _Format("markdown", ".txt .text", "plain text"),
    "jsonl": _Format("jsonl", ".jsonl .ndjson", "JSON Lines", limits.LARGEST_COLLECTION),
    "html": _Format("web_page", ".html .htm .xhtml", "HTML", limits.LARGEST_PAGE),
    "pdf": _Format("pdf", ".pdf", "PDF", limits.LARGEST_FILE),
    "word": _Format("word", ".docx .doc", "Word", limits.LARGEST_FILE),
    "picture": _Format("picture", ".png .jpg .jpeg .tif .tiff", "a scan", limits.LARGEST_FILE),
    "odt": _Format("odt", ".odt", "OpenDocument text", limits.LARGEST_FILE),
    "slides": _Format("slides", ".pptx .ppt", "PowerPoint", limits.LARGEST_FILE),
    "workbook": _Format("workbook", ".xlsx .xlsm .xls", "Excel", limits.LARGEST_FILE),
    "roster": _Format("roster", ".csv .tsv", "CSV", limits.LARGEST_ROSTER),
    "captions": _Format("captions", ".vtt .srt", "WebVTT, SRT"),
    "email": _Format("mail", ".eml .mbox", "mail", limits.LARGEST_MAIL),
    "outlook": _Format("mail_outlook", ".msg", largest=limits.LARGEST_MAIL),
    "github": _Format("github", ISSUE_ENDING, largest=limits.LARGEST_PAGE),
    # `folders` knows an unpacked export and an agent's instructions by their paths.
    "slack": _Format("slack", ".zip", "a Slack export", limits.LARGEST_FILE),
    "instructions": _Format("agent_file"),
}
FORMATS = {ending: name for name, format in _FORMATS.items() for ending in format.endings.split()}
_KNOWN = [format.known_as for format in _FORMATS.values() if format.known_as]
OTHER_KIND = f"not {', '.join(_KNOWN[:-1])} or {_KNOWN[-1]}"
_RECORDING = re.compile(
    r"(?i)(?:(?:meeting|audio|saved|closed|corrected)[ _-]?)*(?:transcript|captions?|subtitles?|recording|chat)"
    r"(?:[ ._-](?:corrected|final|raw|en|cc))*"
)
TESSERACT, SCAN = "tesseract", "scan"
"""The program that reads scans, and the format of a document that it has had a part in."""
NEEDS_OCR = "Install Tesseract to have scans read, as `apt install tesseract-ocr` or `brew install tesseract` does."
EMPTY = "empty"
READERS_VERSION = 6
"""Goes up when the same files give other documents, so that the next run reads them all again."""


@dataclass(frozen=True)
class Lines:
    """Of a file that has a document on each line, by the lines' hashes."""

    known: dict[str, str] = field(default_factory=dict)
    """The ids of those that need not be parsed again."""
    passed: dict[str, str] = field(default_factory=dict)
    """Of these, the ones that are still there."""
    parsed: dict[str, Document] = field(default_factory=dict)
    """The others, if there was nothing to say of them."""


@dataclass(frozen=True)
class Source:
    """One file, as a reader gets it. A reader raises `UnreadableError` if it can give nothing of it."""

    name: str
    format: str
    path: Path
    content: bytes
    failed: list[Notice]
    """Parts that could not be read. While there are any, none of the file's documents is removed."""
    warnings: list[Notice]
    skipped: list[Notice]
    shared: dict[tuple[str, str], Any] = field(default_factory=dict)
    """What a reader keeps from one file for the next, for as long as one reading lasts."""
    lines: Lines | None = None
    withheld: list[Notice] = field(default_factory=list)
    """What is left out for privacy, by a document's id or the start of several, so that the log can be rid of it."""

    def document(self, text: str, title: str | None, **more: Any) -> Document:
        """The whole file as one document, unless `more` has an `id`. With no title, it takes the file's name."""
        usual: dict[str, Any] = {"id": self.name, "source": self.name, "format": self.format}
        return Document(text=text, title=title or title_of(self.name), **usual | more)


def title_of(name: str) -> str:
    """A file's name, or its folders' where a recorder gives every call the same one."""
    path = PurePosixPath(name)
    folders = [part for part in path.parts[:-1] if part != ".."]
    if not folders or not _RECORDING.fullmatch(path.stem):
        return path.stem
    # A date or a number alone says little without its series.
    return folders[-1] if re.search(r"[^\W\d_]{2}", folders[-1]) else " ".join(folders[-2:])


Reader = Callable[[Source], Iterable[tuple[str, Document]]]
"""Gives each document with its place, for messages."""


def largest_file(name: str, format: str) -> int:
    """In bytes."""
    return limits.LARGEST_COLLECTION if name.lower().endswith((".mbox", ".zip")) else _FORMATS[format].largest


def can_ocr() -> bool:
    """When this changes, the same files give other documents."""
    return shutil.which(TESSERACT) is not None


def reader_of(format: str) -> Reader:
    read: Reader = import_module(f"kg_pipeline.sources.formats.{_FORMATS[format].module}").read
    return read
