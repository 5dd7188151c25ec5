"""Questions to the published graph."""

from kg_pipeline.deferred import deferred_modules

__getattr__ = deferred_modules(__name__)
