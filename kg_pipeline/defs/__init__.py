"""Dagster definitions: wiring only."""

from kg_pipeline.deferred import deferred_modules

__getattr__ = deferred_modules(__name__)
