"""`extracted_events`: extract what the log has not seen, and activate each document whose chunks are all in."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from kg_pipeline.engine.backlog import PUT_OFF, Backlog, Outcome, extractors_of, recipe_of, run_jobs
from kg_pipeline.engine.batches import gather
from kg_pipeline.engine.changed_files import Row
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stage import Setting, Stage, fingerprint, with_late_input
from kg_pipeline.engine.unattended import Unattended
from kg_pipeline.engine.windows import is_selective
from kg_pipeline.extract.extractor import identity
from kg_pipeline.extract.plan import Plan
from kg_pipeline.schema.ids import digest
from kg_pipeline.schema.memories import INSTRUCTIONS
from kg_pipeline.store.derived import Receipt
from kg_pipeline.store.locks import run_lock
from kg_pipeline.store.redos import ask_for_redo

_MOST_PLACES = 200
_UNDONE = "not done by the workers, and left to the next run. Run again."


def _settings(project: Project) -> object:
    is_asked = "llm" in project.settings.extraction.methods
    return [identity(one) for one in extractors_of(project)], is_asked and (
        project.settings.llm.agentic,
        is_selective(project),
    )


def _inputs(project: Project) -> str:
    last = project.derived.receipt(EXTRACTED_EVENTS.name)
    return _fingerprint(project, bool(last and last.counts.get("waiting")))


def _fingerprint(project: Project, has_waiting: bool) -> str:
    """Work that waits makes the stage stale for any run but one under the same restraint."""
    recipe = recipe_of(project, extractors_of(project))
    settled = fingerprint(recipe, project.log.head("listings"), project.log.head("activations"))
    restraint = digest(project.restraint()) if has_waiting and isinstance(project, Unattended) else None
    return with_late_input(settled, restraint)


def _build(project: Project) -> Receipt:
    log = project.log
    last = project.derived.receipt(EXTRACTED_EVENTS.name) or Receipt("")
    gathered = gather(project)
    # What waited last time may have been done since, with the very calls that used up the day's allowance.
    noted: dict[str, Any] = last.details | ({"waiting": {}} if gathered.spent.calls else {})
    backlog = Backlog(project, log.current("listings"), {}, noted, gathered.held)
    tries: dict[str, int] = last.details.get("tries", {})
    if project.round:
        # The caps were the workers' to spend, even if their round has been gathered before.
        outcome = gathered.outcome or Outcome()
        outcome.failed = {key: outcome.failed.get(key, _UNDONE) for key in backlog.jobs}
    else:
        outcome = _work(project, backlog)

    listed, active, llm = backlog.listed, backlog.active, backlog.llm
    wanted = {name: row | {"stale": listed[name]["stale"]} for name, row in backlog.settled.items()}
    for plan in backlog.plans:
        name = plan.document.id
        wanted[name] = _activation(plan, listed[name], active.get(name), backlog, outcome.failed)
    changed = (name for name in sorted(wanted | active) if wanted.get(name) != active.get(name))
    log.commit(activations=[wanted.get(name, {"document": name}) for name in changed])

    failing = [plan for plan in backlog.plans if any(job.key in outcome.failed for job in plan.jobs())]
    chunks = asdict(backlog.count_chunks(outcome.failed, gathered.keys))
    counts = {**chunks, "chunks": sum(chunks.values()), "failed_documents": len(failing)}
    counts["dropped"] = sum(outcome.dropped.values())
    details: dict[str, Any] = {}
    if llm:
        tried = Counter({key: tries[key] for key in tries.keys() & outcome.failed.keys()}) + Counter(outcome.tried)
        details = {"llm": asdict(gathered.spent if project.round else llm.spent()), "tries": dict(tried)}
    if backlog.waiting:
        counts["waiting"], details["waiting"] = sum(backlog.waiting.values()), backlog.waiting
    dropped = dict.fromkeys(
        outcome.dropped, "the LLM gave items that are malformed or not in the text; they were dropped."
    )
    notices = {"failed": list(_places(failing, outcome.failed)), "warnings": list(_places(backlog.plans, dropped))}
    return Receipt(_fingerprint(project, bool(backlog.waiting)), {}, counts, {**notices}, details)


def redo(project: Project, name: str) -> None:
    """Have what a method or a model has found extracted again, by the runs from now on."""
    with run_lock(project.paths, project.progress):
        # What is not in the log yet would count as new.
        gather(project)
        project.replies.settle()
        ask_for_redo(project.log, name)


def _work(project: Project, backlog: Backlog) -> Outcome:
    if backlog.estimate.calls and not isinstance(project, Unattended):
        project.progress.note(_announcement(backlog))
    payer = project if isinstance(project, Unattended) and backlog.estimate.calls else None
    if payer:
        # Charged beforehand and put right afterwards, so that a killed pass counts too.
        payer.charge(before := payer.spent_today(), backlog.estimate)
    try:
        return run_jobs(list(backlog.jobs.values()), project.log, project.progress)
    finally:
        project.replies.settle()
        if payer and backlog.llm:
            payer.charge(before, backlog.llm.spent())


def _activation(plan: Plan, listing: Row, last: Row | None, backlog: Backlog, failed: dict[str, str]) -> Row:
    """The new results, unless some failed: then the last good ones, or else the fuller of two partial sets."""
    keys = {job.key for job in plan.jobs()}
    lost, held = keys & failed.keys(), keys & backlog.held
    recipe = None if lost else PUT_OFF + backlog.recipe if held else backlog.recipe
    new = {"document": plan.document.id, "version": listing["version"], "recipe": recipe}
    new |= {"stale": listing["stale"] or bool(lost), **plan.activation(lost | held)}
    # An agent file's keyless atoms are whole, and a rule that was taken out must not outlive an outage.
    if not last or not (lost or held) or plan.document.format == INSTRUCTIONS:
        return new
    is_same = last["version"] == new["version"]
    is_fuller = is_same and _size(last) > _size(new)
    if not lost:
        # Another model's results stay in use while the new one's wait.
        return last | {"stale": listing["stale"]} if is_fuller else new
    is_good = last["recipe"] and not (is_same and last["recipe"].startswith(PUT_OFF))
    return last | {"stale": True} if is_good or is_fuller else new


def _size(activation: Row) -> int:
    return sum(len(part["keys"]) for part in (activation, *activation["chunks"]))


def _announcement(backlog: Backlog) -> str:
    message = f"Asking {backlog.llm.model if backlog.llm else ''}: about {backlog.estimate}."
    done_before = (backlog.active.get(plan.document.id, {}) for plan in backlog.plans)
    whole = (row for row in done_before if row.get("recipe") and row["recipe"] != PUT_OFF + backlog.recipe)
    versions = ((row["version"], backlog.listed[row["document"]]["version"]) for row in whole)
    again = sum(before == now for before, now in versions)
    why = f" The model, the prompt or the methods changed, or a redo was asked, for {again:,} unchanged documents;"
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


EXTRACTED_EVENTS = Stage(
    name="extracted_events",
    description="What the extractors found in each chunk, paid for once and kept in the log.",
    after="source_documents",
    settings=(Setting("extraction_settings", "The methods, their models and the LLM's prompt.", _settings),),
    inputs=_inputs,
    build=_build,
    events=("extractions", "replies", "activations"),
)
