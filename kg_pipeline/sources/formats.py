"""Which reader takes which file. A reader's module is imported only when a file needs it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from kg_pipeline.model.documents import Document, Notice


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


Reader = Callable[[Source], Iterable[tuple[str, Document]]]
"""Gives each document with its place, for messages."""

_ENDINGS = {
    "markdown": ".md .markdown",
    "text": ".txt .text",
    "jsonl": ".jsonl .ndjson",
}
FORMATS = {ending: format for format, endings in _ENDINGS.items() for ending in endings.split()}
_MODULES = {"markdown": "notes", "text": "notes"}


def reader_of(format: str) -> Reader:
    """The function `read` of the format's module."""
    read: Reader = import_module(f"kg_pipeline.sources.{_MODULES.get(format, format)}").read
    return read
