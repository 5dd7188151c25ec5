"""`source_documents`: bring the log's list of documents in line with the files."""

from collections import Counter
from typing import TYPE_CHECKING, Any, NamedTuple

from kg_pipeline.pipeline.hashing import digests_of
from kg_pipeline.pipeline.project import Project
from kg_pipeline.pipeline.rereading import Reread, read_changed, remember
from kg_pipeline.pipeline.stage import Stage, fingerprint
from kg_pipeline.sources.folders import Inventory, take_inventory
from kg_pipeline.storage.derived import Receipt

if TYPE_CHECKING:
    import polars as pl


def inventory_of(project: Project) -> Inventory:
    return take_inventory(project.paths.root, project.settings.sources, project.settings.memories.paths)


def fingerprint_of(project: Project, inventory: Inventory, digests: dict[str, list[str]]) -> str:
    passed_over = inventory.skipped, inventory.failed, inventory.withheld
    return fingerprint(digests, passed_over, project.settings.extraction.skip_tags, project.log.head("listings"))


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
    now |= {name: row | {"stale": True} for name, row in kept.items()}
    added, removed = now.keys() - before.keys(), before.keys() - now.keys()
    changed = {name for name in now.keys() & before.keys() if now[name]["version"] != before[name]["version"]}
    arrived = Counter(reading.documents[name].text for name in added)
    counts = {
        "documents": len(now),
        "added": len(added),
        "changed": len(changed),
        "removed": len(removed),
        "moved": (arrived & _texts(project, [before[name]["version"] for name in removed])).total(),
        "unchanged": len(reading.documents) + len(reread.unread) - len(added) - len(changed),
    }
    return Changes(reread, now, before, counts)


def listing_table(listings: dict[str, dict[str, Any]]) -> "pl.DataFrame":
    """As the log would give them."""
    import polars as pl

    from kg_pipeline.model.events import EVENTS

    return pl.DataFrame([*listings.values()], EVENTS["listings"])


def _build(project: Project) -> Receipt:
    inventory = inventory_of(project)
    reread, now, before, counts = look_at_sources(project, inventory)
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
    notices = {"failed": reading.failed, "skipped": reading.skipped, "warnings": reading.warnings}
    return Receipt(fingerprint_of(project, inventory, reread.digests), counts=counts, notices={**notices})


def _texts(project: Project, versions: list[str]) -> Counter[str]:
    import polars as pl

    if not versions:
        return Counter()
    return Counter(project.log.read("documents", pl.col("version").is_in(versions), columns=["text"])["text"])


SOURCE_DOCUMENTS = Stage("source_documents", None, _inputs, _build)
