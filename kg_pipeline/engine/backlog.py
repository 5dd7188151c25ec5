"""The extraction that the listed documents still need, and running it on every core."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Generator, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from queue import SimpleQueue
from time import monotonic
from typing import Any

from kg_pipeline.deferred import pl
from kg_pipeline.engine.changed_files import by_id
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.unattended import Unattended
from kg_pipeline.engine.windows import is_selective, narrowed
from kg_pipeline.extract.agent_files.atoms import Atoms
from kg_pipeline.extract.agent_files.llm import VERSION as MEMORY_PROMPT
from kg_pipeline.extract.agent_files.llm import InstructedModel
from kg_pipeline.extract.amounts import Amounts
from kg_pipeline.extract.extractor import ExtractionError, Extractor, identity
from kg_pipeline.extract.llm.extractor import LanguageModel
from kg_pipeline.extract.ner import Names
from kg_pipeline.extract.patterns import Patterns
from kg_pipeline.extract.plan import Job, plan_extraction
from kg_pipeline.extract.structure import Structure
from kg_pipeline.extract.talk_reader import TalkReader
from kg_pipeline.models.loading import cores
from kg_pipeline.schema.documents import Document
from kg_pipeline.schema.errors import ModelUnavailableError
from kg_pipeline.schema.findings import Findings
from kg_pipeline.schema.ids import digest
from kg_pipeline.schema.reports import ChunkCounts, Progress, Spending
from kg_pipeline.sources import chunks
from kg_pipeline.store.log import Log
from kg_pipeline.store.redos import still_good

PUT_OFF = "waiting-"
"""Starts the recipe of an activation in which nothing failed, but whose LLM results are not all in."""
_WAY_OUT = 'In kg.toml, set extraction.ner_model, or do without models: extraction.methods = ["patterns"].'


def extractors_of(project: Project) -> list[Extractor]:
    settings = project.settings.extraction
    extractors: list[Extractor] = [Structure(), Patterns()] if "patterns" in settings.methods else []
    if {"patterns", "llm"} & set(settings.methods):
        extractors.append(Amounts())
    if "ner" in settings.methods:
        extractors.append(Names(settings.ner_model, project.paths.root, project.progress))
    if settings.hears_talk:
        extractors.append(TalkReader(project.progress))
    if "llm" in settings.methods:
        capped = project.allowance() if isinstance(project, Unattended) else project.settings
        extractors.append(InstructedModel(capped, project.ontology, project.replies, project.progress))
    return [*extractors, Atoms()] if extractors else []


def recipe_of(project: Project, extractors: list[Extractor]) -> str:
    """Names all that decides which extractions a document calls for."""
    agentic = project.settings.llm.agentic if "llm" in project.settings.extraction.methods else []
    return digest(
        chunks.VERSION,
        [identity(extractor) for extractor in extractors],
        agentic,
        is_selective(project),
        MEMORY_PROMPT,
        project.log.head("redos"),
    )


class Backlog:
    def __init__(
        self,
        project: Project,
        listings: pl.DataFrame,
        unlogged: Mapping[str, Document],
        last: Mapping[str, Any] | None = None,
        held: set[str] | None = None,
    ) -> None:
        """`unlogged` has documents that were read from their files, for when the log does not have them yet.

        `last` is what the last extraction noted: how often each job has failed, and how much of each document waits.
        `held` is what was put off when workers were given the rest.
        """
        tries, waited = ((last or {}).get(name, {}) for name in ("tries", "waiting"))
        log, extractors = project.log, extractors_of(project)
        self.recipe = recipe_of(project, extractors)
        activations = log.current("activations")
        # Numbers are compared five times as fast as these texts are joined.
        wished, had = (rows.select("document", "version", "stale").hash_rows() for rows in (listings, activations))
        is_done = activations["recipe"].eq_missing(self.recipe) & had.is_in(wished.implode())
        self._untouched = int(activations["chunks"].list.len().filter(is_done).sum())
        listed = by_id(listings.filter(~wished.is_in(had.filter(is_done).implode())))
        self.active = by_id(activations.filter(~is_done))
        self.listed = listed
        """Like `active`, without the documents whose activations are already as they should be."""
        self.settled = {
            name: row
            for name, row in self.active.items()
            if name in listed and (row["version"], row["recipe"]) == (listed[name]["version"], self.recipe)
        }
        self.waiting: dict[str, int] = {}
        """How many of each document's jobs are left for later."""
        if isinstance(project, Unattended) and not project.calls_left():
            # Planning these again would only find them waiting still, at a cost that grows with the workspace.
            for name in waited.keys() & listed.keys() & self.active.keys():
                row = self.active[name]
                if (row["version"], row["recipe"]) == (listed[name]["version"], PUT_OFF + self.recipe):
                    self.settled[name], self.waiting[name] = row, waited[name]
        unsettled = listed.keys() - self.settled.keys()
        documents = [unlogged[name] for name in unsettled & unlogged.keys()]
        documents += logged_documents(project, [listed[name]["version"] for name in unsettled - unlogged.keys()])
        documents.sort(key=lambda one: one.id)
        self.plans = narrowed([plan_extraction(document, extractors) for document in documents], project)
        wanted = pl.Series([job.key for plan in self.plans for job in plan.jobs()], dtype=pl.String).implode()
        logged = set(still_good(log, "extractions", pl.col("key").is_in(wanted), ["key"])["key"])
        missing = {job.key: job for plan in self.plans for job in plan.jobs() if job.key not in logged}
        # What has failed most goes last, so that it cannot use up every run's caps or patience.
        jobs = sorted(missing.values(), key=lambda job: tries.get(job.key, 0))
        if held is None:
            held = project.held(self.plans, jobs) if isinstance(project, Unattended) else set()
        self.held = held
        self.jobs = {job.key: job for job in jobs if job.key not in self.held}
        for plan in self.plans if self.held else ():
            if count := len(self.held.intersection(job.key for job in plan.jobs())):
                self.waiting[plan.document.id] = count
        self.llm = next((one for one in extractors if isinstance(one, LanguageModel)), None)
        views = [job.view for job in self.jobs.values() if job.extractor and job.extractor is self.llm]
        self.estimate = self.llm.estimate(views) if self.llm else Spending()

    def count_chunks(self, failed: Mapping[str, str], by_workers: Collection[str] = ()) -> ChunkCounts:
        """A chunk counts once, whichever extractors read it; of two equal chunks, the second is reused."""
        counts = Counter(reused=self._untouched + sum(len(row["chunks"]) for row in self.settled.values()))
        unclaimed = {*self.jobs, *by_workers}
        for plan in self.plans:
            # A short document's chunks are all read at once.
            at_once = [job for job in plan.whole if job.extractor]
            for _, jobs in plan.chunks:
                keys = {job.key for job in (*jobs, *at_once)}
                counts["failed" if keys & failed.keys() else "extracted" if keys & unclaimed else "reused"] += 1
                unclaimed -= {job.key for job in jobs}
            unclaimed -= {job.key for job in plan.whole}
        return ChunkCounts(counts["extracted"], counts["reused"], counts["failed"])


def logged_documents(project: Project, versions: list[str]) -> Iterator[Document]:
    if versions:
        rows = project.log.read("documents", pl.col("version").is_in(versions))
        firsts = rows.filter(pl.col("version").is_first_distinct())
        yield from (Document(**row) for row in firsts.drop("version").iter_rows(named=True))


@dataclass
class Outcome:
    failed: dict[str, str] = field(default_factory=dict)
    """The reason, by key."""
    dropped: dict[str, int] = field(default_factory=dict)
    """How many items, by key."""
    tried: list[str] = field(default_factory=list)
    """The keys of the failed jobs that the LLM was asked about."""

    def add(self, other: Outcome) -> None:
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

    def __init__(self, jobs: list[Job], threads: int, finished: SimpleQueue[_Finished]) -> None:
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
