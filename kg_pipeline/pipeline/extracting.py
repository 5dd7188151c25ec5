"""`extracted_events`: extract what the log has not seen, and activate each document whose chunks are all in."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict

from kg_pipeline.extraction.plan import Plan
from kg_pipeline.pipeline.backlog import Backlog, Row, recipe_of
from kg_pipeline.pipeline.project import Project
from kg_pipeline.pipeline.stage import Stage, fingerprint
from kg_pipeline.pipeline.workers import run_jobs
from kg_pipeline.storage.derived import Receipt

_MOST_PLACES = 200


def _inputs(project: Project) -> str:
    return fingerprint(recipe_of(project), project.log.head("listings"), project.log.head("activations"))


def _build(project: Project) -> Receipt:
    log = project.log
    listed = {row["document"]: row for row in log.current("listings").iter_rows(named=True)}
    backlog = Backlog(project, listed, {})
    if backlog.estimate.calls:
        project.progress.note(_announcement(backlog, listed))
    try:
        outcome = run_jobs(list(backlog.jobs.values()), log, project.progress)
    finally:
        project.replies.settle()

    active = backlog.active
    wanted = {name: row | {"stale": listed[name]["stale"]} for name, row in backlog.settled.items()}
    failing = [plan for plan in backlog.plans if any(job.key in outcome.failed for job in plan.jobs())]
    incomplete = {plan.document.id for plan in failing}
    for plan in backlog.plans:
        name = plan.document.id
        if name in incomplete and name in active and active[name]["recipe"]:
            wanted[name] = active[name] | {"stale": True}
        else:
            state = {
                "recipe": None if name in incomplete else backlog.recipe,
                "stale": listed[name]["stale"] or name in incomplete,
            }
            wanted[name] = (
                {"document": name, "version": listed[name]["version"]} | state | plan.activation(outcome.failed)
            )
    changed = (name for name in sorted(wanted | active) if wanted.get(name) != active.get(name))
    log.commit(activations=[wanted.get(name, {"document": name}) for name in changed])

    chunks = asdict(backlog.count_chunks(outcome.failed))
    counts = {**chunks, "chunks": sum(chunks.values()), "dropped": outcome.dropped, "failed_documents": len(failing)}
    details = {"llm": asdict(backlog.llm.spent())} if backlog.llm else {}
    return Receipt(_inputs(project), {}, counts, {"failed": list(_failures(failing, outcome.failed))}, details)


def _announcement(backlog: Backlog, listed: dict[str, Row]) -> str:
    message = f"Asking {backlog.llm.model if backlog.llm else ''}: about {backlog.estimate}."
    done_before = (backlog.active.get(plan.document.id, {}) for plan in backlog.plans)
    again = sum(bool(row.get("recipe")) and row["version"] == listed[row["document"]]["version"] for row in done_before)
    why = f" The model, the prompt or the methods changed for {again:,} unchanged documents;"
    return f"{message}{why} their results stay in use meanwhile." if again else message


def _failures(plans: list[Plan], failed: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Each failed chunk, by its document and first line, with the reason."""
    places = defaultdict(list)
    for plan in plans:
        document, line, counted = plan.document, 1, 0
        for start, jobs in ((document.body_start, plan.whole), *((chunk.start, jobs) for chunk, jobs in plan.chunks)):
            line, counted = line + document.text.count("\n", counted, start), start
            for reason in {failed[job.key] for job in jobs if job.key in failed}:
                places[reason].append(f"{document.id}:{line}")
    for reason, where in sorted(places.items()):
        yield from ((place, reason) for place in where[:_MOST_PLACES])
        if len(where) > _MOST_PLACES:
            yield f"{len(where) - _MOST_PLACES:,} more chunks", reason


EXTRACTED_EVENTS = Stage("extracted_events", "source_documents", _inputs, _build)
