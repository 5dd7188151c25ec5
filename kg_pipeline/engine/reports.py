"""Reports, read off the stages' receipts."""

from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from kg_pipeline.deferred import pl
from kg_pipeline.engine import memories
from kg_pipeline.engine.backlog import Backlog
from kg_pipeline.engine.plan import DERIVING, STAGES, WRITING, stale_stages
from kg_pipeline.engine.polls import Polls
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stages.source_documents import look_at_sources
from kg_pipeline.engine.stages.vector_projection import VECTOR_PROJECTION
from kg_pipeline.engine.unattended import holds_vectors, last_pass
from kg_pipeline.engine.withheld import purge_advice
from kg_pipeline.models.endpoints import endpoints_in_use
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.reports import (
    ChunkCounts,
    DocumentCounts,
    Estimate,
    Problem,
    Progress,
    RunReport,
    Spending,
    Status,
)
from kg_pipeline.store.derived import Derived, Receipt
from kg_pipeline.store.log import Log
from kg_pipeline.store.paths import Paths

_MOST_PROBLEMS = 50


def _receipts(paths: Paths) -> dict[str, Receipt]:
    """A reader gets their graph's, and of the others only the notices that they may see."""
    found = {stage.name: Derived(paths).receipt(stage.name) or Receipt("") for stage in STAGES}
    if paths.screen:
        shows = (hidden := paths.screen()).notices()
        for stage in (*WRITING, VECTOR_PROJECTION):
            whole = Derived(paths.whole).receipt(stage.name) or Receipt("")
            notices = {heading: [one for one in some if shows(*one)] for heading, some in whole.notices.items()}
            found[stage.name] = replace(Receipt("") if hidden else whole, notices={**notices})
    return found


def _is_partial(paths: Paths) -> bool:
    return bool(paths.screen and paths.screen())


def _hides_nothing(paths: Paths) -> bool:
    if not paths.screen:
        return True
    failures, shown = (_problems(list(_receipts(one).values()))[0] for one in (paths.whole, paths))
    return shown == failures and not _is_partial(paths)


def error_for(paths: Paths, error: str) -> str | None:
    """What a reader is told of a pass that failed."""
    if _hides_nothing(paths):
        return error
    failures, shown = (_problems(list(_receipts(one).values()))[0] for one in (paths.whole, paths))
    if not any(error.startswith(f"{one.place}: ") for one in failures):
        return "The last update failed. `kg status` tells the workspace's owner why."
    return next((f"{one.place}: {one.reason}" for one in shown), None)


def _problems(receipts: list[Receipt]) -> tuple[list[Problem], list[Problem], list[Problem]]:
    def under(heading: str) -> list[Problem]:
        return [Problem(*notice) for receipt in receipts for notice in receipt.notices.get(heading, ())]

    return under("failed"), under("skipped"), under("warnings")


def report_run(project: Project, materialized: list[str], from_log: bool = False) -> RunReport:
    """With `from_log`, no file was looked at, so what the last run said of files does not apply."""
    receipts = _receipts(project.paths)
    totals = receipts["graph_projection"].counts
    if holds_vectors(project):
        del receipts["vector_projection"]
    if from_log:
        del receipts["source_documents"], receipts["extracted_events"]
    read = receipts["source_documents"] if "source_documents" in materialized else Receipt("")
    extracted = receipts["extracted_events"].counts if "extracted_events" in materialized else {}
    documents = DocumentCounts(
        **{name: read.counts.get(name, 0) for name in ("added", "changed", "removed", "moved")},
        unchanged=read.counts.get("unchanged", totals["documents"]),
        failed=len(read.notices.get("failed", ())) + extracted.get("failed_documents", 0),
    )
    chunks = ChunkCounts(
        extracted.get("extracted", 0), extracted.get("reused", totals["passages"]), extracted.get("failed", 0)
    )
    spent = Spending(**receipts["extracted_events"].details.get("llm", {})) if extracted else Spending()
    return RunReport(
        documents,
        chunks,
        spent.calls,
        spent,
        extracted.get("dropped", 0),
        materialized,
        totals,
        *_problems(list(receipts.values())),
        waiting=receipts.get("extracted_events", Receipt("")).counts.get("waiting", 0),
        index_waits=holds_vectors(project) and VECTOR_PROJECTION.is_stale(project),
        memories=receipts["graph_projection"].details.get("memories", {}).get("tally", {}),
        closed=receipts.get("source_documents", Receipt("")).details.get("closed", {}),
    )


