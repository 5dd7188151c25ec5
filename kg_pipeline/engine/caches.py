"""JSON files that only save time, kept in memory for as long as no other process changes them."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kg_pipeline.sources.files import stamp_of
from kg_pipeline.store.files import replacing

_LAG = 0.01
"""The share of its entries by which a file may fall behind. The next process works those out again."""


@dataclass
class Cache:
    """Its user checks each entry before trusting it, so an old one does no harm."""

    file: Path
    terms: str
    stamp: str | None
    saved: dict[str, Any]
    entries: dict[str, Any]
    """To be replaced, and never changed in place."""
    has_written: bool = False

    def save(self) -> None:
        """A process that goes on running does not write it whole for each small change."""
        entries, saved = self.entries, self.saved
        behind = sum(saved.get(key) != entry for key, entry in entries.items()) + len(saved.keys() - entries.keys())
        if behind > _LAG * len(entries) * self.has_written:
            with suppress(OSError):
                with replacing(self.file) as file:
                    file.write(json.dumps({self.terms: entries}).encode())
                self.stamp, self.saved, self.has_written = _stamp(self.file), entries, True


_open: dict[Path, Cache] = {}


def cache_in(file: Path, terms: str) -> Cache:
    """What was saved under other `terms` does not count."""
    found, stamp = _open.get(file), _stamp(file)
    if not found or (found.terms, found.stamp) != (terms, stamp):
        entries = {}
        with suppress(OSError, ValueError, KeyError, TypeError):
            entries = dict(json.loads(file.read_bytes())[terms])
        found = _open[file] = Cache(file, terms, stamp, entries, entries)
    return found


def _stamp(file: Path) -> str | None:
    with suppress(OSError):
        return stamp_of(file.stat())
    return None
