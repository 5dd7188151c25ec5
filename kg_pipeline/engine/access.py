"""The documents that a reader may not see: by the log, by today's `kg.toml`, and by files that no run has read yet.

Any of the three closes a document, so access ends at once, and begins with the next run.
"""

import json
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from math import inf
from pathlib import Path
from threading import Lock
from time import monotonic
from typing import NamedTuple

import polars as pl

from kg_pipeline.config.addresses import is_remote
from kg_pipeline.config.settings import Access, parse_settings
from kg_pipeline.engine.looks import last_began, live_look
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stages.source_documents import SOURCE_DOCUMENTS, look_at_sources
from kg_pipeline.schema.errors import KgError, MisconfiguredError
from kg_pipeline.schema.readers import NOBODY, Labels, admits, declared_labels
from kg_pipeline.schema.reports import Progress
from kg_pipeline.sources.access import Places, may_name_readers
from kg_pipeline.sources.files import read_settings, stamp_of
from kg_pipeline.sources.formats.slack_export import CHANNEL_LISTS, export_of, is_day
from kg_pipeline.sources.readers import FORMATS
from kg_pipeline.store.derived import Derived, Shelf
from kg_pipeline.store.files import COARSEST_CLOCK_NS
from kg_pipeline.store.log import Log
from kg_pipeline.store.paths import SETTINGS_FILE, Paths, path_of
from kg_pipeline.store.replay import declared_in, has_labels, heirs_of, lives_of
from kg_pipeline.store.segments import DamageError

_REST = 20
"""While no document has readers, the files are left alone for so many times as long as a look at them takes."""
_OF_ACCESS = re.compile(
    r"""(?im)^[ \t]*(?:\[+\s*["']?acc?ess?\b|(?:[^#\n]*[{,]\s*)?["']?(?:access|readers?)["']?\s*[=:])"""
)
_UNKNOWN = f"{SETTINGS_FILE} has a mistake, so who may read what is not known. `kg status` tells its owner where."


class Closed(NamedTuple):
    present: frozenset[str] = frozenset()
    """The ids of those that are listed or in the graph."""
    ever: frozenset[str] = frozenset()
    """With those that are gone, but for any that was moved to where the reader may see it."""
    versions: frozenset[str] = frozenset()
    """All that are closed, also if a later one of their document is not."""
    sources: frozenset[str] = frozenset()


class Outside(NamedTuple):
    """What the log does not know yet."""

    rules: Sequence[Access]
    labels: dict[str, Labels]
    """By document."""


class Catalogue:
    """Every document's labels. All of a workspace's readers share one."""

    def __init__(self, paths: Paths) -> None:
        self.paths, self._shelf, self._lock = paths, Shelf(), Lock()
        self.outside, self._rests_until = Outside([], {}), -inf
        self.published = b""
        """Changes with the whole graph, where any document has readers."""

    def wake(self) -> None:
        """After a file has been written."""
        with self._lock:
            self._rests_until = -inf

    def look(self) -> None:
        """Before each answer."""
        with self._lock:
            log, rules = Log(self.paths), self._rules()
            labels = self.outside.labels
            if (is_used := bool(rules or labels or self._has_labels(log))) or monotonic() > self._rests_until:
                labels = self._unread(log, rules, is_used)
            self.outside = Outside(rules, labels)
            self.published = Derived(self.paths).stamp("graph_projection") if is_used else b""

    def closed(self, log: Log, groups: frozenset[str]) -> Closed:
        outside = self.outside
        if not (outside.rules or outside.labels or self._has_labels(log)):
            return Closed()
        state = log.head("listings"), log.head("activations"), outside
        return self._shelf.get(groups, state, lambda: self._closed(log, outside, groups))

    def _closed(self, log: Log, outside: Outside, groups: Collection[str]) -> Closed:
        # Activations first, since a version is listed before it is active.
        latest = dict(log.read("activations", columns=["document", "version"]).iter_rows())
        active = {name: version for name, version in latest.items() if version}
        listings, declared = (
            log.read("listings"),
            self._shelf.get("declared", log.head("documents"), lambda: declared_in(log)),
        )
        versions = {version for version, labels in declared.items() if not admits(labels, groups)}
        places = Places(outside.rules)
        is_listed = pl.col("version").last().over("document").is_not_null()
        said = listings.with_columns(is_listed=is_listed).drop_nulls("version")
        said = said.with_columns(is_last=pl.col("document").is_last_distinct())
        said = said.unique(["document", "version"], keep="last")
        ever, sources = set(), set()
        for name, version, source, labels, is_last in said.select(
            "document", "version", "source", "readers", "is_last"
        ).iter_rows():
            if not admits([*(labels or ()), *places.labels(name, source)], groups):
                versions.add(version)
            is_closed = version in versions or not admits(outside.labels.get(name), groups)
            if is_closed and (is_last or version == active.get(name)):
                ever.add(name)
                sources.add(source)
        present = {*active, *said.filter("is_listed")["document"]}
        if ever and not said["is_listed"].all():
            for name, heir in _last_names(log):
                if heir in ever:
                    ever.add(name)
                elif name not in present:
                    ever.discard(name)
        return Closed(frozenset(ever & present), frozenset(ever), frozenset(versions), frozenset(sources))

    def _has_labels(self, log: Log) -> bool:
        def look() -> bool:
            read = Derived(self.paths).receipt(SOURCE_DOCUMENTS.name)
            is_known = read and read.details["listings"] == head
            return bool(read.details["has_labels"]) if read and is_known else has_labels(log)

        return self._shelf.get("has labels", head := log.head("listings"), look)

    def _rules(self) -> Sequence[Access]:
        file = self.paths.root / SETTINGS_FILE
        try:
            return _rules_in(read_settings(file, SETTINGS_FILE)) if file.exists() else []
        except KgError:
            # Its message may quote a closed path.
            raise MisconfiguredError(_UNKNOWN) from None

    def _unread(self, log: Log, rules: Sequence[Access], is_used: bool) -> dict[str, Labels]:
        """The labels that the next run would give. Only a file that may have changed some is worth reading for it."""
        head, derived = log.head("listings"), Derived(self.paths)
        try:
            files = self._shelf.get("files", head, lambda: _files(log))
        except DamageError:
            # No run will read a file until the log is repaired, and the graph still serves where nothing is closed.
            if is_used:
                raise
            return {}
        began = self._shelf.get("began", derived.stamp(SOURCE_DOCUMENTS.name), lambda: _began(self.paths))
        started = monotonic()
        changed, unknown = dict[str, str | None](), files
        if look := live_look(self.paths.root):
            stats = look.inventory.stats
            state = head, began, _Same(stats)
            changed, unknown = self._shelf.get("followed", state, lambda: _sorted_out(files, stats, began))
        changed = changed | dict(self._changed(unknown, began))
        self._rests_until = monotonic() + _REST * (monotonic() - started)

        def read() -> dict[str, Labels]:
            suspects = {name for name, stamp in changed.items() if stamp and self._may_relabel(name, is_used)}
            labels = _labels_to_come(log, suspects) if suspects else {}
            # A file that is gone may have been moved to a closed folder. A copy of the log alone never had its files.
            gone = {name for name, stamp in changed.items() if not stamp} if began and (is_used or labels) else set()
            return labels | _for_nobody(log, gone)

        return self._shelf.get("unread", (head, changed, rules, began), read)

    def _may_relabel(self, name: str, is_used: bool) -> bool:
        has_lost_lines = is_used and FORMATS.get(Path(name).suffix.lower()) == "jsonl"
        return has_lost_lines or name.endswith(CHANNEL_LISTS) or may_name_readers(path_of(self.paths.root, name))

    def _changed(self, files: list[str], began: int) -> Iterator[tuple[str, str | None]]:
        root = f"{self.paths.root}/"
        for name in files:
            try:
                # Twice as quick as pathlib, and an answer waits for it.
                found = os.stat(path_of(self.paths.root, name) if is_remote(name) else root + name)  # noqa: PTH116
            except OSError:
                if not name.endswith(CHANNEL_LISTS):
                    yield name, None
            else:
                if max(found.st_ctime_ns, found.st_mtime_ns) >= began:
                    yield name, stamp_of(found)


