"""The extractor that runs the model of talk."""

from kg_pipeline.extract.extractor import View, heading_role, view_of_talk
from kg_pipeline.extract.talk import learned
from kg_pipeline.models import talk
from kg_pipeline.models.loading import TALK
from kg_pipeline.schema.documents import Chunk, Document
from kg_pipeline.schema.findings import Findings
from kg_pipeline.schema.reports import Progress
from kg_pipeline.text.markers import STATUSES


class TalkReader:
    method = "talk"
    model = TALK
    version = "3"

    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    def view(self, document: Document, chunk: Chunk) -> View:
        return *view_of_talk(document, chunk), STATUSES.get(heading_role(chunk), "")

    def prepare(self) -> None:
        self._model = talk.load_talk(self.model, self._progress)

    def extract(self, view: View) -> Findings:
        return learned.find_in(view, self._model)
