"""`graph_projection` and `vector_projection`: what readers see."""

from __future__ import annotations

import shutil
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from kg_pipeline.model.errors import ModelUnavailableError
from kg_pipeline.model.progress import Progress
from kg_pipeline.model.settings import NO_MODEL
from kg_pipeline.pipeline.consolidating import CONSOLIDATED_ENTITIES
from kg_pipeline.pipeline.gating import GATED_DECISIONS
from kg_pipeline.pipeline.project import Project
from kg_pipeline.pipeline.stage import Stage, fingerprint, require, state_of
from kg_pipeline.providers.endpoints import endpoint_of
from kg_pipeline.providers.folders import locate_model, model_revision
from kg_pipeline.storage.derived import Receipt
from kg_pipeline.storage.paths import Paths

if TYPE_CHECKING:
    from kg_pipeline.projections.vectors import VectorStore
    from kg_pipeline.providers.embeddings import Embedder


def _agreeing(project: Project) -> Receipt:
    """Entities and verdicts of one state, or an error."""
    consolidated, gated = require(project, CONSOLIDATED_ENTITIES), require(project, GATED_DECISIONS)
    return Receipt("", consolidated.tables | gated.tables, consolidated.counts | gated.counts)


def _graph_inputs(project: Project) -> str:
    gated, consolidated = state_of(project, GATED_DECISIONS.name), project.derived.receipt(CONSOLIDATED_ENTITIES.name)
    if not consolidated or not consolidated.counts.get("memories"):
        return fingerprint(gated)
    # Triggers come from the search model.
    model, server = project.settings.embeddings.search, project.settings.embeddings.base_url
    revision = model_revision(project.paths.root, model)
    return fingerprint(gated, project.settings.memories.model_dump(), model, server, revision)


def _build_graph(project: Project) -> Receipt:
    import polars as pl

    from kg_pipeline.model.tables import table
    from kg_pipeline.projections.graph import edges_of

    state = _agreeing(project)
    relations, decisions = (project.derived.read(state, name) for name in ("relations", "decisions"))
    counts = {name: count for name, count in state.counts.items() if name != "statements"}
    notices = {}
    if project.ontology.is_empty:
        new, added, withheld = {"violations": table("violations")}, [], set[str]()
    else:
        from kg_pipeline.governance.conformance import apply_ontology

        entities, mentions = (project.derived.read(state, name) for name in ("entities", "mentions"))
        found = apply_ontology(project.ontology, entities, mentions, relations)
        new, added, withheld = {"violations": found.violations}, [found.inferred], set(found.withheld)
        counts |= {"inferred": found.inferred.height, "withheld": len(found.withheld)}
        notices = {"warnings": found.warnings}
    if added := [frame for frame in (*added, project.derived.read(state, "follow_ups")) if frame.height]:
        new["relations"] = relations = pl.concat([relations, *added])
    new["edges"] = edges_of(relations, decisions, withheld)
    counts |= {name: frame.height for name, frame in new.items()}
    details = {}
    if counts["memories"]:
        from kg_pipeline.pipeline.remembering import remember

        search = project.settings.embeddings
        load = partial(search_model, project.paths.root, search.search, search.base_url, project.progress)
        tables, said, details["memories"] = remember(project, project.derived.read(state, "memories"), load)
        new |= tables
        notices |= {heading: [*notices.get(heading, ()), *more] for heading, more in said.items()}
    return Receipt(_graph_inputs(project), state.tables | project.derived.write(new), counts, {**notices}, details)


def _vector_inputs(project: Project) -> str:
    # The index is no table of a generation, so its own presence has to be looked at.
    indexes = sorted(path.name for path in project.paths.vectors.glob("*/*.lance"))
    model = project.settings.embeddings.search
    server = project.settings.embeddings.base_url
    return fingerprint(_graph_inputs(project), model, server, model_revision(project.paths.root, model), indexes)


def _build_vectors(project: Project) -> Receipt:
    from kg_pipeline.projections.vectors import KINDS, searchable

    state, model = _agreeing(project), project.settings.embeddings.search
    last = project.derived.receipt("vector_projection")
    server = project.settings.embeddings.base_url
    store = vector_store(project.paths, model, server)
    pinned = last.details.get("versions", {}) if last and store.folder.is_dir() else {}
    versions, counts = {}, {"embedded": 0}
    try:
        embedder = search_model(project.paths.root, model, server, project.progress)
        for kind in KINDS:
            rows = searchable(kind, project.derived.read(state, kind))
            versions[kind], new = store.update(kind, rows, embedder, pinned.get(kind), project.progress)
            counts[kind] = rows.height
            counts["embedded"] += new if embedder else 0
    except (ModelUnavailableError, OSError, RuntimeError, ValueError) as error:
        reason = (
            str(error) if isinstance(error, ModelUnavailableError) else f"{error}. If this persists, run `kg rebuild`."
        )
        return Receipt("", notices={"failed": [("the search index", reason)]}, details=last.details if last else {})
    store.remove_others()
    return Receipt(
        _vector_inputs(project),
        counts=counts,
        details={"model": model, "server": server, "versions": versions, "graph": _graph_inputs(project)},
    )


def vector_store(paths: Paths, model: str, server: str | None) -> VectorStore:
    from kg_pipeline.projections.vectors import VectorStore

    return VectorStore(paths.vectors, model + (server or model_revision(paths.root, model)))


def search_model(root: Path, model: str, server: str | None, progress: Progress) -> Embedder | None:
    if model.casefold() == NO_MODEL:
        return None
    if server and (endpoint := endpoint_of("embeddings", server)):
        from kg_pipeline.providers.openai_api import EndpointEmbedder

        return EndpointEmbedder(endpoint, model)
    from kg_pipeline.providers.embeddings import load_embedder

    try:
        return load_embedder(locate_model(root, model), progress)
    except ModelUnavailableError as error:
        raise ModelUnavailableError(
            f'{error} In kg.toml, set embeddings.search; "none" searches by keywords alone.'
        ) from None


def discard_vectors(project: Project) -> None:
    shutil.rmtree(project.paths.vectors, ignore_errors=True)


GRAPH_PROJECTION = Stage("graph_projection", GATED_DECISIONS.name, _graph_inputs, _build_graph)
VECTOR_PROJECTION = Stage("vector_projection", GATED_DECISIONS.name, _vector_inputs, _build_vectors)
