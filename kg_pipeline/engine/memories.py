"""The part of `graph_projection` that gives memories their triggers, scopes and vectors."""

from collections.abc import Iterable
from dataclasses import asdict
from functools import partial
from typing import Any, NamedTuple

import polars as pl
from pathspec import GitIgnoreSpec

from kg_pipeline.config.settings import NO_MODEL
from kg_pipeline.engine.project import Project
from kg_pipeline.extract.agent_files.atoms import Atoms, section_path
from kg_pipeline.models.embeddings import search_model
from kg_pipeline.models.loading import model_revision
from kg_pipeline.publish.triggers import (
    BUILT_IN,
    Vectors,
    facets_of,
    sentences_of,
    statement_of,
    triggers_of_rules,
    with_open,
)
from kg_pipeline.schema.documents import Document
from kg_pipeline.schema.errors import KgError, ModelUnavailableError
from kg_pipeline.schema.memories import INSTRUCTIONS, tally
from kg_pipeline.schema.tables import Tables, table
from kg_pipeline.sources.formats.agent_file import sections_of
from kg_pipeline.store.derived import Derived

_NO_MODEL = 'with embeddings.search = "none", recall goes by keywords, and only an LLM gives triggers.'


class Remembered(NamedTuple):
    tables: Tables
    notices: dict[str, list[tuple[str, str]]]
    details: dict[str, Any]
    """What recall needs to agree with these tables, and what the report says of them."""


def remember(project: Project, memories: pl.DataFrame) -> Remembered:
    settings, search = project.settings.memories, project.settings.embeddings
    model = [search.search, search.base_url, model_revision(project.paths.root, search.search)]
    rows, tables, notices = memories.to_dicts(), {}, {}
    for scope in settings.scopes:
        paths = GitIgnoreSpec.from_lines(scope.paths)
        for row in (row for row in rows if paths.match_file(row["document"])):
            row |= scope.model_dump(exclude={"paths"}, exclude_none=True)
    if search.search.casefold() == NO_MODEL:
        notices["warnings"] = [("memories", _NO_MODEL)]
    else:
        load = partial(search_model, project.paths.root, search.search, search.base_url, project.progress)
        vectors, triggers = Vectors(_last_vectors(project, model), load), BUILT_IN | settings.triggers
        named = {name for row in rows for name in row["triggers"]}
        texts = [*sentences_of(with_open(triggers, named)), *(text for row in rows for text in facets_of(row))]
        try:
            vectors(texts)
        except (ModelUnavailableError, KgError, OSError, RuntimeError, ValueError) as error:
            notices["failed"] = [("the memories' triggers", f"{error} Meanwhile recall goes by keywords.")]
        else:
            found = triggers_of_rules(list(map(statement_of, rows)), triggers, settings.trigger_threshold, vectors)
            for row, names in zip(rows, found, strict=True):
                row["triggers"] = sorted({*row["triggers"], *names})
        tables["memory_vectors"] = vectors.kept(texts)
    details = {"model": model, "has_vectors": not notices, "settings": settings.model_dump(), "tally": tally(rows)}
    return Remembered(tables | {"memories": table("memories", rows)}, notices, details)


def _last_vectors(project: Project, model: list[str | None]) -> pl.DataFrame | None:
    # A view's memories are among the workspace's.
    last = (derived := Derived(project.paths.whole)).receipt("graph_projection")
    if not last or "memory_vectors" not in last.tables or last.details["memories"]["model"] != model:
        return None
    try:
        return derived.read(last, "memory_vectors")
    except KgError:
        # Only a cache, and `kg rebuild` must get past a damaged one.
        return None


def preview(documents: Iterable[Document]) -> list[Any]:
    """The keyless atoms, for a dry run. It loads no model, so they have no triggers."""
    atoms = Atoms()
    return [
        {"document": document.id, **asdict(one), "start": chunk.start + one.start, "end": chunk.start + one.end}
        for document in documents
        if document.format == INSTRUCTIONS
        for chunk in sections_of(document)
        for one in atoms.extract((chunk.text, section_path(chunk))).memories
    ]
