"""What has failed in a workspace, and could succeed in a run that nobody asked for."""

from kg_pipeline.engine.outbox import WAITING, messages_of
from kg_pipeline.engine.plan import STAGES, with_following
from kg_pipeline.engine.stages.extracted_events import EXTRACTED_EVENTS
from kg_pipeline.engine.stages.graph_projection import GRAPH_PROJECTION
from kg_pipeline.engine.stages.source_documents import SOURCE_DOCUMENTS
from kg_pipeline.engine.unattended import Unattended


def stages_to_retry(project: Unattended) -> list[str]:
    receipts = {stage.name: project.last(stage.name) for stage in STAGES}
    failed = {name for name, receipt in receipts.items() if receipt.notices.get("failed")}
    # A file that cannot be read stays so until it changes, which the sensor sees.
    failed.discard(SOURCE_DOCUMENTS.name)
    if "llm" in project.settings.extraction.methods and not project.calls_left():
        failed.discard(EXTRACTED_EVENTS.name)
    verbs = {verb for verb, address in project.settings.actions if address}
    if verbs and verbs & set(messages_of(project.log).filter(state=WAITING)["verb"]):
        failed.add(GRAPH_PROJECTION.name)
    return with_following(project, failed)
