"""Where the graph and the vectors are kept: a port for each, and its adapters."""

from kg_pipeline.deferred import deferred_modules

__getattr__ = deferred_modules(__name__)
