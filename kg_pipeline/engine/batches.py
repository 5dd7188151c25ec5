"""Extraction on many workers: one step plans a round of batches, workers fill them, and the stage commits them.

A batch is a small log of its own, so what a worker was paid for survives it as it would survive a run.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from uuid import uuid4

from filelock import FileLock, Timeout

from kg_pipeline.engine.backlog import Backlog, Outcome, extractors_of, logged_documents, run_jobs
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.unattended import Spent, Unattended
from kg_pipeline.extract.llm.calls import Tally
from kg_pipeline.extract.llm.extractor import LanguageModel
from kg_pipeline.extract.plan import plan_extraction
from kg_pipeline.schema.reports import Spending
from kg_pipeline.store.files import RANDOM_NAME, SCRATCH, replacing
from kg_pipeline.store.locks import run_lock
from kg_pipeline.store.log import Log
from kg_pipeline.store.paths import Paths, refuse_links
from kg_pipeline.store.replies import Replies

MOST_BATCHES = 256
_PLAN, _OUTCOME, _LEDGER, _LOCK = "plan.json", "outcome.json", "ledger.json", "work.lock"


@dataclass
class Gathered:
    """What workers have done since the last time."""

    keys: set[str] = field(default_factory=set)
    outcome: Outcome | None = None
    """Only for the run that planned the round. Any other tries the failed jobs again."""
    held: set[str] | None = None
    spent: Spending = field(default_factory=Spending)


def plan_round(project: Project, characters: int) -> list[str]:
    """The names of batches of about so much text. Sets `project.round`, with which the stage must be refreshed."""
    with run_lock(project.paths, project.progress):
        gather(project)
        last = project.derived.receipt("extracted_events")
        backlog = Backlog(project, project.log.current("listings"), {}, last.details if last else None)
        if not backlog.jobs:
            return []
        folder = project.paths.batches / uuid4().hex
        batches = list(_shared_out(backlog, characters))
        for number, batch in enumerate(batches):
            (folder / str(number)).mkdir(parents=True)
            _write(folder / str(number) / _PLAN, batch)
        llm = (project.allowance() if isinstance(project, Unattended) else project.settings).llm
        caps = {"max_calls": llm.max_calls, "max_tokens": llm.max_tokens}
        terms: dict[str, Any] = {"caps": caps, "held": sorted(backlog.held), "before": None}
        if isinstance(project, Unattended) and backlog.estimate.calls:
            terms["before"] = before = project.spent_today()
            project.charge(before, backlog.estimate)
        _write(folder / _PLAN, terms)
        project.round = folder.name
        return [f"{folder.name}/{number}" for number in range(len(batches))]


def _shared_out(backlog: Backlog, characters: int) -> Iterator[dict[str, list[str]]]:
    """Each batch has the keys of its jobs, by their document's version. Equal chunks are one batch's job."""
    unclaimed, claims = dict(backlog.jobs), []
    for plan in backlog.plans:
        for job in plan.jobs():
            if unclaimed.pop(job.key, None):
                claims.append((plan.document.version, job.key, len(job.view[0] if job.view else plan.document.text)))
    characters = max(characters, -(-sum(size for *_, size in claims) // MOST_BATCHES))
    batch: dict[str, list[str]] = {}
    held = 0
    for version, key, size in claims:
        batch.setdefault(version, []).append(key)
        if (held := held + size) >= characters:
            yield batch
            batch, held = {}, 0
    yield from [batch] if batch else []


def work_on(project: Project, name: str) -> int:
    """Do what is left of a batch, and say how many jobs that was. Doing so twice, or at once, pays nothing twice."""
    folder = project.paths.batches / name
    with _claimed(project, folder) as is_open:
        if not is_open:
            return 0
        worker, results = copy(project), Log(Paths(folder))
        results.commit()
        worker.replies = Replies(results, beside=project.replies)
        extractors, plan = extractors_of(worker), _read(folder / _PLAN)
        left = {key for keys in plan.values() for key in keys} - set(
            results.read("extractions", columns=["key"])["key"]
        )
        plans = (plan_extraction(document, extractors) for document in logged_documents(project, list(plan)))
        jobs = list({job.key: job for one in plans for job in one.jobs() if job.key in left}.values())
        if llm := next((one for one in extractors if isinstance(one, LanguageModel)), None):
            llm.share_caps(_read(folder.parent / _PLAN)["caps"], folder.parent / _LEDGER)
            llm.estimate([job.view for job in jobs if job.extractor is llm])
        try:
            outcome = run_jobs(jobs, results, project.progress)
        finally:
            worker.replies.settle()
        _write(folder / _OUTCOME, vars(outcome))
        return len(jobs)


@contextmanager
def _claimed(project: Project, folder: Path) -> Iterator[bool]:
    """A batch is claimed under the run lock, so no run extracts the same meanwhile. False if one has done so."""
    lock = FileLock(folder / _LOCK)
    while True:
        with run_lock(project.paths, project.progress), suppress(Timeout):
            if (folder.parent / _PLAN).exists():
                lock.acquire(blocking=False)
            break
        with suppress(FileNotFoundError), lock:
            project.progress.note("Another worker had this batch too.")
    try:
        yield lock.is_locked
    finally:
        lock.release()


def rounds(paths: Paths) -> list[Path]:
    return sorted(one for one in paths.batches.glob("*/") if RANDOM_NAME.fullmatch(one.name))


def drop_rounds(paths: Paths) -> None:
    done = paths.batches / f"{SCRATCH}gathered"
    for folder in rounds(paths):
        shutil.rmtree(done, ignore_errors=True)
        shutil.rmtree(folder.rename(done))


def gather(project: Project) -> Gathered:
    """Wait for the workers, and move all their results into the log. Needs the run lock."""
    refuse_links(project.paths.batches.rglob("*"))
    found = Gathered()
    # Under this name, no crash can leave half a round behind.
    done = project.paths.batches / f"{SCRATCH}gathered"
    shutil.rmtree(done, ignore_errors=True)
    for folder in rounds(project.paths):
        events: dict[str, list[dict[str, Any]]] = {"extractions": [], "replies": []}
        outcome = Outcome()
        for batch in sorted(filter(Path.is_dir, folder.iterdir())):
            with FileLock(batch / _LOCK):
                Replies(results := Log(Paths(batch))).settle()
                results.verify()
                events = {kind: results.read(kind).to_dicts() for kind in events}
                outcome.add(Outcome(**_read(batch / _OUTCOME)) if (batch / _OUTCOME).exists() else Outcome())
            project.log.commit(**events)
            found.keys.update(event["key"] for event in events["extractions"])
        # Planning that was cut short has no terms.
        if (folder / _PLAN).exists():
            terms, tally = _read(folder / _PLAN), Tally.read(folder / _LEDGER)
            tokens = tally.input_tokens, tally.output_tokens
            spent = Spending(tally.calls, *tokens, project.settings.llm.cost(*tokens))
            if terms["before"]:
                Unattended(project.paths.root, project.progress).charge(Spent(*terms["before"]), spent)
            if folder.name == project.round:
                found.outcome, found.held, found.spent = outcome, set(terms["held"]), spent
        shutil.rmtree(folder.rename(done))
    return found


def _write(path: Path, value: object) -> None:
    with replacing(path) as file:
        file.write(json.dumps(value).encode())


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes())
