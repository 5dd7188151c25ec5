"""One whole published state."""

from collections.abc import Callable
from typing import TypeVar

import polars as pl

from kg_pipeline.model.errors import KgError
from kg_pipeline.model.tables import Tables, table
from kg_pipeline.storage.derived import Derived, Receipt
from kg_pipeline.storage.log import Log
from kg_pipeline.storage.paths import Paths

T = TypeVar("T")


class Snapshot:
    def __init__(self, paths: Paths, manifest: Receipt) -> None:
        self.paths = paths
        self.manifest = manifest
        self._tables: dict[str, pl.DataFrame] = {}

    def __getitem__(self, name: str) -> pl.DataFrame:
        if name not in self._tables:
            self._tables[name] = Derived(self.paths).read(self.manifest, name) if self.manifest.tables else table(name)
        return self._tables[name]

    def replacing(self, tables: Tables) -> "Snapshot":
        other = Snapshot(self.paths, self.manifest)
        other._tables = self._tables | tables
        return other


def ask(paths: Paths, question: Callable[[Snapshot], T], *, or_empty: bool = False) -> T:
    """Answer from the published state; if a run replaces it meanwhile, start again on the new one."""
    derived, log = Derived(paths), Log(paths)
    # Asked twice, since a swap between reading a manifest and checking its files makes it look incomplete.
    while manifest := derived.receipt("graph_projection") or derived.receipt("graph_projection"):
        try:
            return question(Snapshot(paths, manifest))
        except FileNotFoundError:
            if derived.receipt("graph_projection") == manifest:
                raise
    if or_empty:
        return question(Snapshot(paths, Receipt("")))
    command = "`kg run`, or `kg rebuild` to use the log alone" if log.exists() else "`kg run`"
    raise KgError(f"{paths.root} has no graph yet. Build it with {command}.")
