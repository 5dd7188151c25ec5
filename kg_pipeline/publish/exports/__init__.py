"""The published state as files for other tools: the tables, and the graph in one module a format."""

from kg_pipeline.deferred import deferred_modules

__getattr__ = deferred_modules(__name__)
