"""Reports, read off the stages' receipts."""

from pathlib import Path

from kg_pipeline.model.errors import KgError
from kg_pipeline.model.progress import Progress
from kg_pipeline.model.reports import ChunkCounts, DocumentCounts, Problem, RunReport, Status
from kg_pipeline.pipeline.project import Project
from kg_pipeline.pipeline.stages import DERIVING, STAGES, stale_stages
from kg_pipeline.storage.derived import Receipt


def _receipts(project: Project) -> dict[str, Receipt]:
    return {stage.name: project.derived.receipt(stage.name) or Receipt("") for stage in STAGES}


def _problems(receipts: list[Receipt]) -> tuple[list[Problem], list[Problem], list[Problem]]:
    def under(heading: str) -> list[Problem]:
        return [Problem(*notice) for receipt in receipts for notice in receipt.notices.get(heading, ())]

    return under("failed"), under("skipped"), under("warnings")


def report_run(project: Project, materialized: list[str], from_log: bool = False) -> RunReport:
    """With `from_log`, no file was looked at, so what the last run said of files does not apply."""
    receipts = _receipts(project)
    totals = receipts["graph_projection"].counts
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
    return RunReport(documents, chunks, 0, materialized, totals, *_problems(list(receipts.values())))


def why_outdated(root: Path) -> str | None:
    """A notice if the published verdicts are not those of today's rules and settings."""
    try:
        project = Project(root, Progress())
    except KgError as error:
        return f"These are the results of the last good run. {error}"
    if project.derived.receipt("graph_projection") and stale_stages(project, DERIVING[:-1]):
        return "The rules or the settings have changed since these results. `kg run` applies them."
    return None


def report_status(project: Project) -> Status:
    receipts = _receipts(project)
    failures, skipped, warnings = _problems(list(receipts.values()))
    try:
        stale = stale_stages(project)
    except KgError as error:
        stale = [STAGES[0].name, *stale_stages(project, STAGES[1:])]
        failures.append(Problem("sources", str(error)))
    manifest = receipts["graph_projection"]
    return Status(bool(manifest.tables), stale, manifest.counts, failures, skipped, warnings)
