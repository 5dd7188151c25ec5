"""A governed knowledge graph from what a team writes and says. These names are the whole public API."""

from kg_pipeline.model.errors import ConflictError, KgError, NoGraphError, NotFoundError
from kg_pipeline.model.pages import Page
from kg_pipeline.model.progress import Progress
from kg_pipeline.model.reports import Estimate, Pass, Problem, RunReport, Status
from kg_pipeline.workspace import Workspace

__all__ = [
    "ConflictError",
    "Estimate",
    "KgError",
    "NoGraphError",
    "NotFoundError",
    "Page",
    "Pass",
    "Problem",
    "Progress",
    "RunReport",
    "Status",
    "Workspace",
]
