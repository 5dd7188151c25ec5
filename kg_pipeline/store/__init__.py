"""A workspace on disk: its paths, its log, its derived tables and its locks."""

from kg_pipeline.deferred import deferred_modules

__getattr__ = deferred_modules(__name__)
