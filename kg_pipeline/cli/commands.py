"""The `kg` group with all of its commands."""

# Importing these adds their commands.
from kg_pipeline.cli import (  # noqa: F401
    acting,
    agents,
    answering,
    asking,
    authoring,
    building,
    exporting,
    judging,
    keeping,
    ontology,
    operating,
    recalling,
    rules,
    searching,
    serving,
    trying,
    walking,
    watching,
    why,
)
from kg_pipeline.cli.app import main

__all__ = ["main"]
