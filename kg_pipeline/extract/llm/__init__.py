"""Extraction by a language model: ask, parse, validate, ground, and repair or split."""

from kg_pipeline.deferred import deferred_modules

__getattr__ = deferred_modules(__name__)