def estimate_run(project: Project) -> Estimate:
    reread, _, _, listings, counts, emptied, private, _ = look_at_sources(project)
    reading = reread.reading
    backlog = Backlog(project, listings, reading.documents)
    llm, settings = backlog.estimate, project.settings.llm
    warnings = [Problem(*notice) for notice in (*purge_advice(private), *reading.warnings)]
    warnings += [Problem(place, f"{reason}, so a run stops unless it has --allow-empty.") for place, reason in emptied]
    for cap, needed in (("max_calls", llm.calls), ("max_tokens", llm.input_tokens + llm.output_tokens)):
        if (limit := getattr(settings, cap)) is not None and needed > limit:
            warnings.append(Problem(f"llm.{cap}", f"a run stops at {limit:,}, so this takes more than one."))
    untrusted = (one for one in endpoints_in_use(project.settings) if not one.is_accepted)
    warnings += [Problem(one.address, "a run needs `kg trust` before it sends anything there.") for one in untrusted]
    if llm.calls and settings.agentic:
        warnings.append(
            Problem("llm.agentic", f"each chunk of these paths may take {settings.agentic_turns} more calls.")
        )
    documents = DocumentCounts(
        failed=len(reading.failed), **{name: n for name, n in counts.items() if name != "documents"}
    )
    failures, skipped = ([Problem(*notice) for notice in notices] for notices in (reading.failed, reading.skipped))
    atoms = memories.preview(reading.documents.values())
    return Estimate(documents, backlog.count_chunks({}), llm.calls, llm, failures, skipped, warnings, memories=atoms)


def why_outdated(paths: Paths) -> str | None:
    """A notice if the published verdicts are not those of today's rules and settings."""
    try:
        project = Project(paths.root, Progress(), paths)
    except KgError as error:
        has_graph = Derived(paths).receipt("graph_projection")
        return f"These are the results of the last good run. {error}" if has_graph else str(error)
    if project.derived.receipt("graph_projection") and stale_stages(project, DERIVING[:-1]):
        if all(stage.is_settled(project) for stage in DERIVING[:2]):
            return "The graph does not have the latest judgements or emitted decisions yet. `kg run` adds them."
        return "The rules or the settings have changed since these results. `kg run` applies them."
    return None


def report_history(paths: Paths) -> dict[str, Any]:
    """It holds though the settings or the rules have a mistake, which `outdated` then names."""
    receipts = _receipts(paths)
    read, extracted = receipts["source_documents"], receipts["extracted_events"]
    totals = Log(paths).read("replies", columns=["input_tokens", "output_tokens"]).select(pl.len(), pl.all().sum())
    spent = Spending(*totals.row(0))
    with suppress(KgError):
        llm = Project(paths.root, Progress()).settings.llm
        spent = replace(spent, cost=llm.cost(spent.input_tokens, spent.output_tokens))
    problems = dict(zip(("failures", "skipped", "warnings"), _problems(list(receipts.values())), strict=True))
    last_run = {
        "at": max(read.at or "", extracted.at or ""),
        "documents": {name: read.counts.get(name, 0) for name in ("added", "changed", "removed", "unchanged")},
        "chunks": {name: extracted.counts.get(name, 0) for name in ("extracted", "reused", "failed")},
        "waiting": extracted.counts.get("waiting", 0),
        "llm": extracted.details.get("llm") or asdict(Spending()),
    }
    return {
        "published_at": receipts["graph_projection"].at,
        "outdated": why_outdated(paths),
        "last_run": last_run if read.at else None,
        "spent": None if _is_partial(paths) else asdict(spent),
        **{name: [asdict(one) for one in listed[:_MOST_PROBLEMS]] for name, listed in problems.items()},
        "problems": {name: len(listed) for name, listed in problems.items()},
    }


def report_damaged(paths: Paths, damage: list[Problem]) -> Status:
    """What is stale cannot be told from a damaged log."""
    manifest = Derived(paths).receipt("graph_projection") or Receipt("")
    is_unattended = False
    with suppress(KgError):
        is_unattended = Project(paths.root, Progress()).settings.llm.unattended
    return Status(
        bool(manifest.tables), [], manifest.counts, damage, [], [], is_unattended, 0, last_pass(paths), is_damaged=True
    )


def report_status(project: Project) -> Status:
    receipts = _receipts(project.paths)
    failures, skipped, warnings = _problems(list(receipts.values()))
    try:
        stale = stale_stages(project, DERIVING[:-1] if _is_partial(project.paths) else STAGES)
    except KgError as error:
        stale = [STAGES[0].name, *stale_stages(project, STAGES[1:])]
        failures.append(Problem("sources", str(error)))
    manifest = receipts["graph_projection"]
    watching = (
        project.settings.llm.unattended,
        receipts["extracted_events"].counts.get("waiting", 0),
        last_pass(project.paths) if _hides_nothing(project.paths) else None,
    )
    sources = [] if project.paths.screen else Polls(project.paths.root, project.settings).freshness()
    return Status(
        bool(manifest.tables), stale, manifest.counts, failures, skipped, warnings, *watching, sources=sources
    )