class _Same:
    """Compares without going through what it holds."""

    def __init__(self, held: object) -> None:
        self._held = held

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other._held is self._held


def _sorted_out(
    files: list[str], stats: Mapping[str, os.stat_result], began: int
) -> tuple[dict[str, str | None], list[str]]:
    """The stamps of those that were written since, and those of which nothing is known."""
    recent = {name: one for name, one in stats.items() if one.st_ctime_ns >= began or one.st_mtime_ns >= began}
    stamps: dict[str, str | None] = {name: stamp_of(recent[name]) for name in files if name in recent}
    return stamps, [name for name in files if name not in stats]


@lru_cache(maxsize=64)
def _rules_in(text: str) -> Sequence[Access]:
    try:
        return parse_settings(text, SETTINGS_FILE).closings
    except KgError:
        if _OF_ACCESS.search(text):
            raise
        return []


def _last_names(log: Log) -> Iterator[tuple[str, str]]:
    """For each document that has been moved, its last id."""
    lives = lives_of(log)
    heirs = heirs_of(log, lives, {life for life in lives if life.removed < inf})
    for first in (life for life in heirs if life.until == inf):
        life = first
        while life in heirs:
            life = heirs[life]
        yield first.id, life.id


def _files(log: Log) -> list[str]:
    sources = log.current("listings")["source"].unique()
    exports = {export_of(name) for name in sources.filter(sources.str.ends_with(".json")) if is_day(name)}
    return [*sources, *(export + name for export in exports for name in CHANNEL_LISTS)]


def _began(paths: Paths) -> int:
    """The last run has read what was written before this."""
    return max(last_began(paths) - COARSEST_CLOCK_NS, 0)


def _labels_to_come(log: Log, suspects: set[str]) -> dict[str, Labels]:
    with suppress(KgError):
        changes = look_at_sources(Project(log.paths.root, Progress()))
        read = changes.reread.reading.documents
        labels = dict(changes.table.select("document", "readers").drop_nulls().iter_rows())
        labels |= {name: labels.get(name, []) + declared_labels(json.loads(one.metadata)) for name, one in read.items()}
        labels = {name: some for name, some in labels.items() if some}
        gone = (name for name, row in changes.before.items() if name not in changes.listings)
        return labels | {
            name: [NOBODY] for name in gone if labels or changes.before[name]["version"] in changes.private
        }
    return _for_nobody(log, suspects)


def _for_nobody(log: Log, files: set[str]) -> dict[str, Labels]:
    if not files:
        return {}
    listed = log.current("listings")
    return {name: [NOBODY] for name in listed.filter(pl.col("source").is_in(list(files)))["document"]}
