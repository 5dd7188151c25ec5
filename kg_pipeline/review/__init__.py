"""What people and programs decide: judgements, emits, the queue, what-if, and drafts of rules and ontologies."""

from kg_pipeline.deferred import deferred_modules

__getattr__ = deferred_modules(__name__)
