"""`graph_projection`: what readers see."""

from typing import Any

from kg_pipeline.engine import memories
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stage import Setting, Stage, fingerprint, require, state_of
from kg_pipeline.engine.stages.consolidated_entities import CONSOLIDATED_ENTITIES
from kg_pipeline.engine.stages.gated_decisions import GATED_DECISIONS
from kg_pipeline.models.loading import model_revision
from kg_pipeline.publish import edges, keywords
from kg_pipeline.publish.stores.choice import open_graph_store
from kg_pipeline.publish.stores.ports import LADYBUG_FILE, release_of
from kg_pipeline.store.derived import Receipt


def agreeing(project: Project) -> Receipt:
    """Entities and verdicts of one state, or an error."""
    consolidated, gated = require(project, CONSOLIDATED_ENTITIES), require(project, GATED_DECISIONS)
    tables, counts = consolidated.tables | gated.tables, consolidated.counts | gated.counts
    return Receipt("", tables, counts, details={"log": consolidated.details["log"]})


def _inputs(project: Project) -> str:
    gated, consolidated = state_of(project, GATED_DECISIONS.name), project.derived.receipt(CONSOLIDATED_ENTITIES.name)
    store = project.settings.stores.graph, release_of(project.settings.stores.graph)
    if not consolidated or not consolidated.counts.get("memories"):
        return fingerprint(gated, store)
    # Triggers come from the search model.
    model, server = project.settings.embeddings.search, project.settings.embeddings.base_url
    revision = model_revision(project.paths.root, model)
    return fingerprint(gated, store, project.settings.memories.model_dump(), model, server, revision)


def _build(project: Project) -> Receipt:
    state, store = agreeing(project), open_graph_store(project.settings.stores.graph, project.derived)
    relations, decisions, withheld = (
        project.derived.read(state, name) for name in ("relations", "decisions", "withheld")
    )
    new = {"edges": edges.edges_of(relations, decisions, set(withheld["id"]))}
    counts = {name: count for name, count in state.counts.items() if name != "statements"}
    counts["edges"] = new["edges"].height
    details = dict(state.details)
    notices: dict[str, list[tuple[str, str]]] = {}
    indexes, details["keywords"] = _keyword_tables(project, state)
    if counts["memories"]:
        tables, notices, details["memories"] = memories.remember(project, project.derived.read(state, "memories"))
        new |= tables
    last = project.last(GRAPH_PROJECTION.name)
    published = state.tables | indexes | project.derived.write(new, last)
    # A store that is only patched keeps the bytes of deleted rows.
    details["purges"] = project.log.head("purges")
    stored = store.write(
        Receipt("", published), last if details["purges"] == last.details.get("purges") else Receipt("")
    )
    details["graph"] = stored.details
    return Receipt(_inputs(project), published | stored.tables, counts, {**notices}, details)


def _keyword_tables(project: Project, state: Receipt) -> tuple[dict[str, str], dict[str, Any]]:
    """The generation of each kind's keyword index, and what it was made from. One that has not changed is kept."""
    last = project.last(GRAPH_PROJECTION.name)
    tables: dict[str, str] = {}
    made_from: dict[str, Any] = {}
    for kind in keywords.KINDS:
        names = f"{kind}_keys", f"{kind}_terms"
        before = last.details.get("keywords", {}).get(kind, {})
        source = fingerprint(state.tables[kind])
        if before.get("source") == source:
            tables |= {name: last.tables[name] for name in names}
            made_from[kind] = before
            continue
        things = keywords.searchable(kind, project.derived.read(state, kind))
        made_from[kind] = {"source": source, "version": keywords.version_of(things), "release": fingerprint()}
        if made_from[kind] | {"source": None} == before | {"source": None}:
            tables |= {name: last.tables[name] for name in names}
            continue
        earlier = [project.derived.read(last, name) for name in names if before.get("release") == fingerprint()]
        tables |= project.derived.write(dict(zip(names, keywords.index(things, earlier), strict=True)), last)
    return tables, made_from


GRAPH_PROJECTION = Stage(
    name="graph_projection",
    description="The published graph: entities, relations, the decisions that the gate let in, keywords.",
    after=GATED_DECISIONS.name,
    settings=(Setting("graph_settings", "The graph store.", lambda project: project.settings.stores.graph),),
    inputs=_inputs,
    build=_build,
    tables=(
        *("edges", "memories", "memory_vectors", LADYBUG_FILE),
        *(f"{kind}_{part}" for kind in ("passages", "entities", "decisions") for part in ("keys", "terms")),
    ),
)
