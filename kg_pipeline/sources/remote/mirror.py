"""A remote source's files, copied under `.kg/remote/`, where they are read as any folder's are.

So only a poll needs the service, and nothing that it fails to do can pass for a deletion.
"""

import json
import os
import shutil
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from kg_pipeline.config.addresses import Address
from kg_pipeline.schema.documents import Notice
from kg_pipeline.schema.ids import digest
from kg_pipeline.sources.remote.connector import Entry
from kg_pipeline.store.files import replacing, scratch_beside
from kg_pipeline.store.paths import Paths, path_of, refuse_links

_RECORDS = "polls"
_LONGEST_STEP = 255


class Held(NamedTuple):
    version: str
    size: int
    """Copies are not synced, since they can be fetched again. This tells one that a power cut has left short."""


@dataclass
class Standing:
    """What a run needs to know besides the files."""

    is_whole: bool = False
    """Whether its files are those of one complete poll. Otherwise, a missing one proves nothing."""
    failed: list[Notice] = field(default_factory=list)
    skipped: list[Notice] = field(default_factory=list)
    hidden_until: str = ""
    """As `Poll.hidden_until`."""
    is_outdated: bool = False
    """Whether its service has been failing for so long that its documents are marked stale."""


class Mirror:
    def __init__(self, root: Path, address: Address) -> None:
        self.root, self.address, self.prefix = root, address, address.prefix
        self.records = Paths(root).remote / _RECORDS / digest(self.prefix)[:16]
        self.standing_file = self.records / "standing.json"
        self._staged = self.records / "staged"

    def prepare(self) -> None:
        Paths(self.root).prepare()
        refuse_links([self.records.parent, self.records, *self.records.glob("*")])
        self._staged.mkdir(parents=True, exist_ok=True)

    def recall(self, record: str) -> dict[str, Any]:
        return _recall(self.records / f"{record}.json")

    def keep(self, record: str, value: Mapping[str, Any]) -> None:
        """An unchanged one is not written, so that no watcher wakes."""
        path, content = self.records / f"{record}.json", json.dumps(value, separators=(",", ":")).encode()
        if not path.is_file() or path.read_bytes() != content:
            with replacing(path) as file:
                file.write(content)

    def standing(self) -> Standing:
        with suppress(KeyError, TypeError):
            found = self.recall("standing")
            failed, skipped = ([Notice(*one) for one in found[heading]] for heading in ("failed", "skipped"))
            is_whole = found["is_whole"] and path_of(self.root, self.prefix).exists()
            return Standing(is_whole, failed, skipped, found["hidden_until"], found["is_outdated"])
        return Standing()

    def held(self) -> dict[str, Held]:
        return _held(self.records)

    def is_current(self, entry: Entry, held: Held | None) -> bool:
        with suppress(OSError):
            return held == (entry.version, path_of(self.root, entry.name).stat().st_size)
        return False

    def copy_of(self, name: str) -> bytes | None:
        with suppress(OSError):
            return path_of(self.root, name).read_bytes()
        return None

    def staged(self, entry: Entry) -> Path:
        """Where a fetched file waits until the whole change can be shown at once, even over several polls."""
        return self._staged / digest(entry.name, entry.version)

    def stage(self, entry: Entry, content: bytes) -> None:
        (part := self._staged / "part").unlink(missing_ok=True)
        part.write_bytes(content)
        part.replace(self.staged(entry))

    def drop_staged(self, but_for: Iterable[Entry]) -> None:
        for path in set(self._staged.iterdir()) - set(map(self.staged, but_for)):
            path.unlink()

    def apply(self, fetched: Collection[Entry], gone: Collection[str]) -> list[Notice]:
        """Gives those that the disk has refused. Needs the run lock, or a run could take a move for two documents."""
        held, refused = self.held(), []
        # First, so that no crash leaves half a change to be read, or a file that is not on record.
        self.keep("standing", vars(Standing()))
        self.keep("held", held := held | {entry.name: Held("", -1) for entry in fetched})
        _remove(self.root, gone, spared=self.prefix)
        for entry in fetched:
            try:
                (path := _own_path(self.root, entry.name)).parent.mkdir(parents=True, exist_ok=True)
                if path.is_dir():
                    path.rmdir()
                held[entry.name] = Held(entry.version, self.staged(entry).replace(path).stat().st_size)
            except OSError as error:
                reason = f"no file can have this name here ({error.strerror}). Rename it, or list it in .kgignore."
                refused.append(Notice(entry.name, reason))
        if not (top := _own_path(self.root, self.prefix)).exists():
            top.mkdir(parents=True)
        self.keep("held", {name: held[name] for name in held.keys() - set(gone)})
        return refused


def is_a_path(name: str) -> bool:
    """An object's key may be any text."""
    scheme, _, place = name.partition("://")
    steps = place.replace(os.sep, "/").split("/")
    is_plain = (0 < len(one.encode(errors="replace")) <= _LONGEST_STEP and one.strip(".") for one in steps)
    return scheme.isalnum() and "\0" not in place and all(is_plain)


def leftovers(root: Path, addresses: Iterable[Address]) -> dict[Path, set[str]]:
    """The records of the sources that are named no more, each with the files that no named one has too."""
    named = {Mirror(root, address).records for address in addresses}
    others = set((Paths(root).remote / _RECORDS).glob("*/")) - named
    shared = {name for records in named for name in _held(records)} if others else set()
    return {records: _held(records).keys() - shared for records in others}


def forget_others(root: Path, addresses: Iterable[Address]) -> None:
    """Delete the leftovers. Needs the run lock."""
    for records, names in leftovers(root, addresses).items():
        refuse_links([Paths(root).remote, records.parent, records])
        _remove(root, names)
        # Moved first, which ends a poll that is still filling it.
        shutil.rmtree(records.rename(scratch_beside(records)))


def _recall(path: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(path.read_bytes()))
    return {}


def _held(records: Path) -> dict[str, Held]:
    with suppress(TypeError):
        return {name: Held(*one) for name, one in _recall(records / "held.json").items()}
    return {}


def _own_path(root: Path, name: str) -> Path:
    """A stranger's folder may bring links there."""
    path, top = path_of(root, name), Paths(root).remote
    refuse_links(path.parents[: len(path.parts) - len(top.parts)])
    return path


def _remove(root: Path, names: Iterable[str], spared: str = "") -> None:
    """With the folders that this empties, but for that of the source, which then counts as emptied."""
    tops = {Paths(root).remote, path_of(root, spared)}
    for name in filter(is_a_path, names):
        with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
            (path := _own_path(root, name)).unlink()
            with suppress(OSError):
                while (path := path.parent) not in tops:
                    path.rmdir()
