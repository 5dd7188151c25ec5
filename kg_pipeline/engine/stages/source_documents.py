"""`source_documents`: bring the log's list of documents in line with the files."""

from __future__ import annotations

import json
import os
import posixpath
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import dropwhile
from pathlib import Path
from typing import Any, NamedTuple

from kg_pipeline import schema
from kg_pipeline.config.addresses import is_remote
from kg_pipeline.deferred import pl
from kg_pipeline.engine.changed_files import Reread, Row, by_id, read_changed, remember
from kg_pipeline.engine.hashes import Summed
from kg_pipeline.engine.looks import Look, look_of
from kg_pipeline.engine.polls import forget_dropped
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.scans import keep_scans
from kg_pipeline.engine.stage import Setting, Stage, fingerprint
from kg_pipeline.engine.withheld import private_versions, purge_advice, still_withheld
from kg_pipeline.schema import events
from kg_pipeline.schema.documents import Notice
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.readers import NOBODY, declared_labels, groups_in
from kg_pipeline.sources.access import SECTION, Places, may_name_readers
from kg_pipeline.sources.folders import Inventory, path_of_source
from kg_pipeline.sources.ignores import ignores_above, ignores_of_mirrors, is_ignored
from kg_pipeline.sources.readers import EMPTY, READERS_VERSION, can_ocr
from kg_pipeline.store import replay
from kg_pipeline.store.derived import Receipt
from kg_pipeline.store.log import Log
from kg_pipeline.store.paths import INBOX_FOLDER, SETTINGS_FILE, name_of, path_of

_A_FEW = 4
"""Deleting the last few notes of a folder is ordinary work."""


def _emptied(project: Project, lost: Mapping[str, int], holding: pl.Series, blank: set[str]) -> list[Notice]:
    """`lost` counts the documents that each file no longer gives, and no other does.

    `holding` are the files that have documents now, and `blank` those that have nothing in them.
    """
    if sum(lost.values()) <= _A_FEW:
        return []
    root = project.paths.root
    sources = {path_of_source(root, source) for source in project.settings.places}
    # What programs hand in is on no drive, and they take it back on purpose.
    one_each = holding.filter(holding.str.replace("[^/]*$", "").is_first_distinct())
    filled = {folder for name in one_each if not _is_handed_in(name) for folder in _above(root, name)}
    ignores = cache(lambda folder: ignores_above(root, folder / "any"))
    places: Counter[Path] = Counter()
    for name, count in lost.items():
        path = _path(root, name)
        # A file that is still there is left out on purpose, as is one that is ignored or outside the sources.
        if _is_handed_in(name) or (name not in blank and os.path.lexists(path)):
            continue
        if path not in sources and is_ignored(name, ignores(path.parent)):
            continue
        within = dropwhile(lambda one: one not in sources, (*reversed(_above(root, name)), path))
        # A folder that is gone was deleted or renamed: a mount point stays.
        if place := next((one for one in within if one not in filled and one.exists()), None):
            places[place] += count
    return [
        Notice(name_of(root, place), f"held {count:,} documents and is now empty")
        for place, count in sorted(places.items())
        if count > _A_FEW
    ]


def _refusal(places: list[Notice]) -> str:
    told = "; ".join(f'"{place}" {reason}' for place, reason in places)
    return (
        f"The source {told}. Nothing was removed. Mount or restore it, "
        "or remove its documents with `kg run --allow-empty` (`allow_empty=True` in Python)."
    )


def _path(root: Path, name: str) -> Path:
    return Path(os.path.normpath(path_of(root, name)))


def _above(root: Path, name: str) -> Sequence[Path]:
    """Innermost first. A mirror is no part of the workspace's own folder."""
    return _path(root, name).parents[: name.count("/") - 2 if is_remote(name) else None]


def _is_handed_in(name: str) -> bool:
    return name.startswith(f"{INBOX_FOLDER}/")


def _fingerprint(project: Project, inventory: Inventory, digests: Summed) -> str:
    passed_over = inventory.skipped, inventory.failed, inventory.withheld, inventory.outdated, inventory.hidden
    terms = READERS_VERSION, can_ocr(), project.settings.extraction.skip_tags, _access(project)
    return fingerprint(digests.total, passed_over, terms, project.log.head("listings"))


def _access(project: Project) -> object:
    return [rule.model_dump() for rule in project.settings.closings]


def _settings(project: Project) -> object:
    settings = project.settings
    return settings.places, settings.memories.paths, settings.extraction.skip_tags, _access(project)


def _inputs(project: Project) -> str:
    look = look_of(project)
    return _fingerprint(project, look.inventory, look.digests)


