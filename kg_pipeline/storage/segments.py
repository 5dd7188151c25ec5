"""The log's folders. Each is immutable, and one rename puts it in place.

A commit's folder has its number as its name. A pack, `FIRST-LAST-GENERATION`, holds the events of several commits, and
takes the place of the folders within its range. Of two with the same range, the higher generation stands.
"""

import json
import re
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from kg_pipeline.model.errors import KgError
from kg_pipeline.storage.files import SCRATCH, digest_file, sync_folder, synced

RESTORE = (
    "Restore .kg/log from a backup. Without one, move .kg out of the workspace and run again: "
    "that extracts everything anew, and loses judgements, emitted decisions and unsent messages."
)
STRAY = "Move it out of .kg. To restore a backup, put it in the place of .kg/log."
ABOUT = "commit.json"
_NAME = re.compile(r"([0-9]{12})(?:-([0-9]{12})-([0-9]+))?")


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
        files = ((self.file(kind), checksum) for kind, checksum in self.checksums.items())
        return [file for file, checksum in files if not file.is_file() or digest_file(file) != checksum]


def list_places(log: Path) -> tuple[list[Place], list[Place]]:
    """Those in force, in order, and those that a pack has replaced."""
    names = filter(None, (_NAME.fullmatch(entry.name) for entry in log.glob("[0-9]*")))
    places = [Place(int(name[1]), int(name[2] or name[1]), int(name[3] or 0)) for name in names]
    standing: list[Place] = []
    replaced: list[Place] = []
    for place in sorted(places, key=lambda one: (one.first, -one.last, -one.generation)):
        reached = standing[-1].last if standing else 0
        if place.first > reached + 1:
            raise KgError(f"{log}: segment {reached + 1} is missing. {RESTORE}")
        if place.first <= reached < place.last:
            raise KgError(f"{log}: {place.name} and {standing[-1].name} overlap, as if from two copies. {RESTORE}")
        (replaced if place.last <= reached else standing).append(place)
    return standing, replaced


def is_of_a_segment(name: str) -> bool:
    """Whether a file of this name in a segment's folder is kg's."""
    from kg_pipeline.model.events import EVENTS

    return name == ABOUT or name in (f"{kind}.parquet" for kind in EVENTS)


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
    heads = about.get("heads") or {kind: f"{place.name}-{checksum}" for kind, checksum in about["checksums"].items()}
    return Segment(folder, place, about["checksums"], heads)


def damage(file: Path) -> KgError:
    return KgError(f"{file} is damaged or missing. {RESTORE}")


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
