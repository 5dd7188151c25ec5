"""The log's folders. Each is immutable, and one rename puts it in place.

A commit's folder has its number as its name. A pack, `FIRST-LAST-GENERATION`, holds the events of several commits, and
takes the place of the folders within its range. Of two with the same range, the higher generation stands.
"""

import errno
import json
import os
import re
import shutil
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from datetime import datetime
from operator import eq
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from kg_pipeline.schema import events
from kg_pipeline.schema.errors import KgError
from kg_pipeline.store.files import RANDOM_NAME, SCRATCH, digest_file, settled_before, sync_folder, synced

REPAIR = "Run `kg repair`, which keeps all that is intact and says what is lost."
STRAY = "Move it out of .kg. To take what the log lacks from a backup, run `kg repair --from BACKUP`."
ABOUT = "commit.json"
_NAME = re.compile(r"([0-9]{12})(?:-([0-9]{12})-([0-9]+))?")
_NEAR = 16
ROW_GROUP = 8192


class DamageError(KgError):
    """A part of the log is not as it was committed."""


class Place(NamedTuple):
    first: int
    last: int
    generation: int = 0

    @property
    def name(self) -> str:
        return f"{self.first:012d}-{self.last:012d}-{self.generation}" if self.generation else f"{self.first:012d}"


class Segment(NamedTuple):
    folder: Path
    place: Place
    checksums: dict[str, str]
    """Of each kind's file."""
    heads: dict[str, str]
    """Names the newest commit of each kind, and stays the same when that is packed."""

    def file(self, kind: str) -> Path:
        return self.folder / f"{kind}.parquet"

    def damaged(self) -> list[Path]:
        found = [] if self._is_dated() else [self.folder / ABOUT]
        for kind, checksum in self.checksums.items():
            actual = _digest_or_nothing(self.file(kind))
            if actual != checksum:
                # Other bytes give a wholly other checksum. One that is half right has been damaged itself.
                is_near = sum(map(eq, actual, checksum)) >= _NEAR
                found.append(self.folder / ABOUT if is_near else self.file(kind))
        return list(dict.fromkeys(found))

    def times(self) -> list[Any]:
        """Of each of its commits. None for one that a repair found no trace of."""
        about = read_about(self.folder / ABOUT, "checksums")
        return list(about.get("times") or [about["at"]])

    def _is_dated(self) -> bool:
        try:
            times = [at and datetime.fromisoformat(at) for at in self.times()]
        except (DamageError, KeyError, TypeError, ValueError):
            return False
        return len(times) == self.place.last - self.place.first + 1


class Verified:
    """The segments of one log that were found whole, for as long as nothing writes to their files."""

    def __init__(self, log: Path) -> None:
        self._log = log
        self._whole: dict[Place, tuple[Collection[str], object]] = {}

    def has(self, place: Place) -> bool:
        kinds, stamps = self._whole.get(place, ((), None))
        return stamps is not None and stamps == self._stamps(place, kinds)

    def check(self, segment: Segment) -> list[Path]:
        """Its damaged files."""
        settled, stamps = settled_before(time.time_ns()), self._stamps(segment.place, segment.checksums)
        found = segment.damaged()
        self._whole.pop(segment.place, None)
        if not found and stamps and max(stamps)[0] < settled:
            self._whole[segment.place] = segment.checksums, stamps
        return found

    def _stamps(self, place: Place, kinds: Collection[str]) -> list[tuple[int, int, int]] | None:
        files = [f"{self._log}/{place.name}/{name}" for name in (ABOUT, *(f"{kind}.parquet" for kind in kinds))]
        with suppress(OSError):
            return [(one.st_ctime_ns, one.st_ino, one.st_size) for one in map(os.stat, files)]
        return None


def _digest_or_nothing(file: Path) -> str:
    try:
        return digest_file(file) if file.is_file() else ""
    except OSError as error:
        # A missing permission is no damage.
        if error.errno not in (errno.EIO, errno.ENOENT):
            raise
        return ""


def find_places(log: Path) -> list[Place]:
    """In order, each before those that it replaces."""
    names = []
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        names = list(filter(None, map(_NAME.fullmatch, os.listdir(log))))  # noqa: PTH208
    places = [Place(int(name[1]), int(name[2] or name[1]), int(name[3] or 0)) for name in names]
    return sorted(places, key=lambda one: (one.first, -one.last, -one.generation))


def list_places(log: Path) -> tuple[list[Place], list[Place]]:
    """Those in force, in order, and those that a pack has replaced."""
    standing: list[Place] = []
    replaced: list[Place] = []
    for place in find_places(log):
        reached = standing[-1].last if standing else 0
        if place.first > reached + 1:
            raise DamageError(f"{log}: segment {reached + 1} is missing. {REPAIR}")
        if place.first <= reached < place.last:
            raise DamageError(f"{log}: {place.name} and {standing[-1].name} overlap, as if from two copies. {REPAIR}")
        (replaced if place.last <= reached else standing).append(place)
    return standing, replaced


def is_of_a_segment(name: str) -> bool:
    """Whether a file of this name in a segment's folder is kg's."""
    return name == ABOUT or name in (f"{kind}.parquet" for kind in events.EVENTS)


def strays(log: Path, known: Path) -> list[Path]:
    """Folders that are no part of the log, such as a backup that was copied into it instead of in its place."""
    folders = (entry for entry in log.iterdir() if not _NAME.fullmatch(entry.name) and entry.is_dir())
    return sorted(one for one in folders if one != known and not one.name.startswith(SCRATCH))


def copies_within(log: Path, known: Path) -> list[Path]:
    """The strays that hold commits. Any other is just the user's."""
    return [folder for folder in strays(log, known) if any(folder.rglob(ABOUT))]


def open_segment(log: Path, place: Place) -> Segment:
    folder = log / place.name
    about = read_about(folder / ABOUT, "checksums")
    checksums = about["checksums"]
    if not isinstance(checksums, dict) or not all(RANDOM_NAME.fullmatch(str(one)) for one in checksums.values()):
        raise damage(folder / ABOUT)
    heads = about.get("heads") or {kind: f"{place.name}-{checksum}" for kind, checksum in checksums.items()}
    is_dated = isinstance(about.get("times"), list) if place.generation else "at" in about
    # A kind without a head would pass for one without events.
    if not is_dated or not isinstance(heads, dict) or heads.keys() != checksums.keys():
        raise damage(folder / ABOUT)
    return Segment(folder, place, checksums, heads)


def damage(file: Path) -> DamageError:
    return DamageError(f"{file} is damaged or missing. {REPAIR}")


def read_about(file: Path, key: str) -> dict[str, Any]:
    """A JSON object that must have this key."""
    try:
        about = dict(json.loads(file.read_bytes()))
    except (FileNotFoundError, NotADirectoryError, ValueError, TypeError):
        about = {}
    if key not in about:
        raise damage(file)
    return about


def prepare_segment(scratch: Path, files: Mapping[str, Callable[[BinaryIO], object]], about: dict[str, Any]) -> None:
    """Write each kind's file into a folder that only a rename keeps from being a segment."""
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    checksums = {}
    for kind, write in files.items():
        with synced(path := scratch / f"{kind}.parquet") as file:
            write(file)
        checksums[kind] = digest_file(path)
    with synced(scratch / ABOUT) as file:
        file.write(json.dumps(about | {"checksums": checksums}).encode())
    sync_folder(scratch)
