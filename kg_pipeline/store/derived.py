"""What the stages have built: immutable generations of tables, and one receipt a stage that points at them.

A table's generation is a folder's name, or `BASE.PATCH` for a file in one folder and its changes in another.
"""

from __future__ import annotations

import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from threading import RLock
from typing import Any, TypeVar
from uuid import uuid4

from kg_pipeline.deferred import pl
from kg_pipeline.schema.patches import Part, Patched
from kg_pipeline.store import table_files
from kg_pipeline.store.files import RANDOM_NAME, SCRATCH, remove_own, replacing, sync_folder, synced
from kg_pipeline.store.log import now
from kg_pipeline.store.paths import Paths

_LAYOUT = 7
"""Goes up when a derived table or a receipt changes its shape. What has another counts as not built."""
_PLAIN = re.compile(r"\w+(?:\.\w+)?")
_STORED = re.compile(r"\w+\.(?:parquet|lbug(?:\.\w+)*)")
T = TypeVar("T")


@dataclass(frozen=True)
class Receipt:
    """A stage's last result. The receipt of `graph_projection` is the manifest of what is published."""

    inputs: str
    """A hash of all that the result depends on."""
    tables: dict[str, str] = field(default_factory=dict)
    """Each table's generation."""
    counts: dict[str, int] = field(default_factory=dict)
    notices: dict[str, Sequence[tuple[str, str]]] = field(default_factory=dict)
    """Places and reasons, under "failed", "skipped" and "warnings"."""
    details: dict[str, Any] = field(default_factory=dict)
    at: str | None = None
    """When it was saved."""


