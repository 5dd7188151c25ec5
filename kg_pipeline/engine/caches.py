"""Files that only save time: tables of JSON values, kept in memory. A change to them is one more line."""

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any, BinaryIO
from uuid import uuid4

from kg_pipeline.store.files import replacing

Tables = Mapping[str, Mapping[str, Any]]
_GROWTH = 1.25
"""A file is written afresh once it is so many times as long as it then was."""


class Cache:
    """Its user checks that it still holds, so an old one does no harm."""

    def __init__(self, file: Path, terms: str) -> None:
        self._file, self._terms, self._lock = file, terms, Lock()
        self._forget(b"")

    def _forget(self, header: bytes) -> None:
        self._tables: Tables = {}
        self._unsaved: dict[str, dict[str, Any]] = {}
        self._header, self._read, self._first = header, 0, 0

    def tables(self) -> Tables:
        """With what other processes have saved. They never change in place."""
        with self._lock:
            self._catch_up()
            return self._tables

    def change(self, **changes: Mapping[str, Any]) -> None:
        """None removes a key."""
        with self._lock:
            self._apply(changes)
            for name, entries in changes.items():
                if entries:
                    self._unsaved.setdefault(name, {}).update(entries)

    def save(self) -> None:
        """Needs the run lock. An added line is not synced: without it, the file is only old."""
        with self._lock, suppress(OSError):
            self._catch_up()
            if not self._unsaved:
                return
            line = _line(self._unsaved)
            if self._read + len(line) <= _GROWTH * self._first and self._file.stat().st_size == self._read:
                with self._file.open("ab") as added:
                    added.write(line)
                self._read += len(line)
            else:
                # No two files have one header, so a reader knows whether it can go on where it was.
                content = (header := _line([self._terms, uuid4().hex])) + _line(self._tables)
                with replacing(self._file) as file:
                    file.write(content)
                self._header, self._read, self._first = header, len(content), len(content)
            self._unsaved = {}

    def _catch_up(self) -> None:
        try:
            with self._file.open("rb") as file:
                if (header := file.readline(200)) != self._header:
                    self._forget(header)
                    self._read = len(header) if header.startswith(_line([self._terms])[:-2]) else 0
                self._read_on(file)
        except OSError:
            if self._header:
                self._forget(b"")
        except (ValueError, TypeError, AttributeError):
            self._forget(self._header)

    def _read_on(self, file: BinaryIO) -> None:
        file.seek(self._read)
        # A line without its end is still being written, or was cut short.
        while self._read and (line := file.readline()).endswith(b"\n"):
            self._apply(json.loads(line))
            self._read += len(line)
            self._first = self._first or self._read

    def _apply(self, changes: Tables) -> None:
        tables = dict(self._tables)
        for name, entries in changes.items():
            if entries:
                tables[name] = table = {**tables.get(name, {}), **entries}
                for key in [key for key, value in entries.items() if value is None]:
                    del table[key]
        self._tables = tables


@lru_cache(maxsize=64)
def cache_in(file: Path, terms: str) -> Cache:
    """What was saved under other `terms` does not count."""
    return Cache(file, terms)


def _line(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode() + b"\n"
