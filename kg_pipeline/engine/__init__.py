"""Running the stages: what is stale, what each reads and writes, watching, and the outbox."""

from kg_pipeline.deferred import deferred_modules

__getattr__ = deferred_modules(__name__)
