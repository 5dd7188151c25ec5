"""The command line: a thin layer over `Workspace`."""

from kg_pipeline.cli.commands import main

__all__ = ["main"]
