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
    documents, passages, chunks, findings = replay(project.log)
    tables = {"documents": documents, "passages": passages}
    tables |= consolidate(documents, chunks, findings, project.settings.consolidation)
    counts = {name: frame.height for name, frame in tables.items()}
    counts["stale_documents"] = int(documents["stale"].sum())
    counts["tasks"] = tables["records"]["class"].to_list().count("Task")
    return Receipt(inputs, project.derived.write(tables), counts)


CONSOLIDATED_ENTITIES = Stage("consolidated_entities", "extracted_events", _inputs, _build)
