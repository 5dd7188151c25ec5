"""The `kg` group with all of its commands."""

# Importing these adds their commands.
from kg_pipeline.cli import build, emit, log, read, review, rules, serve, walk, why  # noqa: F401
from kg_pipeline.cli.app import main

__all__ = ["main"]
