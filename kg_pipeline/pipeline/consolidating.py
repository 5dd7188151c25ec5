"""`consolidated_entities`: a pure function of the log and the threshold."""

from kg_pipeline.pipeline.project import Project
from kg_pipeline.pipeline.stage import Stage, fingerprint
from kg_pipeline.storage.derived import Receipt


def _inputs(project: Project) -> str:
    return fingerprint(project.log.head("activations"), project.settings.consolidation.model_dump())


def _build(project: Project) -> Receipt:
    from kg_pipeline.consolidation.consolidate import consolidate
    from kg_pipeline.storage.replay import replay

    inputs = _inputs(project)
    documents, passages, findings = replay(project.log)
    tables = {"documents": documents, "passages": passages}
    tables |= consolidate(documents, findings, project.settings.consolidation)
    counts = {name: frame.height for name, frame in tables.items()}
    return Receipt(inputs, project.derived.write(tables), counts | {"stale_documents": int(documents["stale"].sum())})


CONSOLIDATED_ENTITIES = Stage("consolidated_entities", "extracted_events", _inputs, _build)
