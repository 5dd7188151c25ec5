"""Findings to entities and the facts between them."""

from kg_pipeline.deferred import deferred_modules

__getattr__ = deferred_modules(__name__)
