"""A governed knowledge graph from what a team writes and says. These names are the whole public API."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kg_pipeline.api.workspace import Workspace
    from kg_pipeline.schema.errors import ConflictError, KgError, NoGraphError, NotFoundError
    from kg_pipeline.schema.reports import Estimate, Pass, Problem, Progress, RunReport, Status
    from kg_pipeline.schema.results import Page
else:

    def __getattr__(name: str) -> object:
        """On first use, since `kg` has to import this package before it can take charge of Ctrl-C."""
        for home in ("schema.errors", "schema.reports", "api.workspace", "schema.results"):
            if name in __all__ and hasattr(module := import_module(f"{__name__}.{home}"), name):
                return getattr(module, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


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
