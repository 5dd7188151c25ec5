"""Which reader takes which file. A reader's module is imported only when a file needs it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

from kg_pipeline.schema import limits
from kg_pipeline.schema.documents import Document, Notice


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


Reader = Callable[[Source], Iterable[tuple[str, Document]]]
"""Gives each document with its place, for messages."""

_ENDINGS = {
    "markdown": ".md .markdown",
    "text": ".txt .text",
    "jsonl": ".jsonl .ndjson",
    "html": ".html .htm .xhtml",
    "pdf": ".pdf",
    "word": ".docx .doc",
    "roster": ".csv .tsv",
    "captions": ".vtt .srt",
    "email": ".eml .mbox",
    "slack": ".zip",
}
FORMATS = {ending: format for format, endings in _ENDINGS.items() for ending in endings.split()}
_MODULES = {"text": "markdown", "html": "web_page", "email": "mail", "instructions": "agent_file"}
_LARGEST = {
    "html": limits.LARGEST_PAGE,
    "roster": limits.LARGEST_ROSTER,
    "email": limits.LARGEST_MAIL,
    **dict.fromkeys(("pdf", "word", "slack"), limits.LARGEST_FILE),
}
READERS_VERSION = 3
"""Goes up when the same files give other documents, so that the next run reads them all again."""
EMPTY = "empty"
OTHER_KIND = "not Markdown, plain text, JSON Lines, HTML, PDF, Word, CSV, WebVTT, SRT, mail or a Slack export"


def largest_file(name: str, format: str) -> int:
    """In bytes."""
    if format == "jsonl" or name.lower().endswith((".mbox", ".zip")):
        return limits.LARGEST_COLLECTION
    return _LARGEST.get(format, limits.LARGEST_NOTE)


def reader_of(format: str) -> Reader:
    """The function `read` of the format's module."""
    read: Reader = import_module(f"kg_pipeline.sources.formats.{_MODULES.get(format, format)}").read
    return read
