"""One module for each stage, named as its asset is."""

from kg_pipeline.deferred import deferred_modules

__getattr__ = deferred_modules(__name__)
