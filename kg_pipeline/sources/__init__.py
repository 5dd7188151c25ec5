"""Files to documents, and documents to chunks."""

from kg_pipeline.deferred import deferred_modules

__getattr__ = deferred_modules(__name__)
