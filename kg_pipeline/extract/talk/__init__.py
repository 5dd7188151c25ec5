"""Decisions, tasks and events by the patterns: those that their author marked, and those that are plainly said."""

from kg_pipeline.deferred import deferred_modules

__getattr__ = deferred_modules(__name__)