class Changes(NamedTuple):
    """How the files differ from the log."""

    reread: Reread
    listings: dict[str, Row]
    """Those that may have changed, as they should now be."""
    before: dict[str, Row]
    """The same, as they are."""
    table: pl.DataFrame
    """All listings as they should now be, in no order."""
    counts: dict[str, int]
    emptied: list[Notice]
    private: dict[str, str]
    """The logged versions that hold what is now left out for privacy, with their places."""
    carried: Mapping[str, Any]
    """The last run's details, if they hold for all other listings. Otherwise there are no others."""


def look_at_sources(project: Project, look: Look | None = None) -> Changes:
    look, log = look or look_of(project), project.log
    head, listed = log.head("listings"), log.current("listings")
    # Without the run lock, another run may have come in between.
    head = head if head == log.head("listings") else None
    reread = read_changed(project, look, listed, head)
    reading, last = reread.reading, project.last(SOURCE_DOCUMENTS.name).details
    goes_on = (last.get("listings"), last.get("labelling")) == (head, _labelling(project, look.inventory))
    before = reread.before if goes_on else by_id(listed)
    others = listed.filter(~schema.tables.among("document", before)) if before else listed
    scans = keep_scans(log, reading, reread.before)
    now: dict[str, Row] = {
        name: {"document": name, "version": document.version, "source": document.source, "stale": False}
        for name, document in reading.documents.items()
    }
    standing = (name for name in before if name in reread.unread or name not in reread.before)
    now |= {name: before[name] | {"stale": False} for name in standing}
    sound = others.height + len(now)
    missing = {name: row for name, row in before.items() if name not in now}
    kept = {
        name: row
        for name, row in missing.items()
        if reading.is_broken(row["source"]) or _is_hidden(project, look.inventory, row["source"])
    }
    kept |= {name: before[name] for name in scans}
    withheld = still_withheld(last.get("withheld", ()), _with(others["document"], [*now, *kept]))
    withheld |= {place for place, _ in reading.withheld}
    private = private_versions(log, withheld, _with(others["version"], [row["version"] for row in now.values()]))
    now |= {name: row | {"stale": True} for name, row in kept.items() if row["version"] not in private}
    now = _labelled(project, look.inventory, now)
    table = pl.concat([others, pl.DataFrame([*now.values()], events.EVENTS["listings"])])
    added, removed = now.keys() - before.keys(), before.keys() - now.keys()
    changed = {name for name in now.keys() & before.keys() if now[name]["version"] != before[name]["version"]}
    arrived = Counter(reading.documents[name].text for name in added)
    lost = _not_moved(project, [before[name] for name in sorted(removed)], arrived)
    counts = {
        "documents": table.height,
        "added": len(added),
        "changed": len(changed),
        "removed": len(removed),
        "moved": len(removed) - lost.total(),
        "unchanged": sound - len(added) - len(changed),
    }
    blank = {place for place, reason in reading.skipped if reason == EMPTY} - {place for place, _ in reading.withheld}
    empty = _emptied(project, lost, table["source"], blank)
    return Changes(reread, now, before, table, counts, empty, private, last if goes_on else {})


def _is_hidden(project: Project, inventory: Inventory, name: str) -> bool:
    """By its service's plan, so that only the log has it once the mirror is lost."""
    in_range = name not in inventory.files and any(start <= name < end for start, end, _ in inventory.hidden)
    return in_range and not is_ignored(name, ignores_of_mirrors(project.paths.root))


def _with(some: pl.Series, more: list[str]) -> pl.Series:
    return pl.concat([some, pl.Series(more, dtype=pl.String)])


def _labelling(project: Project, inventory: Inventory) -> str:
    """Names all that gives documents labels, or marks them stale, by their places."""
    return fingerprint(_access(project), inventory.channels, inventory.outdated)


