"""Run extraction jobs on every core, and commit their findings as they come."""

import os
from collections.abc import Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from time import monotonic
from typing import Any

from kg_pipeline.extraction.extractor import ExtractionError
from kg_pipeline.extraction.llm.extractor import LanguageModel
from kg_pipeline.extraction.plan import Job
from kg_pipeline.model.errors import ModelUnavailableError
from kg_pipeline.model.findings import Findings
from kg_pipeline.model.progress import Progress
from kg_pipeline.storage.log import Log

_WAY_OUT = 'In kg.toml, set extraction.ner_model, or do without names: extraction.methods = ["patterns"].'


@dataclass
class Outcome:
    failed: dict[str, str] = field(default_factory=dict)
    """The reason, by key."""
    dropped: int = 0


def run_jobs(jobs: list[Job], log: Log, progress: Progress) -> Outcome:
    outcome = Outcome()
    jobs = _ready(jobs, outcome)
    total, done = sum(map(_size, jobs)), 0
    events: list[dict[str, Any]] = []
    started = committed = monotonic()
    try:
        with closing(_results(jobs)) as results:
            for job, result in results:
                if isinstance(result, Findings):
                    events.append({"key": job.key, "method": job.method, "model": job.model, **result.as_event()})
                    outcome.dropped += result.dropped
                elif isinstance(result, ExtractionError):
                    outcome.failed[job.key] = str(result)
                else:
                    outcome.failed[job.key] = f"{job.method} failed on a chunk ({type(result).__name__}: {result})."
                progress.advance("Extracting", done := done + _size(job), total)
                # A kill then loses about a tenth of the work at most, and a long run leaves few segments.
                if (now := monotonic()) - committed > min(30, max(1, (now - started) / 10)):
                    batch, events, committed = events, [], now
                    log.commit(extractions=batch)
    finally:
        log.commit(extractions=events)
    return outcome


def _ready(jobs: list[Job], outcome: Outcome) -> list[Job]:
    """The jobs whose model could be loaded. The others fail, and stop nothing."""
    for extractor in dict.fromkeys(job.extractor for job in jobs if job.extractor):
        try:
            extractor.prepare()
        except ModelUnavailableError as error:
            outcome.failed |= {job.key: f"{error} {_WAY_OUT}" for job in jobs if job.extractor is extractor}
    return [job for job in jobs if job.key not in outcome.failed]


def _attempt(job: Job) -> Findings | Exception:
    try:
        return job.run()
    except OSError:
        # A full disk must stop the run at once, before more replies are paid for and lost.
        raise
    except Exception as error:
        return error


def _size(job: Job) -> int:
    return len(job.view[0]) if job.view else 0


@dataclass
class _Lane:
    """Jobs that share a kind of worker: waiting for a server takes no core."""

    waiting: Iterator[Job]
    threads: int
    running: dict[Future[Findings | Exception], Job] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.pool = ThreadPoolExecutor(self.threads)

    def fill(self) -> None:
        room = 4 * self.threads - len(self.running)
        self.running |= {self.pool.submit(_attempt, job): job for job in islice(self.waiting, room)}


def _results(jobs: list[Job]) -> Generator[tuple[Job, Findings | Exception]]:
    yield from ((job, _attempt(job)) for job in jobs if not job.extractor)
    llm = next((job.extractor for job in jobs if isinstance(job.extractor, LanguageModel)), None)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    lanes = [_Lane((job for job in jobs if job.extractor and job.extractor is not llm), cores)]
    lanes += [_Lane((job for job in jobs if job.extractor is llm), llm.threads)] if llm else []
    try:
        while True:
            for lane in lanes:
                lane.fill()
            if not (running := {future: lane for lane in lanes for future in lane.running}):
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running[future].running.pop(future), future.result()
    finally:
        if llm:
            llm.stop()
        # Calls in flight are paid for, so their replies are waited for.
        for lane in lanes:
            lane.pool.shutdown(cancel_futures=True)
