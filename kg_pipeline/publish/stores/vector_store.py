"""What a vector store does, and how one is kept in step with the texts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Protocol

from kg_pipeline.deferred import np
from kg_pipeline.schema.errors import StoreError

if TYPE_CHECKING:
    from kg_pipeline.models.embeddings import Embedder

INDEXED_FROM = 20_000
"""Below this many rows, comparing with all of them takes a few milliseconds, and misses nothing."""
_TEXTS_PER_CALL, _ROWS_PER_WRITE = 128, 2048


class VectorStore(Protocol):
    """One workspace's vectors by key, in named spaces. A store that cannot do as asked raises StoreError.

    A key is its text's hash, so a row is right for as long as it is there, and readers need no version of a space.
    """

    def spaces(self) -> set[str]: ...

    def keys(self, space: str) -> set[str]:
        """Empty if there is no such space."""
        ...

    def put(self, space: str, keys: Sequence[str], vectors: np.ndarray) -> None:
        """Add or replace rows. The first ones make the space, and set its dimension."""
        ...

    def delete(self, space: str, keys: Sequence[str]) -> None: ...

    def nearest(
        self, space: str, vector: np.ndarray, limit: int, among: Sequence[str] | None = None, exact: bool = False
    ) -> dict[str, float]:
        """Keys with their dot products, best first. The index is not used with `among` or `exact`."""
        ...

    def tidy(self, space: str) -> None:
        """Compact a space, and index a large one, if that is due."""
        ...

    def scrub(self, space: str) -> None:
        """Write a space again, so that no file has a row that was deleted."""
        ...

    def is_indexed(self, space: str) -> bool: ...

    def drop(self, space: str) -> None: ...

    def close(self) -> None: ...


def check_dimension(space: str, held: int, given: int) -> None:
    if held != given:
        raise StoreError(
            f"The vectors of {space} have {held} dimensions, and the search model now gives {given}. Run `kg rebuild`."
        )


def bring_in_step(
    store: VectorStore, space: str, texts: dict[str, str], embedder: Embedder, tell: Callable[[int, int], None]
) -> int:
    """Make the space hold exactly these texts, by key. Returns how many had to be embedded."""
    held = store.keys(space)
    new = sorted(texts.keys() - held)
    done = 0

    def advance(count: int) -> None:
        nonlocal done
        tell(done := done + count, len(new))

    advance(0)
    for start in range(0, len(new), _ROWS_PER_WRITE):
        keys = new[start : start + _ROWS_PER_WRITE]
        store.put(space, keys, embed_all(embedder, [texts[key] for key in keys], advance))
    if gone := sorted(held - texts.keys()):
        store.delete(space, gone)
    if held or new:
        store.tidy(space)
    return len(new)


def embed_all(embedder: Embedder, texts: Sequence[str], advance: Callable[[int], None]) -> np.ndarray:
    parts = []
    for start in range(0, len(texts), _TEXTS_PER_CALL):
        parts.append(embedder.embed(texts[start : start + _TEXTS_PER_CALL]))
        advance(len(parts[-1]))
    return np.concatenate(parts)
