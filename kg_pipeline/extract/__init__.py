"""Chunks to findings: mentions, relations, decisions and records."""

from kg_pipeline.deferred import deferred_modules

__getattr__ = deferred_modules(__name__)
