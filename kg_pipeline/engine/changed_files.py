"""Read only the files and the JSON lines that have changed, so that a run costs what its change does."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from kg_pipeline import schema
from kg_pipeline.deferred import pl
from kg_pipeline.engine.caches import Cache, Tables, cache_in
from kg_pipeline.engine.hashes import Summed, with_content
from kg_pipeline.engine.looks import Look
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stage import fingerprint
from kg_pipeline.schema.documents import Notice
from kg_pipeline.schema.ids import digest
from kg_pipeline.schema.memories import INSTRUCTIONS
from kg_pipeline.sources import documents
from kg_pipeline.sources.folders import Inventory
from kg_pipeline.sources.formats.slack_export import is_list
from kg_pipeline.sources.readers import READERS_VERSION, Lines, can_ocr

if TYPE_CHECKING:
    from kg_pipeline.sources.documents import Reading

Row = dict[str, Any]
_HEADINGS = ("skipped", "warnings", "withheld")


class Memory(NamedTuple):
    """What is known of a file that gave just the documents that are listed for it."""

    digest: str = ""
    again: bool | None = True
    """Whether it has to be read again in any case. Then it has no digest."""
    versions: str | None = None
    notices: dict[str, list[Notice]] | None = None
    lines: dict[str, str] | None = None


class Reread(NamedTuple):
    reading: Reading
    """With the notices of every file, but the documents of only those that were read."""
    before: dict[str, Row]
    """The listings of the files that were read or are gone. All others stand."""
    unread: set[str]
    """Those of `before` that stand too, since their lines have not changed."""
    digests: Summed
    memories: dict[str, Memory]
    """Of the files that were read or are gone."""
    recalled: Tables


def read_changed(project: Project, look: Look, listed: pl.DataFrame, head: str | None) -> Reread:
    """`listed` are the present listings, and `head` names them."""
    inventory, digests, shared = look.inventory, look.digests, dict[tuple[str, str], Any]()
    recalled = _readings(project).tables()
    known, as_of = recalled.get("digest", {}), recalled.get("as_of", {})
    doubted = set() if head and as_of.get("listings") == head else _doubted(recalled, listed)
    if (changed := digests.changed_since(as_of.get("digests"))) is None:
        changed = {name for name, _ in known.items() ^ digests.of.items()}
    changed = {name for name in changed if known.get(name) != digests.of.get(name)}
    changed |= doubted | recalled.get("again", {}).keys()
    before = by_id(listed.filter(schema.tables.among("source", changed)))

    def read(*names: str, lines: Lines | None = None) -> Reading:
        files = Inventory({name: inventory.files[name] for name in names}, formats=inventory.formats)
        homes = {name: row["source"] for name, row in before.items()} if len(names) > 1 else {}
        return documents.read_documents(files, project.settings.extraction.skip_tags, homes, shared, lines)

    fresh, lines = {}, {}
    present = sorted(name for name in changed if name in inventory.files)
    for name in sorted(present, key=lambda name: not is_list(name)):
        lines[name] = Lines({} if name in doubted else recalled.get("lines", {}).get(name, {}))
        fresh[name] = read(name, lines=lines[name])
        project.progress.advance("Reading files", len(fresh), len(present))

    ids = {name: [*one.documents, *lines[name].passed.values()] for name, one in fresh.items()}
    claims = Counter(one for some in ids.values() for one in some)
    defended = listed.filter(schema.tables.among("document", claims.keys() - before.keys()))
    claims.update(defended["document"])
    # Which file or line keeps a disputed id is settled by reading the rivals together.
    rivals = {name for name, some in ids.items() if any(claims[one] > 1 for one in some)} | {*defended["source"]}
    before |= by_id(listed.filter(schema.tables.among("source", defended["source"]))) if defended.height else {}

    whole = documents.read_documents(replace(inventory, files={}), [], {}, {})
    memories, unread = dict.fromkeys(changed | rivals, Memory()), set[str]()
    notices = {name: some for name, some in recalled.get("notices", {}).items() if name not in memories}
    for name in sorted((notices.keys() | fresh.keys()) - rivals):
        if name in notices:
            for heading, some in notices[name].items():
                getattr(whole, heading).extend(Notice(*notice) for notice in some)
            continue
        _add(whole, one := fresh[name])
        unread.update(lines[name].passed.values())
        format = inventory.formats[name]
        # A dry run shows every agent file's atoms, and Slack's days need its lists read.
        if name in one.digests and not one.failed and format != INSTRUCTIONS and (ids[name] or format != "slack"):
            memories[name] = _memory(with_content(digests.of[name], one.digests[name]), one, lines[name], before)
    _add(whole, read(*sorted(rivals)))
    as_read = {name: with_content(digests.of[name], content) for name, content in whole.digests.items()}
    return Reread(whole, before, unread, digests.updated(as_read), memories, recalled)


def by_id(listings: pl.DataFrame) -> dict[str, Row]:
    return {row["document"]: row for row in listings.iter_rows(named=True)}


def _doubted(recalled: Tables, listed: pl.DataFrame) -> set[str]:
    """The files whose listings are not as recalled, after a crash, or with a log that was put in another's place."""
    versions, known = defaultdict(list), recalled.get("versions", {})
    for source, name, version, is_stale in listed.select("source", "document", "version", "stale").iter_rows():
        versions[source].append((name, "stale" if is_stale else version))
    return {name for name in versions.keys() | known.keys() if known.get(name) != _hash(versions.get(name, ()))}


def _hash(versions: Iterable[tuple[str, str]]) -> str:
    return digest(sorted(versions))[:16]


def _memory(of_file: str, reading: Reading, lines: Lines, before: Mapping[str, Row]) -> Memory:
    versions = {one: before[one]["version"] for one in lines.passed.values()}
    versions |= {one: document.version for one, document in reading.documents.items()}
    # A line that was skipped is named by its number, which may change.
    parsed = {line: one.id for line, one in lines.parsed.items() if reading.documents.get(one.id) is one}
    known = lines.passed | parsed
    notices = {heading: some for heading in _HEADINGS if (some := getattr(reading, heading))}
    return Memory(of_file, None, _hash(versions.items()), notices or None, known if len(known) > 1 else None)


def _add(whole: Reading, part: Reading) -> None:
    whole.skipped += part.skipped
    whole.failed += part.failed
    whole.warnings += part.warnings
    whole.withheld += part.withheld
    whole.documents |= part.documents
    whole.broken |= part.broken
    whole.digests |= part.digests


def _readings(project: Project) -> Cache:
    terms = fingerprint(READERS_VERSION, can_ocr(), project.settings.extraction.skip_tags)
    return cache_in(project.paths.state / "readings.json", terms)


def remember(project: Project, reread: Reread, listings: Iterable[Row]) -> None:
    """Once the log has these listings in place of those from `before`. Needs the run lock."""
    stale = {row["source"] for row in listings if row["stale"]}
    changes: dict[str, dict[str, Any]] = {table: {} for table in Memory._fields}
    tables = (readings := _readings(project)).tables()
    if tables is not reread.recalled and reread.recalled:
        # The file was deleted meanwhile. A part of it must not pass for the whole.
        return
    for name, memory in reread.memories.items():
        is_gone = name not in reread.digests.of and name not in stale
        values = [None] * len(memory) if is_gone else Memory() if name in stale else memory
        for table, value in zip(Memory._fields, values, strict=True):
            if value != tables.get(table, {}).get(name):
                changes[table][name] = value
    as_of = {"listings": project.log.head("listings"), "digests": reread.digests.total}
    readings.change(**changes, as_of=as_of if as_of != tables.get("as_of") else {})
    readings.save()
