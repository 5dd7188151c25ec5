"""One stage on its own, as an orchestrator asks for it: in any selection, and perhaps with nothing to do."""

from dataclasses import asdict
from typing import NamedTuple
from weakref import WeakSet

from kg_pipeline.engine.hashes import save_hashes
from kg_pipeline.engine.plan import STAGES
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stage import Stage, require
from kg_pipeline.engine.stages.consolidated_entities import CONSOLIDATED_ENTITIES
from kg_pipeline.engine.stages.gated_decisions import GATED_DECISIONS
from kg_pipeline.engine.stages.source_documents import SOURCE_DOCUMENTS
from kg_pipeline.engine.stages.vector_projection import VECTOR_PROJECTION
from kg_pipeline.engine.stamps import take_stamps
from kg_pipeline.engine.unattended import holds_vectors
from kg_pipeline.schema.reports import Spending
from kg_pipeline.store.derived import Receipt
from kg_pipeline.store.locks import run_lock

_OF_ONE_BUILD = {"added", "changed", "removed", "moved", "extracted", "dropped", "queued", "embedded"}
_verified: WeakSet[Project] = WeakSet()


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
            take_stamps(project)
            save_hashes(project.paths)
        return Step(receipt, is_due)
