"""Tools for agents, over the Model Context Protocol."""

from kg_pipeline.deferred import deferred_modules

__getattr__ = deferred_modules(__name__)
