"""Relations between names, by the patterns: from a verb, or from how the names stand to each other."""

from kg_pipeline.deferred import deferred_modules

__getattr__ = deferred_modules(__name__)
