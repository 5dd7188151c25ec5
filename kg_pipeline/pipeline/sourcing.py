"""`source_documents`: bring the log's list of documents in line with the files."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Any, NamedTuple

from kg_pipeline.model.ids import digest_bytes
from kg_pipeline.pipeline.project import Project
from kg_pipeline.pipeline.stage import Stage, fingerprint
from kg_pipeline.sources.folders import Inventory, take_inventory
from kg_pipeline.storage.derived import Receipt

if TYPE_CHECKING:
    from kg_pipeline.sources.reading import Reading


def _inventory(project: Project) -> Inventory:
    return take_inventory(project.paths.root, project.settings.sources)


def _fingerprint(project: Project, inventory: Inventory, digests: dict[str, str]) -> str:
    passed_over = inventory.skipped, inventory.failed
    return fingerprint(digests, passed_over, project.settings.extraction.skip_tags, project.log.head("listings"))


def _inputs(project: Project) -> str:
    inventory = _inventory(project)
    digests = {}
    # By content, since an edit can leave both size and time as they were.
    for name, path in inventory.files.items():
        try:
            digests[name] = digest_bytes(path.read_bytes())
        except OSError:
            digests[name] = "unreadable"
    return _fingerprint(project, inventory, digests)


class Changes(NamedTuple):
    """How the files differ from the log."""

    reading: Reading
    listings: dict[str, dict[str, Any]]
    """As they should now be."""
    before: dict[str, dict[str, Any]]
    counts: dict[str, int]


def look_at_sources(project: Project, inventory: Inventory | None = None) -> Changes:
    from kg_pipeline.sources.reading import read_documents

    before = {row["document"]: row for row in project.log.current("listings").iter_rows(named=True)}
    homes = {name: row["source"] for name, row in before.items()}
    skip_tags = project.settings.extraction.skip_tags
    reading = read_documents(inventory or _inventory(project), skip_tags, homes, project.progress)
    now: dict[str, dict[str, Any]] = {
        name: {"document": name, "version": document.version, "source": document.source, "stale": False}
        for name, document in reading.documents.items()
    }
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
        "unchanged": len(reading.documents) - len(added) - len(changed),
    }
    return Changes(reading, now, before, counts)


def _build(project: Project) -> Receipt:
    inventory = _inventory(project)
    reading, now, before, counts = look_at_sources(project, inventory)
    logged = set(project.log.scan("documents").select("version").collect()["version"])
    versions = ((document, now[name]["version"]) for name, document in sorted(reading.documents.items()))
    project.log.commit(
        documents=[vars(document) | {"version": version} for document, version in versions if version not in logged],
        listings=[
            now.get(name, {"document": name}) for name in sorted(now | before) if now.get(name) != before.get(name)
        ],
    )
    notices = {"failed": reading.failed, "skipped": reading.skipped, "warnings": reading.warnings}
    return Receipt(_fingerprint(project, inventory, reading.digests), counts=counts, notices={**notices})


def _texts(project: Project, versions: list[str]) -> Counter[str]:
    import polars as pl

    if not versions:
        return Counter()
    return Counter(project.log.scan("documents").filter(pl.col("version").is_in(versions)).collect()["text"])


SOURCE_DOCUMENTS = Stage("source_documents", None, _inputs, _build)
