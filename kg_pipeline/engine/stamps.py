"""Noticing that the sources have changed, a bounded stretch at a time.

Reading the sources leaves a line for each folder and file. A sweep compares as many as it has time for.
"""

import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from kg_pipeline.engine.hashes import COARSEST_CLOCK_NS, digests_of
from kg_pipeline.engine.inputs import source_settings
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stage import fingerprint, state_of
from kg_pipeline.engine.stages.source_documents import SOURCE_DOCUMENTS, fingerprint_of, inventory_of
from kg_pipeline.schema.ids import digest
from kg_pipeline.sources.files import stamp_of
from kg_pipeline.sources.folders import (
    IGNORE_FILES,
    AgentFiles,
    heeded_in,
    ignores_above,
    ignores_in,
    is_rule_file,
    path_of_source,
)
from kg_pipeline.sources.formats.slack_export import LISTS
from kg_pipeline.sources.readers import READERS_VERSION
from kg_pipeline.store.files import digest_file, replacing
from kg_pipeline.store.paths import EXPORT_MARKER, INBOX_FOLDER, RULES_FOLDER, is_workspace

_FILE = "stamps.jsonl"
_STEERING = (*IGNORE_FILES, EXPORT_MARKER)
_LARGEST_HASHED = 2**23
"""A larger file with a new stamp counts as changed, and the run finds out."""
_MISSING = "missing"


class _Line(NamedTuple):
    name: str
    stamp: str | None
    """None if it was too young to be trusted."""
    content: str
    source: str | None = None
    """For a folder, the one in `sources` that it is under."""


class Swept(NamedTuple):
    change: str | None
    """Names what was found, and differs if that changes again."""
    place: int
    """Where to go on, or 0 after the last line."""


def take_stamps(project: Project) -> None:
    """After the sources were read. If they have changed since, there are no stamps, which counts as a change."""
    root, file = project.paths.root, project.paths.state / _FILE
    settled = time.time_ns() - COARSEST_CLOCK_NS
    # Each thing is stamped before it is read, so that no edit can fall between the two.
    lines = list(_folders(project, settled))
    inventory = inventory_of(project)
    stamps = {name: _stamp(path, settled) for name, path in inventory.files.items()}
    companions = _companions(root, lines, inventory.formats)
    lines += [_Line(os.path.relpath(path, root), _stamp(path, settled), _hash(path)) for path in companions]
    digests = digests_of(project.paths, inventory)
    if fingerprint_of(project, inventory, digests) != state_of(project, SOURCE_DOCUMENTS.name):
        file.unlink(missing_ok=True)
        return
    lines += [_Line(name, stamp, digests[name][0]) for name, stamp in stamps.items()]
    with replacing(file) as out:
        out.write(_heading(project))
        out.writelines(f"{json.dumps(line)}\n".encode() for line in lines)


def sweep(project: Project, place: int, seconds: float) -> Swept:
    """Look from `place` on, at one line at least. At a change it stays, so that the next sweep finds it again."""
    deadline, heading, root = time.monotonic() + seconds, _heading(project), project.paths.root
    try:
        with (project.paths.state / _FILE).open("rb") as file:
            if file.readline() != heading:
                return Swept("unread", 0)
            # The file may have been replaced since, and the place be within a line.
            file.seek(max(place, len(heading)) - 1)
            place = file.tell() + len(file.readline())
            for text in file:
                line = _Line(*json.loads(text))
                stamp = _stamp(os.path.normpath(f"{root}/{line.name}"))
                if stamp != line.stamp and (content := _content(project, line)) != line.content:
                    return Swept(digest(line.name, stamp, content), place)
                place += len(text)
                if time.monotonic() >= deadline:
                    return Swept(None, place)
    except (FileNotFoundError, ValueError, TypeError):
        return Swept("unread", 0)
    return Swept(None, 0)


def _heading(project: Project) -> bytes:
    read = state_of(project, SOURCE_DOCUMENTS.name), project.log.head("listings")
    return f"{fingerprint(READERS_VERSION, read, source_settings(project))}\n".encode()


def _stamp(path: str | Path, settled: int | None = None) -> str | None:
    try:
        found = os.stat(path)  # noqa: PTH116
    except OSError:
        return _MISSING
    return None if settled is not None and max(found.st_ctime_ns, found.st_mtime_ns) >= settled else stamp_of(found)


def _hash(path: Path) -> str:
    try:
        return digest_file(path) if path.is_file() else _MISSING
    except OSError:
        return "unreadable"


def _content(project: Project, line: _Line) -> str | None:
    path = Path(os.path.normpath(project.paths.root / line.name))
    if line.source is not None:
        return _listing(project, _entries(project, line.name, line.source), line.source)
    with suppress(OSError):
        if path.stat().st_size > _LARGEST_HASHED:
            return None
    return _hash(path)


def _folders(project: Project, settled: int) -> Iterator[_Line]:
    root = project.paths.root
    tops = [os.path.relpath(path_of_source(root, one), root) for one in project.settings.sources]
    for top in dict.fromkeys([*tops, INBOX_FOLDER]):
        source = "" if top == "." else f"{Path(top).as_posix()}/"
        pending = [] if (root / top).is_file() else [source]
        while pending:
            stamp = _stamp(os.path.normpath(root / (name := pending.pop())), settled)
            entries = _entries(project, name, source)
            yield _Line(name, stamp, _listing(project, entries, source), source)
            pending += [entry for entry in entries or () if entry.endswith("/")]


def _listing(project: Project, entries: list[str] | None, source: str) -> str:
    """A new folder with nothing but rules in it changes no source."""

    def counts(path: str) -> bool:
        is_of_rules = path.startswith(f"{RULES_FOLDER}/") and path.endswith("/")
        return not is_of_rules or any(map(counts, _entries(project, path, source) or ()))

    return digest(entries and list(filter(counts, entries)))


def _entries(project: Project, name: str, source: str) -> list[str] | None:
    """What the inventory would heed in a folder, by paths in the workspace. Folders end in a slash."""
    root, agent_files = project.paths.root, AgentFiles(project.settings.memories.paths)
    folder = Path(os.path.normpath(root / name))
    try:
        if name != source and is_workspace(folder):
            return None
        ignores = () if source == f"{INBOX_FOLDER}/" else ignores_above(root, folder)
        heeded = heeded_in(folder, name, source, ignores + ignores_in(folder, name), agent_files)
    except OSError:
        return None
    steering = {name + own for own in _STEERING if os.path.lexists(folder / own)}
    return sorted(steering | {path for path in heeded if not is_rule_file(path)})


def _companions(root: Path, folders: list[_Line], formats: dict[str, str]) -> list[Path]:
    """Files that are no sources, but decide what is read or how."""
    walked = {Path(os.path.normpath(root / line.name)) for line in folders}
    above = {parent for line in folders if line.name == line.source for parent in (root / line.name).parents}
    above = {folder for folder in above if folder.is_relative_to(root)} - walked
    found = {folder / name for folder in walked | above for name in _STEERING}
    found = {path for path in found if path.parent in above or os.path.lexists(path)}
    exports = {Path(os.path.normpath(root / name)).parent.parent for name, kind in formats.items() if kind == "slack"}
    return sorted(found | {export / name for export in exports if export not in walked for name in LISTS})
