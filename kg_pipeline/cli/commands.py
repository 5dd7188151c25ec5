"""The `kg` group with all of its commands."""

# Importing these adds their commands.
from kg_pipeline.cli import (
    agents,  # noqa: F401
    answering,  # noqa: F401
    authoring,  # noqa: F401
    exporting,  # noqa: F401
    ontology,  # noqa: F401
    operating,  # noqa: F401
    recalling,  # noqa: F401
    rules,  # noqa: F401
    searching,  # noqa: F401
    trying,  # noqa: F401
    watching,  # noqa: F401
    why,  # noqa: F401
)
from kg_pipeline.cli import build as building  # noqa: F401
from kg_pipeline.cli import emit as acting  # noqa: F401
from kg_pipeline.cli import log as keeping  # noqa: F401
from kg_pipeline.cli import read as asking  # noqa: F401
from kg_pipeline.cli import review as judging  # noqa: F401
from kg_pipeline.cli import serve as serving  # noqa: F401
from kg_pipeline.cli import walk as walking  # noqa: F401
from kg_pipeline.cli.app import main

__all__ = ["main"]
