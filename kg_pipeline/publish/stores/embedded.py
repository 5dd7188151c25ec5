"""The default store: the published tables themselves, and an adjacency index in memory for each part of the edges."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from kg_pipeline.publish.stores.ports import NODE_COLUMNS
from kg_pipeline.schema.patches import GONE, Part, Patched, stretches
from kg_pipeline.schema.tables import SCHEMAS
from kg_pipeline.store.derived import Derived, Receipt, Shelf


class EmbeddedStore:
    def __init__(self, derived: Derived) -> None:
        self._derived = derived

    def write(self, state: Receipt, last: Receipt) -> Receipt:
        return Receipt("")

    def read(self, manifest: Receipt, shelf: Shelf) -> "EmbeddedGraph":
        entities, *changed = self._derived.parts(manifest, "entities")
        edges, *patch = self._derived.parts(manifest, "edges")
        known = shelf.get(
            "nodes", entities.generation, lambda: entities.columns(*NODE_COLUMNS).with_row_index("row").sort("id")
        )
        nodes = Patched(known.drop("row"), np.arange(known.height, dtype=np.int32))
        for part in changed:
            is_gone = pl.Series(entities.places[known["row"].to_numpy()] == GONE)
            nodes = nodes.replacing(is_gone, part.columns(*NODE_COLUMNS), ["id"])
        rows = nodes.rows.rechunk()

        base = shelf.get("adjacency", edges.generation, lambda: _Adjacency(edges))
        # The base's ends are looked up among the base's nodes once, and then only the nodes that have changed.
        had = shelf.get("ends", (edges.generation, entities.generation), lambda: _places(base.ids, known["id"]))
        ends = _inverse(nodes.origins, known.height)[had]
        ends[_places(rows["id"].gather(nodes.added), base.ids)[:-1]] = nodes.added
        layers = [_Layer.of(base, edges, ends, rows.height)]
        for part in patch:
            recent = _Adjacency(part)
            layers.append(_Layer.of(recent, part, _places(recent.ids, rows["id"]), rows.height))
        return EmbeddedGraph(rows, layers)


class _Adjacency:
    """Edges whose ends go by their places in `ids`. A null end has the place after the last."""

    def __init__(self, part: Part) -> None:
        ends = part.columns("src", "tgt")
        self.ids = pl.concat(ends.get_columns()).drop_nulls().unique().sort()
        src, tgt = (_places(end, self.ids)[:-1] % (len(self.ids) + 1) for end in ends)
        self.rows = np.argsort(src, kind="stable").astype(np.uint32)
        self.src, self.tgt = src[self.rows], tgt[self.rows]
        self.by_tgt = np.argsort(self.tgt, kind="stable").astype(np.uint32)
        self.outgoing, self.incoming = (
            np.concatenate([[0], np.bincount(end, minlength=len(self.ids)).cumsum()]) for end in (src, tgt)
        )
        names = [name for name in SCHEMAS["edges"] if name not in ("src", "tgt")]
        # A column at a time, and as codes: a million edges of plain texts take five times the memory.
        self.edges = pl.DataFrame(_coded(part.columns(name).to_series()).rechunk().gather(self.rows) for name in names)


def _coded(column: pl.Series) -> pl.Series:
    is_repeated = column.dtype == pl.String and column.name != "id"
    return column.cast(pl.Categorical(pl.Categories("graph"))) if is_repeated else column


class _Layer(NamedTuple):
    """A part of the edges, as one state has it."""

    adjacency: _Adjacency
    is_there: np.ndarray
    """For each edge."""
    nodes: np.ndarray
    """For each of the `ids`."""
    ends: np.ndarray
    """For each node, its place among the `ids`."""

    @classmethod
    def of(cls, index: _Adjacency, part: Part, nodes: np.ndarray, height: int) -> "_Layer":
        nodes[GONE] = GONE
        return cls(index, part.places[index.rows] != GONE, nodes, _inverse(nodes, height))

    def around(self, nodes: np.ndarray, starts: np.ndarray) -> np.ndarray:
        ends = (ends := self.ends[nodes])[ends != GONE]
        return stretches(starts[ends], starts[ends + 1] - starts[ends])

    def edges(self, rows: np.ndarray, columns: Sequence[str]) -> pl.DataFrame:
        """An edge that lacks an end goes."""
        src, tgt = self.nodes[self.adjacency.src[rows]], self.nodes[self.adjacency.tgt[rows]]
        stays = self.is_there[rows] & (src != GONE) & (tgt != GONE)
        ends = pl.DataFrame({"src": src[stays].astype(np.uint32), "tgt": tgt[stays].astype(np.uint32)})
        return ends.hstack(self.adjacency.edges[list(columns)][rows[stays].astype(np.uint32)]) if columns else ends


class EmbeddedGraph:
    def __init__(self, nodes: pl.DataFrame, layers: Iterable[_Layer]) -> None:
        self.nodes, self._layers = nodes, list(layers)

    def touching(self, nodes: np.ndarray, columns: Sequence[str]) -> pl.DataFrame:
        is_among, found = self._mask(nodes), []
        for layer in self._layers:
            incoming = layer.adjacency.by_tgt[layer.around(nodes, layer.adjacency.incoming)]
            from_outside = incoming[~is_among[layer.nodes[layer.adjacency.src[incoming]]]]
            found.append(
                layer.edges(np.concatenate([layer.around(nodes, layer.adjacency.outgoing), from_outside]), columns)
            )
        return pl.concat(found)

    def between(self, nodes: np.ndarray) -> pl.DataFrame:
        is_among, found = self._mask(nodes), []
        for layer in self._layers:
            outgoing = layer.around(nodes, layer.adjacency.outgoing)
            inside = outgoing[is_among[layer.nodes[layer.adjacency.tgt[outgoing]]]]
            found.append(layer.edges(inside, layer.adjacency.edges.columns))
        return pl.concat(found)

    def _mask(self, nodes: np.ndarray) -> np.ndarray:
        mask = np.zeros(self.nodes.height + 1, bool)
        mask[nodes] = True
        return mask


def _places(ids: pl.Series, ordered: pl.Series) -> np.ndarray:
    """Where each is in the other, or `GONE`; and one more `GONE`, for `GONE` itself to lead to."""
    if len(ids) > len(ordered) // 20:
        found = ids.replace_strict(ordered, np.arange(len(ordered)), default=GONE, return_dtype=pl.Int32).to_numpy()
    else:
        at = ordered.search_sorted(ids).to_numpy().clip(max=max(len(ordered) - 1, 0)).astype(np.int32)
        found = np.where(ordered.gather(at).eq_missing(ids).to_numpy(), at, GONE)
    return np.append(found, GONE).astype(np.int32)


def _inverse(places: np.ndarray, height: int) -> np.ndarray:
    """For each place, which of these it is. It ends with a `GONE` too."""
    inverse = np.full(height + 1, GONE, np.int32)
    inverse[places] = np.arange(len(places), dtype=np.int32)
    inverse[GONE] = GONE
    return inverse
