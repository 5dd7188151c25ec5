"""The extraction that the listed documents still need."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from kg_pipeline.engine.project import Project
from kg_pipeline.engine.unattended import Unattended
from kg_pipeline.extract.agent_files.atoms import Atoms
from kg_pipeline.extract.agent_files.llm import InstructedModel
from kg_pipeline.extract.agent_files.prompt import VERSION as MEMORY_PROMPT
from kg_pipeline.extract.extractor import Extractor, identity
from kg_pipeline.extract.llm.extractor import LanguageModel
from kg_pipeline.extract.ner import Names
from kg_pipeline.extract.patterns import Patterns
from kg_pipeline.extract.plan import plan_extraction
from kg_pipeline.extract.structure import Structure
from kg_pipeline.schema.documents import Document
from kg_pipeline.schema.ids import digest
from kg_pipeline.schema.reports import ChunkCounts, Spending
from kg_pipeline.sources import chunks
from kg_pipeline.store.redos import still_good

if TYPE_CHECKING:
    import polars as pl

Row = dict[str, Any]
PUT_OFF = "waiting-"
"""Starts the recipe of an activation in which nothing failed, but whose LLM results are not all in."""


def extractors_of(project: Project) -> list[Extractor]:
    settings = project.settings.extraction
    extractors: list[Extractor] = [Structure(), Patterns()] if "patterns" in settings.methods else []
    if "ner" in settings.methods:
        extractors.append(Names(settings.ner_model, project.paths.root, project.progress))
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
        import polars as pl

        tries, waited = ((last or {}).get(name, {}) for name in ("tries", "waiting"))
        log, extractors = project.log, extractors_of(project)
        self.recipe = recipe_of(project, extractors)
        activations = log.current("activations")
        same = ["document", "version", "stale"]
        is_done = activations.select(pl.col("recipe").eq_missing(self.recipe)).to_series()
        done = activations.select(*same, size=pl.col("chunks").list.len()).filter(is_done).join(listings, on=same)
        self._untouched = int(done["size"].sum())
        rest = (rows.filter(~pl.col("document").is_in(done["document"].implode())) for rows in (listings, activations))
        listed, self.active = ({row["document"]: row for row in rows.iter_rows(named=True)} for rows in rest)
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
        self.plans = [plan_extraction(document, extractors) for document in documents]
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
    import polars as pl

    if versions:
        rows = project.log.read("documents", pl.col("version").is_in(versions))
        firsts = rows.filter(pl.col("version").is_first_distinct())
        yield from (Document(**row) for row in firsts.drop("version").iter_rows(named=True))
