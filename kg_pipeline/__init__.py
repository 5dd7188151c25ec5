"""A governed knowledge graph from what a team writes and says. These names are the whole public API."""

from kg_pipeline.model.errors import KgError
from kg_pipeline.model.progress import Progress
from kg_pipeline.model.reports import Estimate, RunReport, Status
from kg_pipeline.workspace import Workspace

__all__ = ["Estimate", "KgError", "Progress", "RunReport", "Status", "Workspace"]
