"""The stages in the order that data flows, and which of them have work to do."""

from collections.abc import Collection
from dataclasses import asdict
from typing import NamedTuple
from weakref import WeakSet

from kg_pipeline.engine.hashes import save_hashes
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stage import Stage, require, state_of
from kg_pipeline.engine.stages.consolidated_entities import CONSOLIDATED_ENTITIES
from kg_pipeline.engine.stages.extracted_events import EXTRACTED_EVENTS
from kg_pipeline.engine.stages.gated_decisions import GATED_DECISIONS
from kg_pipeline.engine.stages.graph_projection import GRAPH_PROJECTION
from kg_pipeline.engine.stages.source_documents import SOURCE_DOCUMENTS
from kg_pipeline.engine.stages.vector_projection import VECTOR_PROJECTION
from kg_pipeline.engine.unattended import holds_vectors
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.reports import Spending
from kg_pipeline.store.derived import Receipt
from kg_pipeline.store.locks import run_lock, run_lock_if_free

WRITING = (SOURCE_DOCUMENTS, EXTRACTED_EVENTS)
"""These read files and models, and add to the log."""
DERIVING = (CONSOLIDATED_ENTITIES, GATED_DECISIONS, GRAPH_PROJECTION, VECTOR_PROJECTION)
"""These need only the log and the settings."""
STAGES = (*WRITING, *DERIVING)
SETTINGS = [(stage.name, setting) for stage in STAGES for setting in stage.settings]
_OF_ONE_BUILD = {"added", "changed", "removed", "moved", "extracted", "dropped", "queued", "embedded"}
_verified: WeakSet[Project] = WeakSet()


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


class Step(NamedTuple):
    receipt: Receipt
    was_built: bool

    def figures(self) -> dict[str, float]:
        """Sizes, and what this step did and spent, so that a sum over steps counts nothing twice."""
        figures: dict[str, float] = dict(self.receipt.counts)
        if "llm" in self.receipt.details:
            spent = self.receipt.details["llm"]
            figures |= {f"llm_{name}": spent[name] for name in asdict(Spending()) if spent[name] is not None}
        if self.was_built:
            return figures
        for part, whole in (("unchanged", "documents"), ("reused", "chunks")):
            if part in figures:
                figures[part] = figures[whole]
        # Times nought keeps a cost a float.
        return {name: n * 0 if name in _OF_ONE_BUILD or name.startswith("llm_") else n for name, n in figures.items()}


def take_step(project: Project, stage: Stage) -> Step:
    if project.is_planned:
        return Step(stage.refresh(project), was_built=True)
    with run_lock(project.paths, project.progress):
        for earlier in STAGES[: STAGES.index(stage)]:
            if earlier in (CONSOLIDATED_ENTITIES, GATED_DECISIONS):
                require(project, earlier)
        if stage is VECTOR_PROJECTION and holds_vectors(project):
            return Step(Receipt("waiting", counts={"embedded": 0}), was_built=False)
        # What workers have done for this run has to be committed.
        is_due = stage.is_stale(project) or (stage.name == "extracted_events" and project.round is not None)
        if is_due and project not in _verified:
            project.log.verify()
            _verified.add(project)
        receipt = stage.refresh(project) if is_due else project.last(stage.name)
        if stage is SOURCE_DOCUMENTS:
            save_hashes(project.paths)
        return Step(receipt, is_due)
