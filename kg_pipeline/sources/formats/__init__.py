"""A reader for each format. `sources.readers` says which takes which file."""

from kg_pipeline.deferred import deferred_modules

__getattr__ = deferred_modules(__name__)
