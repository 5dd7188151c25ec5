"""The default store: the published tables themselves, and an adjacency index in memory."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from kg_pipeline.publish.stores.ports import NODE_COLUMNS, numbered
from kg_pipeline.schema.tables import SCHEMAS
from kg_pipeline.store.derived import Derived, Receipt


class EmbeddedStore:
    def __init__(self, derived: Derived) -> None:
        self._derived = derived

    def write(self, state: Receipt, last: Receipt) -> Receipt:
        return Receipt("")

    def read(self, manifest: Receipt) -> "EmbeddedGraph":
        def read(table: str, *columns: str) -> pl.DataFrame:
            return self._derived.read(manifest, table, lambda rows: rows.select(columns))

        nodes = read("entities", *NODE_COLUMNS).sort("id")
        edges = numbered(read("edges", "src", "tgt").with_row_index("place"), nodes).sort("src", "place")
        places, codes = edges.drop_in_place("place"), pl.Categorical(pl.Categories("graph"))
        # A column at a time, and as codes: a million edges of plain texts take five times the memory.
        for name in (name for name in SCHEMAS["edges"] if name not in ("src", "tgt")):
            column = read("edges", name).to_series()
            column = column.cast(codes) if column.dtype == pl.String and name != "id" else column
            edges = edges.with_columns(column.rechunk().gather(places))
        return EmbeddedGraph(nodes.rechunk(), edges.rechunk())


class EmbeddedGraph:
    def __init__(self, nodes: pl.DataFrame, edges: pl.DataFrame) -> None:
        """`edges` is sorted by `src`."""
        self.nodes, self._edges = nodes, edges
        self._src, self._tgt = edges["src"].to_numpy(), edges["tgt"].to_numpy()
        self._by_tgt = edges["tgt"].arg_sort().to_numpy()
        self._out, self._in = (
            np.concatenate([[0], np.bincount(ends, minlength=nodes.height).cumsum()]) for ends in (self._src, self._tgt)
        )

    def touching(self, nodes: np.ndarray, columns: Sequence[str]) -> pl.DataFrame:
        incoming = self._by_tgt[_runs(self._in, nodes)]
        from_outside = incoming[~self._mask(nodes)[self._src[incoming]]]
        return self._edges[["src", "tgt", *columns]][np.concatenate([_runs(self._out, nodes), from_outside])]

    def between(self, nodes: np.ndarray) -> pl.DataFrame:
        outgoing = _runs(self._out, nodes)
        inside: np.ndarray = outgoing[self._mask(nodes)[self._tgt[outgoing]]]
        return self._edges[inside]

    def _mask(self, nodes: np.ndarray) -> np.ndarray:
        mask = np.zeros(self.nodes.height, bool)
        mask[nodes] = True
        return mask


def _runs(starts: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Every position from each node's start up to the next node's."""
    firsts = starts[nodes]
    lengths = starts[nodes + 1] - firsts
    return np.asarray(np.repeat(firsts - lengths.cumsum() + lengths, lengths) + np.arange(lengths.sum()), np.uint32)
