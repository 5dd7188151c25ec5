"""`graph_projection`: what readers see."""

from __future__ import annotations

from kg_pipeline.deferred import pl
from kg_pipeline.engine import memories
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stage import Setting, Stage, fingerprint, require, state_of
from kg_pipeline.engine.stages.consolidated_entities import CONSOLIDATED_ENTITIES
from kg_pipeline.engine.stages.gated_decisions import GATED_DECISIONS
from kg_pipeline.models.loading import model_revision
from kg_pipeline.publish import edges, keywords
from kg_pipeline.publish.stores.choice import open_graph_store
from kg_pipeline.publish.stores.ports import LADYBUG_FILE, release_of
from kg_pipeline.schema.patches import Patched
from kg_pipeline.store.derived import Derived, Receipt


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
    derived, state = project.derived, agreeing(project)
    store, last = open_graph_store(project.settings.stores.graph, derived), project.last(GRAPH_PROJECTION.name)
    details = state.details | {"purges": project.log.head("purges"), "release": fingerprint()}
    # What is only patched keeps the bytes of deleted rows.
    patchable = last if details["purges"] == last.details.get("purges") else Receipt("")
    published = state.tables.copy()
    new: dict[str, pl.DataFrame | Patched] = {"edges": (made := _edges(derived, state, patchable))}
    counts = {name: count for name, count in state.counts.items() if name != "statements"}
    counts["edges"] = made.rows.height
    indexed = last if details["release"] == last.details.get("release") else Receipt("")
    for kind in keywords.KINDS:
        kept, indexes = keywords.bring_up_to_date(derived, kind, state, indexed)
        published |= kept
        new |= indexes
    notices: dict[str, list[tuple[str, str]]] = {}
    if counts["memories"]:
        tables, notices, details["memories"] = memories.remember(project, derived.read(state, "memories"))
        new |= tables
    published |= derived.write(new, patchable)
    stored = store.write(Receipt("", published), patchable)
    details["graph"] = stored.details
    return Receipt(_inputs(project), published | stored.tables, counts, {**notices}, details)


def _edges(derived: Derived, state: Receipt, last: Receipt) -> Patched:
    relations, decisions, withheld = (derived.read(state, name) for name in ("relations", "decisions", "withheld"))
    rows = edges.edges_of(relations, decisions, set(withheld["id"]))
    # A base must not outlive that of the documents, which it names.
    bases = {receipt.tables.get("documents", "").partition(".")[0] for receipt in (state, last)}
    return derived.open(last, "edges").becoming(rows) if len(bases) == 1 else Patched.new(rows)


GRAPH_PROJECTION = Stage(
    name="graph_projection",
    description="The published graph: entities, relations, the decisions that the gate let in, keywords.",
    after=GATED_DECISIONS.name,
    settings=(Setting("graph_settings", "The graph store.", lambda project: project.settings.stores.graph),),
    inputs=_inputs,
    build=_build,
    tables=(
        *("edges", "memories", "memory_vectors", LADYBUG_FILE),
        *(
            f"{kind}_{index}"
            for kind in ("passages", "entities", "decisions")
            for index in ("keys", "terms", "patch_keys", "patch_terms")
        ),
    ),
)
