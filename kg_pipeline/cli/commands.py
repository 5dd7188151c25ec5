"""The `kg` group with all of its commands."""

# Importing these adds their commands.
from kg_pipeline.cli import build, operate, read, review, rules, serve  # noqa: F401
from kg_pipeline.cli.app import main

__all__ = ["main"]
