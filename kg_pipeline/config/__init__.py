"""`kg.toml` and `ontology.toml`: loading them, and their error messages."""

from kg_pipeline.deferred import deferred_modules

__getattr__ = deferred_modules(__name__)