class Derived:
    def __init__(self, paths: Paths) -> None:
        self._folder = paths.derived

    def receipt(self, stage: str) -> Receipt | None:
        """None if the stage has not run, or if some of what it wrote has been deleted."""
        receipt = self._parse(self._folder / f"{stage}.json")
        # Asked dozens of times in a run, and pathlib would take most of that time.
        files = (file for name in receipt.tables for file in self._files(receipt.tables[name], name)) if receipt else ()
        return receipt if all(map(os.path.isfile, files)) else None

    def manifest(self) -> Receipt | None:
        # Asked twice, since a swap between reading a manifest and checking its files makes it look incomplete.
        return self.receipt("graph_projection") or self.receipt("graph_projection")

    def read(
        self, receipt: Receipt, name: str, narrow: Callable[[pl.LazyFrame], pl.LazyFrame] | None = None
    ) -> pl.DataFrame:
        """With `narrow`, only the rows and columns that it asks for are decoded."""
        files = self._files(receipt.tables[name], name)
        return table_files.narrowed(files, narrow) if narrow else self.open(receipt, name).rows

    def open(self, receipt: Receipt, name: str) -> Patched:
        """To be changed and written back, or to learn which of its rows are not its base's."""
        return table_files.read(self._files(receipt.tables[name], name))

    def parts(self, receipt: Receipt, name: str) -> list[Part]:
        return table_files.parts(self._files(receipt.tables[name], name))

    def write(self, tables: Mapping[str, pl.DataFrame | Patched], last: Receipt) -> dict[str, str]:
        """Write a new generation, which nobody sees until a receipt names it. A table that is as in `last` stays.

        Of one that was opened from `last`, only the changes are written, until they are worth folding in.
        """
        generations, folder = {}, None
        for name, given in tables.items():
            table, before = given if isinstance(given, Patched) else Patched.new(given), last.tables.get(name, "")
            files = self._files(before, name) if before else []
            is_changed = table.base == before.partition(".")[0]
            if table.generation == before or (files and not is_changed and table_files.is_held_as(files, table.rows)):
                generations[name] = before
                continue
            is_patch = is_changed and table_files.is_worth_patching(files[0], table)
            content = table_files.as_patch(table) if is_patch else table_files.as_base(name, table.rows)
            if len(files) == 1 + is_patch and _holds(Path(files[-1]), content):
                generations[name] = before
                continue
            folder = folder or self.new_generation()
            with synced(folder / _file_name(name)) as file:
                file.write(content)
            generations[name] = f"{table.base}.{folder.name}" if is_patch else folder.name
            table_files.hold(
                self._files(generations[name], name), table.rows, table.origins if is_patch else None, table.hashed
            )
        if folder:
            sync_folder(folder)
        return generations

    def new_generation(self) -> Path:
        (folder := self._folder / uuid4().hex).mkdir(parents=True)
        return folder

    def save(self, stage: str, receipt: Receipt) -> None:
        """Swap the stage's receipt, then delete the files that no receipt pins. Needs the run lock."""
        self._folder.mkdir(parents=True, exist_ok=True)
        with replacing(self._folder / f"{stage}.json") as file:
            file.write(json.dumps(asdict(receipt) | {"at": now(), "layout": _LAYOUT}).encode())
        receipts = filter(None, map(self._parse, self._folder.glob("*.json")))
        pinned = defaultdict(set)
        for name, generation in (pair for kept in receipts for pair in kept.tables.items()):
            for folder in generation.split("."):
                pinned[folder].add(_file_name(name))
        for entry in self._folder.iterdir():
            if RANDOM_NAME.fullmatch(entry.name):
                remove_own(entry, partial(_is_unused, pinned[entry.name]))
            elif entry.name.startswith(SCRATCH) and entry.is_file():
                entry.unlink()
        table_files.forget_deleted()

    def stamp(self, stage: str) -> bytes:
        """Changes when the stage's receipt does."""
        try:
            return (self._folder / f"{stage}.json").read_bytes()
        except FileNotFoundError:
            return b""

    def forget(self, stage: str) -> None:
        """What is published stays, since its manifest pins it."""
        (self._folder / f"{stage}.json").unlink(missing_ok=True)

    def file(self, receipt: Receipt, name: str) -> Path:
        """Without its patch."""
        return Path(self._files(receipt.tables[name], name)[0])

    def _files(self, generation: str, name: str) -> list[str]:
        return [f"{self._folder}/{folder}/{_file_name(name)}" for folder in generation.split(".")]

    @staticmethod
    def _parse(file: Path) -> Receipt | None:
        try:
            fields = json.loads(file.read_bytes())
            # A stranger's receipt must not lead out of the folder.
            is_ours = all(_PLAIN.fullmatch(name) for pair in fields["tables"].items() for name in pair)
            return Receipt(**fields) if fields.pop("layout") == _LAYOUT and is_ours else None
        except (FileNotFoundError, IsADirectoryError, ValueError, TypeError, KeyError, AttributeError):
            return None


def drop_views(paths: Paths) -> None:
    """Needs the lock of the views."""
    remove_own(paths.views, lambda name: _STORED.fullmatch(name) or name.endswith(".json"))


def _is_unused(used: set[str], name: str) -> bool:
    return name not in used and bool(_STORED.fullmatch(name))


def _file_name(name: str) -> str:
    """A store's own file goes by a name with its suffix."""
    return name if "." in name else f"{name}.parquet"


def _holds(file: Path, content: memoryview) -> bool:
    return file.is_file() and file.stat().st_size == len(content) and file.read_bytes() == content


class Shelf:
    """What earlier questions read or worked out, each thing kept until what it came from changes."""

    def __init__(self) -> None:
        self._things: dict[Hashable, tuple[object, Any]] = {}
        self._locks: dict[Hashable, RLock] = {}

    def has(self, name: Hashable, version: object) -> bool:
        return name in self._things and self._things[name][0] == version

    def copy(self) -> Shelf:
        other = Shelf()
        other._things = self._things.copy()
        return other

    def get(self, name: Hashable, version: object, make: Callable[[], T]) -> T:
        with self._locks.setdefault(name, RLock()):
            if not self.has(name, version):
                # The old one goes first, so that the two are not in memory together.
                self._things[name] = object(), None
                self._things[name] = version, make()
            thing: T = self._things[name][1]
            return thing
