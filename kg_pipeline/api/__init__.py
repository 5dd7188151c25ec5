"""The Python API, and the process that catches up after its writes."""

from kg_pipeline.deferred import deferred_modules

__getattr__ = deferred_modules(__name__)
