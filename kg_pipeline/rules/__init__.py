"""The rule language, its concepts, and the gate that every decision passes."""

from kg_pipeline.deferred import deferred_modules

__getattr__ = deferred_modules(__name__)
