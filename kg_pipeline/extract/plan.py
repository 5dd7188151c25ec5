"""All the extraction that one document calls for."""

import re
from collections.abc import Callable, Container, Iterator
from functools import partial
from typing import Any, NamedTuple

from kg_pipeline.extract import structure
from kg_pipeline.extract.agent_files.atoms import Atoms
from kg_pipeline.extract.extractor import Extractor, View, key_of
from kg_pipeline.extract.llm.prompt import Question
from kg_pipeline.extract.structure import Structure, document_structure
from kg_pipeline.schema.documents import Chunk, Document
from kg_pipeline.schema.findings import Findings
from kg_pipeline.schema.ids import digest
from kg_pipeline.schema.memories import INSTRUCTIONS
from kg_pipeline.sources.chunks import LONGEST, chunks_of, closed_chunks
from kg_pipeline.sources.formats.agent_file import sections_of
from kg_pipeline.sources.spoken import speech_of
from kg_pipeline.text.dates import find_day
from kg_pipeline.text.markers import role_of

_NUMBERING = re.compile(r"^\d+(?:(?:\.\w{1,4})+\.?|[.)])\s+")
_GENERIC = re.compile(r"(?i)contents?|agenda|minutes|notes|discussions?|topics|summary|other|any other business|aob")

_ABOUT_A_DATE = re.compile(r"(?i)\b(?:on|by|until|through|for|from|due|deadline|next|previous|last|launch|release)\b")


class Job(NamedTuple):
    key: str
    method: str
    model: str
    run: Callable[[], Findings]
    extractor: Extractor | None = None
    """None for what is only copied from the document."""
    view: View = ()


class PlannedChunk(NamedTuple):
    chunk: Chunk
    jobs: list[Job]


class Plan(NamedTuple):
    document: Document
    chunks: list[PlannedChunk]
    whole: list[Job]
    """Jobs on the document as a whole. Their spans count from the start of its body."""

    def jobs(self) -> Iterator[Job]:
        yield from self.whole
        for chunk in self.chunks:
            yield from chunk.jobs

    def closed_jobs(self) -> Iterator[Job]:
        """Those that the document will call for however it grows. None that sees the whole of it is among them."""
        if self.document.format == INSTRUCTIONS:
            return iter(())
        closed = set(closed_chunks(self.document))
        jobs = (job for chunk, jobs in self.chunks if chunk in closed for job in jobs)
        return (job for job in jobs if job.method != "llm" or not Question(*job.view).document)

    def activation(self, without: Container[str]) -> dict[str, Any]:
        def keys(jobs: list[Job]) -> list[str]:
            return [job.key for job in jobs if job.key not in without]

        chunks = [
            {"start": chunk.start, "end": chunk.end, **_heading_of(chunk), "keys": keys(jobs)}
            for chunk, jobs in self.chunks
        ]
        return {"chunks": chunks, "keys": keys(self.whole)}


def plan_extraction(document: Document, extractors: list[Extractor]) -> Plan:
    def jobs(chunk: Chunk, readers: list[Extractor]) -> list[Job]:
        views = ((one, one.view(document, chunk)) for one in readers)
        return [
            Job(key_of(one, view), one.method, one.model, partial(one.extract, view), one, view)
            for one, view in views
            if view
        ]

    if document.format == INSTRUCTIONS:
        # An agent's rules are neither decisions nor tasks.
        readers = [one for one in extractors if isinstance(one, Atoms) or one.method == "llm"]
        return Plan(document, [PlannedChunk(chunk, jobs(chunk, readers)) for chunk in sections_of(document)], [])
    if document.format == "roster":
        # Its columns have said all that there is, and are no prose.
        extractors = []
    pieces = chunks_of(document)
    body = document.text[document.body_start :].rstrip()
    # Each call pays for the prompt again, so a short note is one call however many headings it has.
    at_once = [one for one in extractors if one.method == "llm" and len(pieces) > 1 and len(body) <= LONGEST]
    chunks = [PlannedChunk(chunk, jobs(chunk, [one for one in extractors if one not in at_once])) for chunk in pieces]
    span = document.body_start, document.body_start + len(body)
    whole = jobs(speech_of(document).chunk(*span), at_once) if at_once else []
    whole += [Job(*copy) for copy in structure.copies(document)]
    if any(isinstance(one, Structure) for one in extractors) and (found := document_structure(document)).relations:
        whole.append(Job(digest(Structure.model, found.as_event()), Structure.method, Structure.model, lambda: found))
    return Plan(document, chunks, whole)


def _heading_of(chunk: Chunk) -> dict[str, Any]:
    """The nearest heading that says what the text is about, and the date of a running document's section."""
    topic = date = None
    is_subtopic = False
    for level, heading in chunk.headings:
        title = _NUMBERING.sub("", heading).replace("`", "").rstrip(": ")
        if level > 1 and (day := _section_day(heading)):
            topic, date, is_subtopic = None, day, False
        elif any(map(str.isalnum, title)) and not role_of(title) and not _GENERIC.fullmatch(title):
            topic, is_subtopic = title, level > 1
    return {"topic": topic, "date": date, "is_subtopic": is_subtopic}


def _section_day(heading: str) -> str | None:
    """The day of "May 12, 2026" or "Standup 2026-05-12", but not of "Launch on 1 July 2026"."""
    if len(heading) > 50 or not re.search(r"\d{4}", heading) or _ABOUT_A_DATE.search(heading):
        return None
    day = find_day(heading)
    return day.isoformat() if day else None