def _labelled(project: Project, inventory: Inventory, now: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    places = Places(project.settings.closings, inventory.channels)
    # The edit that broke a file may be the very one that was to close it.
    is_in_doubt = cache(lambda source: may_name_readers(path_of(project.paths.root, source)))
    labelled, outdated = {}, tuple(inventory.outdated)
    for name, row in now.items():
        labels = places.labels(name, row["source"])
        if row["stale"]:
            labels += [NOBODY] * is_in_doubt(row["source"])
            labels += [one for one in row["readers"] or () if one not in labels]
        is_stale = row["stale"] or f"{row['source']}/".startswith(outdated)
        labelled[name] = row | {"readers": sorted(labels) or None, "stale": is_stale}
    return labelled


def _build(project: Project) -> Receipt:
    log, look = project.log, look_of(project)
    reread, now, before, _, counts, empty, private, _ = changes = look_at_sources(project, look)
    if empty and not project.allows_empty:
        raise KgError(_refusal(empty))
    unused, reading = _unused_patterns(project, changes), reread.reading
    versions = log.keys("documents")
    logged = set(versions.filter(versions.is_in([one.version for one in reading.documents.values()])))
    changed = (name for name in now.keys() | before.keys() if now.get(name) != before.get(name))
    log.commit(
        documents=[
            vars(one) | {"version": one.version}
            for _, one in sorted(reading.documents.items())
            if one.version not in logged
        ],
        listings=[now.get(name, {"document": name}) for name in sorted(changed)],
    )
    remember(project, reread, now.values())
    forget_dropped(project)
    notices = {
        "failed": reading.failed,
        "skipped": reading.skipped,
        "warnings": unused + (advice := purge_advice(private)) + reading.warnings,
    }
    # Who may see a notice, by the start of its place.
    places = dict.fromkeys([SECTION, *(place for place, _ in (*reading.withheld, *advice))], NOBODY)
    places |= {folder: groups_in([group]) for folder, group in look.inventory.channels.items()}
    details: dict[str, Any] = {"withheld": sorted(set(private.values())), "private": places, "began": look.began}
    details |= {"listings": log.head("listings"), "labelling": _labelling(project, look.inventory)}
    details |= _labels_in_use(log, changes)
    inputs = _fingerprint(project, look.inventory, reread.digests)
    return Receipt(inputs, counts=counts, notices={**notices}, details=details)


def _unused_patterns(project: Project, changes: Changes) -> list[Notice]:
    """A slip in a pattern, or a renamed folder, must not publish what was to be closed."""
    now, before = changes.listings, changes.before
    unused = Places(project.settings.access).unused(project.paths.root, _paths_in(changes.table))
    was_closed = [name for name, row in before.items() if row["readers"]] if unused else []
    arrived = {posixpath.basename(name) for name in now.keys() - before.keys() if not now[name]["readers"]}
    opened = [
        name
        for name in was_closed
        if (not now[name]["readers"] if name in now else posixpath.basename(name) in arrived)
    ]
    for pattern, meant in unused.items():
        if meant or opened:
            danger = f'Did you mean "{meant}"?' if meant else f"{opened[0]} was closed, and may now be open."
            raise KgError(
                f'{SETTINGS_FILE}: "{pattern}" under {SECTION} matches nothing. {danger} '
                "Nothing was read. Mend the pattern, delete it, or make that folder."
            )
    return [
        Notice(
            SECTION, f'"{one}" matches no document, and so closes none. Give a path from the workspace, or an address.'
        )
        for one in unused
    ]


def _paths_in(listings: pl.DataFrame) -> Iterator[str]:
    """One with each set of labels comes first, since that is what most patterns will match."""
    closed = listings.filter(pl.col("readers").is_not_null())
    for some in (closed.unique("readers"), closed, listings):
        for pair in some.select("document", "source").iter_rows():
            yield from pair


def _labels_in_use(log: Log, changes: Changes) -> dict[str, Any]:
    """`closed` counts the documents of each group, so that a slip in its name shows. The empty name is the owner."""
    carried, now, before = changes.carried, changes.listings.values(), changes.before.values()
    own = (declared_labels(json.loads(one.metadata)) for one in changes.reread.reading.documents.values())
    had_labels = carried["has_labels"] if carried else replay.has_labels(log)
    if not (had_labels or any(row["readers"] for row in now) or any(own)):
        return {"has_labels": False, "closed": {}}
    declared = replay.declared_in(log, schema.tables.among("version", {row["version"] for row in (*now, *before)}))

    def count(listings: Iterable[Row]) -> Counter[str]:
        labels = ([*(row["readers"] or ()), *declared.get(row["version"], ())] for row in listings)
        return Counter(name for some in labels for name in {one for label in some for one in label or [""]})

    closed = count(now) + (Counter(carried["closed"]) - count(before) if carried else Counter())
    return {"has_labels": True, "closed": dict(sorted(closed.items()))}


def _not_moved(project: Project, removed: list[dict[str, Any]], arrived: Counter[str]) -> Counter[str]:
    """How many of each file's removed documents did not come back under another id."""
    lost = Counter(row["source"] for row in removed)
    if removed and arrived:
        sources = {row["version"]: row["source"] for row in removed}
        texts = project.log.read("documents", pl.col("version").is_in(list(sources)), columns=["version", "text"])
        for version, text in dict(texts.iter_rows()).items():
            if arrived[text]:
                arrived[text] -= 1
                lost[sources[version]] -= 1
    return +lost


SOURCE_DOCUMENTS = Stage(
    name="source_documents",
    description="The workspace's files as versioned documents in the log.",
    after=None,
    settings=(Setting("source_settings", "Which files are read and who may see them, from kg.toml.", _settings),),
    inputs=_inputs,
    build=_build,
    events=("documents", "listings"),
)
