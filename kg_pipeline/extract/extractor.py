"""What every extractor of chunks offers."""

from typing import Protocol

from kg_pipeline.schema.documents import Chunk, Document
from kg_pipeline.schema.findings import Findings
from kg_pipeline.schema.ids import digest

View = tuple[str, ...]
"""All that an extractor is shown of a chunk. It gets nothing else, so a view's hash can stand for its findings."""


class ExtractionError(Exception):
    """A chunk could not be extracted this time. The message is for the user."""


class Extractor(Protocol):
    method: str
    model: str
    version: str
    """Changes whenever the same view may give other findings."""

    def view(self, document: Document, chunk: Chunk) -> View | None:
        """None if the chunk cannot hold anything for this extractor."""

    def prepare(self) -> None:
        """Load what `extract` needs. Not called when every view is in the log already."""

    def extract(self, view: View) -> Findings:
        """Called from several threads at once."""


def identity(extractor: Extractor) -> tuple[str, str, str]:
    return extractor.method, extractor.model, extractor.version


def key_of(extractor: Extractor, view: View) -> str:
    return digest(identity(extractor), view)
