"""The stages in the order that data flows, and which of them have work to do."""

from collections.abc import Collection

from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stage import Stage, state_of
from kg_pipeline.engine.stages.consolidated_entities import CONSOLIDATED_ENTITIES
from kg_pipeline.engine.stages.extracted_events import EXTRACTED_EVENTS
from kg_pipeline.engine.stages.gated_decisions import GATED_DECISIONS
from kg_pipeline.engine.stages.graph_projection import GRAPH_PROJECTION
from kg_pipeline.engine.stages.source_documents import SOURCE_DOCUMENTS
from kg_pipeline.engine.stages.vector_projection import VECTOR_PROJECTION
from kg_pipeline.engine.unattended import holds_vectors
from kg_pipeline.schema.errors import KgError
from kg_pipeline.store.locks import run_lock_if_free

WRITING = (SOURCE_DOCUMENTS, EXTRACTED_EVENTS)
"""These read files and models, and add to the log."""
DERIVING = (CONSOLIDATED_ENTITIES, GATED_DECISIONS, GRAPH_PROJECTION, VECTOR_PROJECTION)
"""These need only the log and the settings."""
STAGES = (*WRITING, *DERIVING)


def stale_stages(project: Project, among: tuple[Stage, ...] = STAGES, *, retrying: bool = False) -> list[str]:
    """Those whose inputs have changed, and all that follow them. A run is also `retrying` what had to make do."""
    stale: list[str] = []
    changing: set[str] = set()
    for stage in among:
        if stage is VECTOR_PROJECTION and holds_vectors(project):
            continue
        made_do = retrying and stage is GATED_DECISIONS and project.last(stage.name).details.get("is_provisional")
        if made_do or stage.after in changing or stage.is_stale(project):
            stale.append(stage.name)
            # Reading the same broken file again will bring nothing new.
            if stage is not SOURCE_DOCUMENTS or state_of(project, stage.name) != stage.inputs(project):
                changing.add(stage.name)
    return stale


def with_following(project: Project, names: Collection[str]) -> list[str]:
    """These stages and all that follow them, but for vectors that may not be paid for."""
    chosen: list[str] = []
    for stage in STAGES:
        is_held = stage is VECTOR_PROJECTION and holds_vectors(project)
        if not is_held and (stage.name in names or stage.after in chosen):
            chosen.append(stage.name)
    return chosen


def catch_up(project: Project) -> str | None:
    """Publish what commands have added to the log, if that is all that is new. Otherwise, says what is in the way.

    The vectors are left to the next run: loading their model takes longer than all the rest.
    """
    with run_lock_if_free(project.paths) as is_free:
        if not is_free:
            return "another run is working."
        if not all(stage.is_settled(project) for stage in (CONSOLIDATED_ENTITIES, GATED_DECISIONS)):
            return "the graph is behind the documents, the settings or the rules too."
        try:
            for stage in (CONSOLIDATED_ENTITIES, GATED_DECISIONS, GRAPH_PROJECTION):
                if stage.is_stale(project):
                    stage.refresh(project)
        except KgError as error:
            return str(error)
    return None
