"""Run extraction jobs on every core, and commit their findings as they come."""

from collections.abc import Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from queue import SimpleQueue
from time import monotonic
from typing import Any

from kg_pipeline.extract.extractor import ExtractionError
from kg_pipeline.extract.llm.extractor import LanguageModel
from kg_pipeline.extract.plan import Job
from kg_pipeline.models.cores import cores
from kg_pipeline.schema.errors import ModelUnavailableError
from kg_pipeline.schema.findings import Findings
from kg_pipeline.schema.progress import Progress
from kg_pipeline.store.log import Log

_WAY_OUT = 'In kg.toml, set extraction.ner_model, or do without names: extraction.methods = ["patterns"].'


@dataclass
class Outcome:
    failed: dict[str, str] = field(default_factory=dict)
    """The reason, by key."""
    dropped: dict[str, int] = field(default_factory=dict)
    """How many items, by key."""
    tried: list[str] = field(default_factory=list)
    """The keys of the failed jobs that the LLM was asked about."""

    def add(self, other: "Outcome") -> None:
        self.failed |= other.failed
        self.dropped |= other.dropped
        self.tried += other.tried


def run_jobs(jobs: list[Job], log: Log, progress: Progress) -> Outcome:
    outcome = Outcome()
    jobs = _ready(jobs, outcome)
    total, done = sum(map(_size, jobs)), 0
    events: list[dict[str, Any]] = []
    started = committed = monotonic()
    with closing(_results(jobs)) as results:
        try:
            for job, result in results:
                if isinstance(result, Findings):
                    chunk = job.extractor.subject(job.view) if isinstance(job.extractor, LanguageModel) else None
                    about = {"key": job.key, "method": job.method, "model": job.model, "chunk": chunk}
                    events.append(about | result.as_event())
                    outcome.dropped |= {job.key: result.dropped} if result.dropped else {}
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
            # Before the calls in flight are waited for, which a user may not sit through.
            log.commit(extractions=events)
    failed = (job for job in jobs if job.key in outcome.failed)
    outcome.tried = [
        job.key for job in failed if isinstance(job.extractor, LanguageModel) and job.extractor.has_tried(job.view)
    ]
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


class _Lane:
    """Jobs that share a kind of worker: waiting for a server takes no core."""

    def __init__(self, jobs: list[Job], threads: int, finished: "SimpleQueue[_Finished]") -> None:
        self.pool = ThreadPoolExecutor(threads)
        self._waiting = iter(jobs)
        self._finished = finished
        self.start(4 * threads)

    def start(self, count: int) -> None:
        for job in islice(self._waiting, count):
            self.pool.submit(_attempt, job).add_done_callback(partial(self._done, job))

    def _done(self, job: Job, future: Future[Findings | Exception]) -> None:
        self._finished.put((self, job, future))


_Finished = tuple[_Lane, Job, Future[Findings | Exception]]


def _results(jobs: list[Job]) -> Generator[tuple[Job, Findings | Exception]]:
    yield from ((job, _attempt(job)) for job in jobs if not job.extractor)
    llm = next((job.extractor for job in jobs if isinstance(job.extractor, LanguageModel)), None)
    finished: SimpleQueue[_Finished] = SimpleQueue()
    local = [job for job in jobs if job.extractor and job.extractor is not llm]
    remote = [job for job in jobs if llm and job.extractor is llm]
    lanes = [_Lane(local, cores(), finished), _Lane(remote, llm.threads if llm else 1, finished)]
    try:
        for _ in range(len(local) + len(remote)):
            lane, job, future = finished.get()
            lane.start(1)
            yield job, future.result()
    finally:
        if llm:
            llm.stop()
        # Calls in flight are paid for, so their replies are waited for.
        for lane in lanes:
            lane.pool.shutdown(cancel_futures=True)
