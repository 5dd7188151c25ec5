"""What a graph store does."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.metadata import PackageNotFoundError, version
from typing import TYPE_CHECKING, Protocol

from kg_pipeline.store.derived import Receipt

if TYPE_CHECKING:
    import numpy as np
    import polars as pl

LADYBUG_FILE = "graph.lbug"

NODE_COLUMNS = ("id", "name", "type", "mentions")


class Graph(Protocol):
    """One published state, which never changes. Threads may share it.

    A node goes by its row in `nodes`, in `src` and `tgt` too, so that a walk past a hub compares no texts. Edges have
    the other columns of the `edges` table, texts perhaps as categories, and come once each, in no particular order.
    """

    nodes: pl.DataFrame
    """`NODE_COLUMNS`, sorted by id."""

    def touching(self, nodes: np.ndarray, columns: Sequence[str]) -> pl.DataFrame:
        """`src`, `tgt` and the given columns of the edges with an end among these distinct nodes."""
        ...

    def between(self, nodes: np.ndarray) -> pl.DataFrame:
        """The edges with both ends among these distinct nodes."""
        ...


class GraphStore(Protocol):
    """One workspace's graph. A store that cannot do as asked raises StoreError."""

    def write(self, state: Receipt, last: Receipt) -> Receipt:
        """Hold the state's entities, and the edges between them, leaving what `last` published as it is.

        Returns the files for the manifest to pin, and the details to find under "graph" in the next `last`.
        """
        ...

    def read(self, manifest: Receipt) -> Graph:
        """Raises FileNotFoundError if a run has cleaned that state up."""
        ...


def numbered(edges: pl.DataFrame, nodes: pl.DataFrame) -> pl.DataFrame:
    """With rows of `nodes` in place of ids. An edge that lacks an end goes."""
    rows = nodes.select("id").with_row_index("row")
    for end in ("src", "tgt"):
        edges = edges.join(rows, left_on=end, right_on="id").drop(end).rename({"row": end})
    return edges


def release_of(name: str) -> str | None:
    """One release of Ladybug may not read another's file. This imports nothing."""
    try:
        return version("ladybug") if name == "ladybug" else None
    except PackageNotFoundError:
        return None
