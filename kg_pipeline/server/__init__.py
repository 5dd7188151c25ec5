"""The HTTP API, the explorer and the MCP tools: thin layers over `Workspace`."""

from kg_pipeline.deferred import deferred_modules

__getattr__ = deferred_modules(__name__)
