"""`extracted_events`: extract what the log has not seen, and activate each document whose chunks are all in."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from kg_pipeline.extraction.extractor import Extractor, identity
from kg_pipeline.extraction.names import Names
from kg_pipeline.extraction.patterns import Patterns
from kg_pipeline.extraction.plan import Plan, plan_extraction
from kg_pipeline.extraction.structure import Structure
from kg_pipeline.model.documents import Document
from kg_pipeline.model.ids import digest
from kg_pipeline.pipeline.project import Project
from kg_pipeline.pipeline.stage import Stage, fingerprint
from kg_pipeline.pipeline.workers import run_jobs
from kg_pipeline.sources import chunks
from kg_pipeline.storage.derived import Receipt

Row = dict[str, Any]


def extractors_of(project: Project) -> list[Extractor]:
    settings = project.settings.extraction
    extractors: list[Extractor] = [Structure(), Patterns()] if "patterns" in settings.methods else []
    if "ner" in settings.methods:
        extractors.append(Names(settings.ner_model, project.paths.root, project.progress))
    return extractors


def _recipe(project: Project) -> str:
    return digest(chunks.VERSION, [identity(extractor) for extractor in extractors_of(project)])


def _inputs(project: Project) -> str:
    return fingerprint(_recipe(project), project.log.head("listings"), project.log.head("activations"))


@dataclass
class _Tally:
    extracted: int = 0
    reused: int = 0
    failed: int = 0


def _build(project: Project) -> Receipt:
    log, recipe, extractors = project.log, _recipe(project), extractors_of(project)
    listed = {row["document"]: row for row in log.current("listings").iter_rows(named=True)}
    active = {row["document"]: row for row in log.current("activations").iter_rows(named=True)}
    wanted = {
        name: active[name] | {"stale": listing["stale"]}
        for name, listing in listed.items()
        if name in active and (active[name]["version"], active[name]["recipe"]) == (listing["version"], recipe)
    }
    tally = _Tally(reused=sum(len(row["chunks"]) for row in wanted.values()))
    waiting = [listing["version"] for name, listing in listed.items() if name not in wanted]
    plans = [plan_extraction(document, extractors) for document in _documents(project, waiting)]

    logged = set(log.scan("extractions").select("key").collect()["key"]) if plans else set()
    jobs = {job.key: job for plan in plans for job in plan.jobs() if job.key not in logged}
    outcome = run_jobs(list(jobs.values()), log, project.progress)

    failures: dict[str, list[str]] = {}
    unclaimed = set(jobs)
    for plan in plans:
        name = plan.document.id
        _count(plan, outcome.failed, unclaimed, tally)
        reasons = {outcome.failed[job.key] for job in plan.jobs() if job.key in outcome.failed}
        for reason in sorted(reasons):
            failures.setdefault(reason, []).append(name)
        last = active.get(name)
        if reasons and last and last["recipe"]:
            wanted[name] = last | {"stale": True}
        else:
            used = plan.activation(without=outcome.failed)
            wanted[name] = listed[name] | used | {"recipe": None if reasons else recipe}
            wanted[name]["stale"] |= bool(reasons)
            del wanted[name]["source"]
    changes = [
        wanted.get(name, {"document": name}) for name in sorted(wanted | active) if wanted.get(name) != active.get(name)
    ]
    log.commit(activations=changes)
    return Receipt(
        _inputs(project),
        counts={
            **vars(tally),
            "chunks": tally.extracted + tally.reused + tally.failed,
            "dropped": outcome.dropped,
            "failed_documents": len({name for names in failures.values() for name in names}),
        },
        notices={"failed": [(_some_of(names), reason) for reason, names in failures.items()]},
    )


def _documents(project: Project, versions: list[str]) -> Iterator[Document]:
    import polars as pl

    if versions:
        rows = project.log.scan("documents").filter(pl.col("version").is_in(versions)).unique("version")
        yield from (Document(**row) for row in rows.drop("version").sort("id").collect().iter_rows(named=True))


def _count(plan: Plan, failed: dict[str, str], unclaimed: set[str], tally: _Tally) -> None:
    """A chunk counts once, whichever extractors read it; of two equal chunks, the second is reused."""
    for chunk in plan.chunks:
        keys = {job.key for job in chunk.jobs}
        if not keys.isdisjoint(failed):
            tally.failed += 1
        elif keys.isdisjoint(unclaimed):
            tally.reused += 1
        else:
            tally.extracted += 1
        unclaimed -= keys


def _some_of(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


EXTRACTED_EVENTS = Stage("extracted_events", "source_documents", _inputs, _build)
