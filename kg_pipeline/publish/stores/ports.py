"""What a graph store and a vector store do, and what their adapters share. An idle run loads it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import PackageNotFoundError, version
from itertools import product
from typing import TYPE_CHECKING, Protocol

from kg_pipeline.deferred import np, pl
from kg_pipeline.schema.errors import StoreError
from kg_pipeline.store.derived import Receipt, Shelf

if TYPE_CHECKING:
    from kg_pipeline.models.embeddings import Embedder

LADYBUG_FILE = "graph.lbug"
NODE_COLUMNS = ("id", "name", "type", "mentions")
INDEXED_FROM = 20_000
"""Below this many rows, comparing with all of them takes a few milliseconds, and misses nothing."""
_TEXTS_PER_CALL, _ROWS_PER_ROUND = 128, 2048


class Graph(Protocol):
    """One published state, which never changes. Threads may share it.

    A node goes by its row in `nodes`, in `src` and `tgt` too, so that a walk past a hub compares no texts. Edges have
    the other columns of the `edges` table, texts perhaps as categories, and come once each, in no particular order.
    """

    nodes: pl.DataFrame
    """`NODE_COLUMNS`, sorted by id."""

    def touching(self, nodes: np.ndarray, columns: Sequence[str]) -> pl.DataFrame:
        """`src`, `tgt` and the given columns of the edges with an end among these distinct nodes."""

    def between(self, nodes: np.ndarray) -> pl.DataFrame:
        """The edges with both ends among these distinct nodes."""


class GraphStore(Protocol):
    """One workspace's graph. A store that cannot do as asked raises StoreError."""

    def write(self, state: Receipt, last: Receipt) -> Receipt:
        """Hold the state's entities, and the edges between them, leaving what `last` published as it is.

        Returns the files for the manifest to pin, and the details to find under "graph" in the next `last`.
        """

    def read(self, manifest: Receipt, shelf: Shelf) -> Graph:
        """Raises FileNotFoundError if a run has cleaned that state up. `shelf` keeps what may serve the next state."""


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


class VectorStore(Protocol):
    """One workspace's vectors by key, in named spaces. A store that cannot do as asked raises StoreError.

    A key is its text's hash, so a row is right for as long as it is there, and readers need no version of a space.
    """

    def spaces(self) -> set[str]: ...

    def keys(self, space: str) -> set[str]:
        """Empty if there is no such space."""

    def put(self, space: str, keys: Sequence[str], vectors: np.ndarray) -> None:
        """Add rows under keys that the space lacks. The first ones make the space, and set its dimension."""

    def delete(self, space: str, keys: Sequence[str]) -> None: ...

    def nearest(
        self, space: str, vector: np.ndarray, limit: int, among: Sequence[str] | None = None, exact: bool = False
    ) -> dict[str, float]:
        """Keys with their dot products, best first. The index is not used with `among` or `exact`."""

    def tidy(self, space: str) -> None:
        """Compact a space, and index a large one, if that is due."""

    def scrub(self, space: str) -> None:
        """Write a space again, so that no file has a row that was deleted."""

    def drop(self, space: str) -> None: ...

    def close(self) -> None: ...


def check_dimension(space: str, held: int, given: int) -> None:
    if held != given:
        raise StoreError(
            f"The vectors of {space} have {held} dimensions, and the search model now gives {given}. Run `kg rebuild`."
        )


def fill(
    store: VectorStore, texts: Mapping[str, pl.DataFrame], embedder: Embedder, tell: Callable[[int], None]
) -> None:
    """Embed the `words` that each space lacks, under their `key`. `tell` is given how many more are done.

    Each round takes the same share of every space, and keys are in no order of length. So the pace is even, although
    a passage takes ten times as long as a name.
    """
    shuffled = {space: some.sort("key") for space, some in texts.items()}
    rounds = rounds_for(sum(some.height for some in texts.values()))
    for n, (space, some) in product(range(rounds), shuffled.items()):
        if (part := some[n * some.height // rounds : (n + 1) * some.height // rounds]).height:
            store.put(space, part["key"].to_list(), embed_all(embedder, part["words"].to_list(), tell))


def rounds_for(texts: int) -> int:
    return -(-texts // _ROWS_PER_ROUND)


def embed_all(embedder: Embedder, texts: Sequence[str], advance: Callable[[int], None]) -> np.ndarray:
    parts = []
    for start in range(0, len(texts), _TEXTS_PER_CALL):
        parts.append(embedder.embed(texts[start : start + _TEXTS_PER_CALL]))
        advance(len(parts[-1]))
    return np.concatenate(parts)
