"""Read only the files and the JSON lines that have changed, so that a run costs what its change does."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from kg_pipeline.engine.caches import Cache, cache_in
from kg_pipeline.engine.looks import Look
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stage import fingerprint
from kg_pipeline.schema.documents import Notice
from kg_pipeline.schema.memories import INSTRUCTIONS
from kg_pipeline.sources import documents
from kg_pipeline.sources.folders import Inventory
from kg_pipeline.sources.formats.slack_export import is_list
from kg_pipeline.sources.readers import READERS_VERSION, Lines

if TYPE_CHECKING:
    from kg_pipeline.sources.documents import Reading


class Reread(NamedTuple):
    reading: Reading
    """With the notices of every file, but the documents of only those that were read."""
    unread: set[str]
    """The documents whose listings stand."""
    digests: dict[str, list[str]]
    memory: dict[str, Any]


def read_changed(project: Project, look: Look, listed: Mapping[str, Mapping[str, Any]]) -> Reread:
    inventory, homes = look.inventory, {name: row["source"] for name, row in listed.items()}
    shared: dict[tuple[str, str], Any] = {}

    def read(*names: str, lines: Lines | None = None) -> Reading:
        files = Inventory({name: inventory.files[name] for name in names}, formats=inventory.formats)
        return documents.read_documents(files, project.settings.extraction.skip_tags, homes, shared, lines)

    digests, recalled = dict(look.digests), _readings(project).entries
    kept = {
        name: entry
        for name, entry in recalled.items()
        if entry["digests"] == digests.get(name)
        # A dry run shows every agent file's atoms.
        and inventory.formats[name] != INSTRUCTIONS
        and all(_is_listed(listed.get(one), version, name) for one, version in entry["versions"].items())
    }
    changed, fresh, lines = [name for name in inventory.files if name not in kept], {}, {}
    for name in sorted(changed, key=lambda name: not is_list(name)):
        lines[name] = _known_lines(recalled.get(name), name, listed)
        fresh[name] = read(name, lines=lines[name])
        project.progress.advance("Reading files", len(fresh), len(changed))

    ids = {name: [*entry["versions"]] for name, entry in kept.items()}
    ids |= {name: [*one.documents, *lines[name].passed.values()] for name, one in fresh.items()}
    claims = Counter(one for some in ids.values() for one in some)
    # Which file or line keeps a disputed id is settled by reading the rivals together.
    rivals = [name for name in inventory.files if any(claims[one] > 1 for one in ids[name])]
    for name in rivals:
        kept.pop(name, None)
        fresh.pop(name, None)

    whole, memory = documents.read_documents(replace(inventory, files={}), [], {}, {}), dict(kept)
    unread: set[str] = set()
    for name in inventory.files:
        if name in kept:
            unread.update(ids[name])
            whole.skipped += [Notice(*notice) for notice in kept[name]["skipped"]]
            whole.warnings += [Notice(*notice) for notice in kept[name]["warnings"]]
            whole.withheld += [Notice(*notice) for notice in kept[name]["withheld"]]
        elif name in fresh:
            _add(whole, one := fresh[name], digests)
            unread.update(lines[name].passed.values())
            if ids[name] and not one.failed:
                memory[name] = {"digests": digests[name], **_worth_keeping(one, lines[name], listed)}
    _add(whole, read(*rivals), digests)
    return Reread(whole, unread, digests, memory)


def _known_lines(entry: dict[str, Any] | None, source: str, listed: Mapping[str, Mapping[str, Any]]) -> Lines:
    if not entry:
        return Lines()
    versions, lines = entry["versions"], entry["lines"].items()
    return Lines({line: one for line, one in lines if _is_listed(listed.get(one), versions[one], source)})


def _worth_keeping(reading: Reading, lines: Lines, listed: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    versions = {one: listed[one]["version"] for one in lines.passed.values()}
    versions |= {one: document.version for one, document in reading.documents.items()}
    # A line that was skipped is named by its number, which may change.
    parsed = {line: one.id for line, one in lines.parsed.items() if reading.documents.get(one.id) is one}
    notices = {"skipped": reading.skipped, "warnings": reading.warnings, "withheld": reading.withheld}
    return {**notices, "versions": versions, "lines": lines.passed | parsed}


def _is_listed(row: Mapping[str, Any] | None, version: str, source: str) -> bool:
    return row is not None and (row["version"], row["source"], row["stale"]) == (version, source, False)


def _add(whole: Reading, part: Reading, digests: dict[str, list[str]]) -> None:
    whole.skipped += part.skipped
    whole.failed += part.failed
    whole.warnings += part.warnings
    whole.withheld += part.withheld
    whole.documents |= part.documents
    whole.broken |= part.broken
    digests |= {name: [found, *digests[name][1:]] for name, found in part.digests.items()}


def _readings(project: Project) -> Cache:
    terms = fingerprint(READERS_VERSION, project.settings.extraction.skip_tags)
    return cache_in(project.paths.state / "readings.json", terms)


def remember(project: Project, memory: dict[str, Any]) -> None:
    """Needs the run lock."""
    readings = _readings(project)
    readings.entries = memory
    readings.save()
