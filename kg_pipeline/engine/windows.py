"""Which chunks of a call are worth an LLM's reading: those where the model of talk hears something."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from kg_pipeline.deferred import pl
from kg_pipeline.engine.project import Project
from kg_pipeline.extract.llm.prompt import Question
from kg_pipeline.extract.plan import Job, Plan, PlannedChunk
from kg_pipeline.extract.talk_reader import TalkReader
from kg_pipeline.models.loading import cores
from kg_pipeline.schema.errors import ModelUnavailableError
from kg_pipeline.schema.findings import Findings
from kg_pipeline.store.redos import still_good
from kg_pipeline.text import quantities

WORTH_A_CALL = 0.2


def is_selective(project: Project) -> bool:
    """Only an LLM finds a workspace's own records, and the model cannot tell where they are."""
    extraction = project.settings.extraction
    is_wanted = "llm" in extraction.methods and project.settings.llm.read == "likely"
    return is_wanted and extraction.hears_talk and not project.ontology.records


def narrowed(plans: list[Plan], project: Project) -> list[Plan]:
    """The model's jobs that the log lacks are done here, and keep their results for the run."""
    calls = [plan for plan in plans if plan.document.via == "meeting" and plan.document.turns and len(plan.chunks) > 1]
    jobs = {job.key: job for plan in calls for job in plan.jobs() if job.method == TalkReader.method}
    if not jobs or not is_selective(project):
        return plans
    logged = still_good(project.log, "extractions", pl.col("key").is_in(list(jobs)), ["key", "decisions", "records"])
    highest = {row["key"]: highest_score(row) for row in logged.iter_rows(named=True)}
    fresh = dict(_done([job for key, job in jobs.items() if key not in highest]))
    highest |= {key: highest_score(found.as_event()) for key, found in fresh.items()}

    def narrow(planned: PlannedChunk) -> PlannedChunk:
        score = max(highest.get(job.key, 0) for job in planned.jobs)
        is_worth_it = score >= WORTH_A_CALL or quantities.read_quantities(planned.chunk.text).written
        kept = (job for job in planned.jobs if is_worth_it or job.method != "llm" or Question(*job.view).document)
        return planned._replace(jobs=[job._replace(run=partial(_result, fresh, job)) for job in kept])

    ids = {plan.document.id for plan in calls}
    return [plan._replace(chunks=list(map(narrow, plan.chunks))) if plan.document.id in ids else plan for plan in plans]


def highest_score(event: dict[str, Any]) -> float:
    settled = (one["confidence_score"] for one in event["decisions"] if one["polarity"] != "proposed")
    return float(max([0, *settled, *(one["score"] for one in event["records"] if one["kind"] == "Task")]))


def _done(jobs: list[Job]) -> Iterator[tuple[str, Findings]]:
    # What fails here fails again in the run, which reports it and tries again.
    with suppress(ModelUnavailableError), ThreadPoolExecutor(cores()) as pool:
        for extractor in {job.extractor for job in jobs if job.extractor}:
            extractor.prepare()
        for job, future in [(job, pool.submit(job.run)) for job in jobs]:
            if not future.exception():
                yield job.key, future.result()


def _result(fresh: dict[str, Findings], job: Job) -> Findings:
    return fresh[job.key] if job.key in fresh else job.run()
