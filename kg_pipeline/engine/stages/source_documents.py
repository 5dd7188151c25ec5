"""`source_documents`: bring the log's list of documents in line with the files."""

from collections import Counter
from typing import TYPE_CHECKING, Any, NamedTuple

from kg_pipeline.engine.edits import Reread, read_changed, remember
from kg_pipeline.engine.hashes import digests_of
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stage import Stage, fingerprint
from kg_pipeline.engine.stages.emptied import emptied, refusal
from kg_pipeline.engine.stages.withheld import private_versions, purge_advice, still_withheld
from kg_pipeline.schema.documents import Notice
from kg_pipeline.schema.errors import KgError
from kg_pipeline.sources.folders import Inventory, take_inventory
from kg_pipeline.sources.readers import EMPTY, READERS_VERSION
from kg_pipeline.store.derived import Receipt

if TYPE_CHECKING:
    import polars as pl


def inventory_of(project: Project) -> Inventory:
    return take_inventory(project.paths.root, project.settings.sources, project.settings.memories.paths)


def fingerprint_of(project: Project, inventory: Inventory, digests: dict[str, list[str]]) -> str:
    passed_over = inventory.skipped, inventory.failed, inventory.withheld
    terms = READERS_VERSION, project.settings.extraction.skip_tags
    return fingerprint(digests, passed_over, terms, project.log.head("listings"))


def _inputs(project: Project) -> str:
    inventory = inventory_of(project)
    return fingerprint_of(project, inventory, digests_of(project.paths, inventory))


class Changes(NamedTuple):
    """How the files differ from the log."""

    reread: Reread
    listings: dict[str, dict[str, Any]]
    """As they should now be."""
    before: dict[str, dict[str, Any]]
    counts: dict[str, int]
    emptied: list[Notice]
    private: dict[str, str]
    """The logged versions that hold what is now left out for privacy, with their places."""


def look_at_sources(project: Project, inventory: Inventory | None = None) -> Changes:
    before = {row["document"]: row for row in project.log.current("listings").iter_rows(named=True)}
    reread = read_changed(project, inventory or inventory_of(project), before)
    reading = reread.reading
    now: dict[str, dict[str, Any]] = {
        name: {"document": name, "version": document.version, "source": document.source, "stale": False}
        for name, document in reading.documents.items()
    }
    now |= {name: before[name] for name in reread.unread}
    kept = {name: row for name, row in before.items() if name not in now and reading.is_broken(row["source"])}
    withheld = still_withheld(project.last(SOURCE_DOCUMENTS.name).details.get("withheld", ()), [*now, *kept])
    withheld |= {place for place, _ in reading.withheld}
    private = private_versions(project.log, withheld, (row["version"] for row in now.values()))
    now |= {name: row | {"stale": True} for name, row in kept.items() if row["version"] not in private}
    added, removed = now.keys() - before.keys(), before.keys() - now.keys()
    changed = {name for name in now.keys() & before.keys() if now[name]["version"] != before[name]["version"]}
    arrived = Counter(reading.documents[name].text for name in added)
    lost = _not_moved(project, [before[name] for name in sorted(removed)], arrived)
    counts = {
        "documents": len(now),
        "added": len(added),
        "changed": len(changed),
        "removed": len(removed),
        "moved": len(removed) - lost.total(),
        "unchanged": len(reading.documents) + len(reread.unread) - len(added) - len(changed),
    }
    blank = {place for place, reason in reading.skipped if reason == EMPTY} - {place for place, _ in reading.withheld}
    empty = emptied(project, lost, (row["source"] for row in now.values()), blank)
    return Changes(reread, now, before, counts, empty, private)


def listing_table(listings: dict[str, dict[str, Any]]) -> "pl.DataFrame":
    """As the log would give them."""
    import polars as pl

    from kg_pipeline.schema.events import EVENTS

    return pl.DataFrame([*listings.values()], EVENTS["listings"])


def _build(project: Project) -> Receipt:
    inventory = inventory_of(project)
    reread, now, before, counts, empty, private = look_at_sources(project, inventory)
    if empty and not project.allows_empty:
        raise KgError(refusal(empty))
    reading = reread.reading
    logged = set(project.log.read("documents", columns=["version"])["version"])
    changed = (name for name in now.keys() | before.keys() if now.get(name) != before.get(name))
    project.log.commit(
        documents=[
            vars(one) | {"version": one.version}
            for _, one in sorted(reading.documents.items())
            if one.version not in logged
        ],
        listings=[now.get(name, {"document": name}) for name in sorted(changed)],
    )
    remember(project, reread.memory)
    notices = {
        "failed": reading.failed,
        "skipped": reading.skipped,
        "warnings": purge_advice(private) + reading.warnings,
    }
    details = {"withheld": sorted(set(private.values()))}
    inputs = fingerprint_of(project, inventory, reread.digests)
    return Receipt(inputs, counts=counts, notices={**notices}, details=details)


def _not_moved(project: Project, removed: list[dict[str, Any]], arrived: Counter[str]) -> Counter[str]:
    """How many of each file's removed documents did not come back under another id."""
    import polars as pl

    lost = Counter(row["source"] for row in removed)
    if removed and arrived:
        sources = {row["version"]: row["source"] for row in removed}
        texts = project.log.read("documents", pl.col("version").is_in(list(sources)), columns=["version", "text"])
        for version, text in dict(texts.iter_rows()).items():
            if arrived[text]:
                arrived[text] -= 1
                lost[sources[version]] -= 1
    return +lost


SOURCE_DOCUMENTS = Stage("source_documents", None, _inputs, _build)
