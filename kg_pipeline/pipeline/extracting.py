"""`extracted_events`: extract what the log has not seen, and activate each document whose chunks are all in."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from kg_pipeline.extraction.plan import Plan
from kg_pipeline.pipeline.backlog import Backlog, Row, extractors_of, recipe_of
from kg_pipeline.pipeline.project import Project
from kg_pipeline.pipeline.stage import Stage, fingerprint
from kg_pipeline.pipeline.workers import run_jobs
from kg_pipeline.storage.derived import Receipt

_MOST_PLACES = 200


def _inputs(project: Project) -> str:
    recipe = recipe_of(project, extractors_of(project))
    return fingerprint(recipe, project.log.head("listings"), project.log.head("activations"))


def _build(project: Project) -> Receipt:
    log = project.log
    listed = {row["document"]: row for row in log.current("listings").iter_rows(named=True)}
    backlog = Backlog(project, listed, {})
    if backlog.estimate.calls:
        project.progress.note(_announcement(backlog, listed))
    last = project.derived.receipt(EXTRACTED_EVENTS.name)
    tries: dict[str, int] = last.details.get("tries", {}) if last else {}
    # What has failed most goes last, so that it cannot use up every run's caps or patience.
    jobs = sorted(backlog.jobs.values(), key=lambda job: tries.get(job.key, 0))
    try:
        outcome = run_jobs(jobs, log, project.progress)
    finally:
        project.replies.settle()

    active, llm = backlog.active, backlog.llm
    wanted = {name: row | {"stale": listed[name]["stale"]} for name, row in backlog.settled.items()}
    for plan in backlog.plans:
        name = plan.document.id
        wanted[name] = _activation(plan, listed[name], active.get(name), backlog.recipe, outcome.failed)
    changed = (name for name in sorted(wanted | active) if wanted.get(name) != active.get(name))
    log.commit(activations=[wanted.get(name, {"document": name}) for name in changed])

    failing = [plan for plan in backlog.plans if any(job.key in outcome.failed for job in plan.jobs())]
    chunks = asdict(backlog.count_chunks(outcome.failed))
    counts = {**chunks, "chunks": sum(chunks.values()), "failed_documents": len(failing)}
    counts["dropped"] = sum(outcome.dropped.values())
    details: dict[str, Any] = {}
    if llm:
        undone = (job for job in jobs if job.extractor is llm and job.key in outcome.failed)
        tries = {job.key: tries.get(job.key, 0) + llm.has_tried(job.view) for job in undone}
        details = {"llm": asdict(llm.spent()), "tries": {key: n for key, n in tries.items() if n}}
    dropped = dict.fromkeys(
        outcome.dropped, "the LLM gave items that are malformed or not in the text; they were dropped."
    )
    notices = {"failed": list(_places(failing, outcome.failed)), "warnings": list(_places(backlog.plans, dropped))}
    return Receipt(_inputs(project), {}, counts, {**notices}, details)


def _activation(plan: Plan, listing: Row, last: Row | None, recipe: str, failed: dict[str, str]) -> Row:
    """The new results once they are all in. Until then the last whole ones, or else the fuller of two partial sets."""
    is_whole = not any(job.key in failed for job in plan.jobs())
    new = {"document": plan.document.id, "version": listing["version"], "recipe": recipe if is_whole else None}
    new |= {"stale": listing["stale"] or not is_whole, **plan.activation(failed)}
    if not is_whole and last and (last["recipe"] or (last["version"] == new["version"] and _size(last) > _size(new))):
        return last | {"stale": True}
    return new


def _size(activation: Row) -> int:
    return sum(len(part["keys"]) for part in (activation, *activation["chunks"]))


def _announcement(backlog: Backlog, listed: dict[str, Row]) -> str:
    message = f"Asking {backlog.llm.model if backlog.llm else ''}: about {backlog.estimate}."
    done_before = (backlog.active.get(plan.document.id, {}) for plan in backlog.plans)
    versions = ((row["version"], listed[row["document"]]["version"]) for row in done_before if row.get("recipe"))
    again = sum(before == now for before, now in versions)
    why = f" The model, the prompt or the methods changed for {again:,} unchanged documents;"
    return f"{message}{why} their results stay in use meanwhile." if again else message


def _places(plans: list[Plan], reasons: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Each chunk with a job among the reasons, by its document and first line."""
    places = defaultdict(list)
    for plan in plans:
        document, line, counted = plan.document, 1, 0
        for start, jobs in ((document.body_start, plan.whole), *((chunk.start, jobs) for chunk, jobs in plan.chunks)):
            line, counted = line + document.text.count("\n", counted, start), start
            for reason in {reasons[job.key] for job in jobs if job.key in reasons}:
                places[reason].append(f"{document.id}:{line}")
    for reason, where in sorted(places.items()):
        yield from ((place, reason) for place in where[:_MOST_PLACES])
        if len(where) > _MOST_PLACES:
            yield f"{len(where) - _MOST_PLACES:,} more chunks", reason


EXTRACTED_EVENTS = Stage("extracted_events", "source_documents", _inputs, _build)
