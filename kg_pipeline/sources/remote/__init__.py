"""Sources that live in a service: one connector each, and the mirror that they fill."""

from kg_pipeline.deferred import deferred_modules

__getattr__ = deferred_modules(__name__)
