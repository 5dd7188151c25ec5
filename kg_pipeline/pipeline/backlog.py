"""The extraction that the listed documents still need."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from kg_pipeline.extraction.extractor import Extractor, identity
from kg_pipeline.extraction.llm.extractor import LanguageModel
from kg_pipeline.extraction.names import Names
from kg_pipeline.extraction.patterns import Patterns
from kg_pipeline.extraction.plan import plan_extraction
from kg_pipeline.extraction.structure import Structure
from kg_pipeline.model.documents import Document
from kg_pipeline.model.ids import digest
from kg_pipeline.model.reports import ChunkCounts, Spending
from kg_pipeline.pipeline.project import Project
from kg_pipeline.sources import chunks

Row = dict[str, Any]


def extractors_of(project: Project) -> list[Extractor]:
    settings = project.settings.extraction
    extractors: list[Extractor] = [Structure(), Patterns()] if "patterns" in settings.methods else []
    if "ner" in settings.methods:
        extractors.append(Names(settings.ner_model, project.paths.root, project.progress))
    if "llm" in settings.methods:
        extractors.append(LanguageModel(project.settings, project.ontology, project.replies, project.progress))
    return extractors


def recipe_of(project: Project, extractors: list[Extractor]) -> str:
    """Names all that decides which extractions a document calls for."""
    agentic = project.settings.llm.agentic if "llm" in project.settings.extraction.methods else []
    return digest(chunks.VERSION, [identity(extractor) for extractor in extractors], agentic)


class Backlog:
    def __init__(self, project: Project, listed: Mapping[str, Row], unlogged: Mapping[str, Document]) -> None:
        """`unlogged` has documents that were read from their files, for when the log does not have them yet."""
        log, extractors = project.log, extractors_of(project)
        self.recipe = recipe_of(project, extractors)
        self.active = {row["document"]: row for row in log.current("activations").iter_rows(named=True)}
        self.settled = {
            name: row
            for name, row in self.active.items()
            if name in listed and (row["version"], row["recipe"]) == (listed[name]["version"], self.recipe)
        }
        waiting = listed.keys() - self.settled.keys()
        documents = [unlogged[name] for name in waiting & unlogged.keys()]
        documents += _logged_documents(project, [listed[name]["version"] for name in waiting - unlogged.keys()])
        documents.sort(key=lambda one: one.id)
        self.plans = [plan_extraction(document, extractors) for document in documents]
        logged = set(log.scan("extractions").select("key").collect()["key"]) if self.plans else set()
        self.jobs = {job.key: job for plan in self.plans for job in plan.jobs() if job.key not in logged}
        self.llm = next((one for one in extractors if isinstance(one, LanguageModel)), None)
        views = [job.view for job in self.jobs.values() if job.extractor and job.extractor is self.llm]
        self.estimate = self.llm.estimate(views) if self.llm else Spending()

    def count_chunks(self, failed: Mapping[str, str]) -> ChunkCounts:
        """A chunk counts once, whichever extractors read it; of two equal chunks, the second is reused."""
        counts = Counter(reused=sum(len(row["chunks"]) for row in self.settled.values()))
        unclaimed = set(self.jobs)
        for plan in self.plans:
            # A short document's chunks are all read at once.
            at_once = [job for job in plan.whole if job.extractor]
            for _, jobs in plan.chunks:
                keys = {job.key for job in (*jobs, *at_once)}
                counts["failed" if keys & failed.keys() else "extracted" if keys & unclaimed else "reused"] += 1
                unclaimed -= {job.key for job in jobs}
            unclaimed -= {job.key for job in plan.whole}
        return ChunkCounts(counts["extracted"], counts["reused"], counts["failed"])


def _logged_documents(project: Project, versions: list[str]) -> Iterator[Document]:
    import polars as pl

    if versions:
        rows = project.log.scan("documents").filter(pl.col("version").is_in(versions)).unique("version")
        yield from (Document(**row) for row in rows.drop("version").collect().iter_rows(named=True))
