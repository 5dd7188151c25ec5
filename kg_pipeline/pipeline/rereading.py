"""Read only the files that have changed, so that a run costs what its change does."""

from __future__ import annotations

import json
import os
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from kg_pipeline.model.documents import Notice
from kg_pipeline.model.ids import digest, digest_bytes
from kg_pipeline.model.memories import INSTRUCTIONS
from kg_pipeline.pipeline.project import Project
from kg_pipeline.pipeline.stage import fingerprint
from kg_pipeline.sources.folders import Inventory
from kg_pipeline.sources.slack_layout import LISTS, is_list
from kg_pipeline.storage.files import replacing

if TYPE_CHECKING:
    from kg_pipeline.sources.reading import Reading

Stamp = tuple[int, int, int, int]
_MEMORY = "readings.json"
_COARSEST_CLOCK_NS = 2 * 10**9
_hashed: dict[Path, tuple[Stamp, str]] = {}


def stamp_of(path: Path) -> Stamp:
    found = path.stat()
    return found.st_mtime_ns, found.st_ctime_ns, found.st_size, found.st_ino


def _content_digest(path: Path) -> str:
    """By content, since an edit can leave both size and time as they were. No edit leaves a POSIX ctime, though."""
    try:
        now, stamp = time.time_ns(), stamp_of(path)
        if (known := _hashed.get(path)) and known[0] == stamp:
            return known[1]
        found = digest_bytes(path.read_bytes())
    except OSError:
        return "unreadable"
    # A file written just now could be written again within the same tick.
    if os.name == "posix" and now - max(stamp[:2]) > _COARSEST_CLOCK_NS:
        _hashed[path] = stamp, found
    return found


def digests_of(root: Path, inventory: Inventory) -> dict[str, list[str]]:
    """For each file, the hash of its content, its format, and for a day of Slack the hash of the lists of names."""

    @cache
    def companions(folder: Path) -> str:
        own = [_content_digest(folder / name) for name in LISTS]
        # One above the workspace too, which may be a single channel's folder.
        return digest(own, None if folder in root.parents or folder == folder.parent else companions(folder.parent))

    return {
        name: [
            _content_digest(path),
            inventory.formats[name],
            companions(path.parent) if inventory.formats[name] == "slack" else "",
        ]
        for name, path in inventory.files.items()
    }


class Reread(NamedTuple):
    reading: Reading
    """With the notices of every file, but the documents of only those that were read."""
    unread: set[str]
    """The documents whose listings stand."""
    digests: dict[str, list[str]]
    memory: dict[str, Any]


def read_changed(project: Project, inventory: Inventory, listed: Mapping[str, Mapping[str, Any]]) -> Reread:
    from kg_pipeline.sources.reading import read_documents

    homes = {name: row["source"] for name, row in listed.items()}

    shared: dict[tuple[str, str], Any] = {}

    def read(*names: str) -> Reading:
        files = Inventory({name: inventory.files[name] for name in names}, formats=inventory.formats)
        return read_documents(files, project.settings.extraction.skip_tags, homes, shared)

    digests = digests_of(project.paths.root, inventory)
    kept = {
        name: entry
        for name, entry in _recall(project).items()
        if entry["digests"] == digests.get(name)
        # A dry run shows every agent file's atoms.
        and inventory.formats[name] != INSTRUCTIONS
        and all(_is_listed(listed.get(one), version, name) for one, version in entry["versions"].items())
    }
    changed, fresh = [name for name in inventory.files if name not in kept], {}
    for name in sorted(changed, key=lambda name: not is_list(name)):
        fresh[name] = read(name)
        project.progress.advance("Reading files", len(fresh), len(changed))

    ids = {name: [*entry["versions"]] for name, entry in kept.items()}
    ids |= {name: [*one.documents] for name, one in fresh.items()}
    claims = Counter(one for some in ids.values() for one in some)
    # Which file keeps a disputed id is settled by reading the rivals together.
    rivals = [name for name in inventory.files if any(claims[one] > 1 for one in ids[name])]
    for name in rivals:
        kept.pop(name, None)
        fresh.pop(name, None)

    whole, memory = read_documents(Inventory({}, inventory.skipped, inventory.failed), [], {}, {}), dict(kept)
    for name in inventory.files:
        if name in kept:
            whole.skipped += [Notice(*notice) for notice in kept[name]["skipped"]]
            whole.warnings += [Notice(*notice) for notice in kept[name]["warnings"]]
        elif name in fresh:
            _add(whole, one := fresh[name], digests)
            if one.documents and not one.failed:
                memory[name] = {"digests": digests[name], "skipped": one.skipped, "warnings": one.warnings}
                memory[name]["versions"] = {key: document.version for key, document in one.documents.items()}
    _add(whole, read(*rivals), digests)
    return Reread(whole, {one for name in kept for one in ids[name]}, digests, memory)


def _is_listed(row: Mapping[str, Any] | None, version: str, source: str) -> bool:
    return row is not None and (row["version"], row["source"], row["stale"]) == (version, source, False)


def _add(whole: Reading, part: Reading, digests: dict[str, list[str]]) -> None:
    whole.skipped += part.skipped
    whole.failed += part.failed
    whole.warnings += part.warnings
    whole.documents |= part.documents
    whole.broken |= part.broken
    digests |= {name: [found, *digests[name][1:]] for name, found in part.digests.items()}


def _terms(project: Project) -> str:
    return fingerprint(project.settings.extraction.skip_tags)


def _recall(project: Project) -> dict[str, Any]:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return dict(json.loads((project.paths.state / _MEMORY).read_bytes())[_terms(project)])
    return {}


def remember(project: Project, memory: dict[str, Any]) -> None:
    """Needs the run lock."""
    with replacing(project.paths.state / _MEMORY) as file:
        file.write(json.dumps({_terms(project): memory}).encode())
