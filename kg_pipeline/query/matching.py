"""How well each passage, entity or decision matches a text, by keywords and by meaning."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from kg_pipeline.models.embeddings import search_model
from kg_pipeline.publish.keywords import Keywords, terms_of, words_of
from kg_pipeline.publish.searchable import Kind
from kg_pipeline.publish.stores.stores import open_store
from kg_pipeline.query.snapshot import Snapshot
from kg_pipeline.schema.errors import ModelUnavailableError, StoreError
from kg_pipeline.schema.progress import Progress
from kg_pipeline.store.derived import Derived
from kg_pipeline.text.english import FUNCTION_WORDS
from kg_pipeline.text.unicode import storable

_DEPTH = 200
_MOST_NAMED = 2000
"""A filter that leaves no more rows than this names them to the store. Otherwise the store is asked for more hits."""


class Matches(NamedTuple):
    """Each array has a place for every row of the table. Rows that a filter left out have 0."""

    keywords: np.ndarray
    """BM25."""
    meaning: np.ndarray
    """The cosine, for the nearest."""

    @property
    def fused(self) -> np.ndarray:
        """Each score as a share of its best. What is not among the nearest is at most as near as the last."""
        fused = self.keywords / max(self.keywords.max(initial=0), 1e-9)
        if (near := self.meaning[self.meaning > 0]).size:
            fused += np.where(self.meaning > 0, self.meaning, near.min() * (self.keywords > 0)) / near.max()
        return np.asarray(fused)

    def ways(self, row: int) -> list[str]:
        return [way for way in self._fields if getattr(self, way)[row] > 0]


def terms_in(query: str) -> list[str]:
    """Without words such as "the", unless it has no others."""
    words = words_of(query)
    return terms_of([word for word in words if word not in FUNCTION_WORDS] or words)


def keywords_of(snapshot: Snapshot, kind: Kind) -> Keywords:
    keys, terms = f"{kind}_keys", f"{kind}_terms"
    height = snapshot.manifest.counts[kind]
    return snapshot.kept(
        ("keywords", kind), [keys, terms, kind], lambda: Keywords(snapshot[keys], snapshot.rows(terms), height)
    )


def match(
    snapshot: Snapshot, kind: Kind, query: str, allowed: np.ndarray, k: int, progress: Progress, exact: bool = False
) -> Matches:
    """`allowed` says for each row whether it may be found."""
    meaning = np.zeros(allowed.size)
    if index := _vectors(snapshot, kind, progress):
        keys = snapshot[f"{kind}_keys"]
        wanted = keys if allowed.all() else keys.filter(allowed[keys["row"].to_numpy()])
        if wanted.height:
            with or_keywords_alone(progress):
                found = _nearest(snapshot, index, kind, query, wanted, keys.height, max(_DEPTH, 2 * k), progress, exact)
                meaning[found["row"].to_numpy()] = found["score"].to_numpy().clip(0)
    return Matches(keywords_of(snapshot, kind).scores(terms_in(query)) * allowed, meaning)


@contextmanager
def or_keywords_alone(progress: Progress) -> Iterator[None]:
    """The keywords are published with the graph, so they still answer when the store or the model is down."""
    try:
        yield
    except (ModelUnavailableError, StoreError) as error:
        progress.note(f"This goes by keywords alone. {error}")


def _vectors(snapshot: Snapshot, kind: Kind, progress: Progress) -> dict[str, Any] | None:
    receipt = Derived(snapshot.paths).receipt("vector_projection")
    if not receipt or not receipt.details or (not receipt.inputs and not receipt.details["store"]):
        progress.note("There are no vectors yet, so this goes by keywords alone. See `kg status`.")
        return None
    if not (index := receipt.details)["store"]:
        return None
    if index["versions"][kind] != snapshot.manifest.details["keywords"][kind]["version"]:
        progress.note(f"The vectors lag behind the graph, so recent {kind} match by keywords alone. See `kg status`.")
    return index if kind in index["spaces"] else None


def _nearest(
    snapshot: Snapshot,
    index: dict[str, Any],
    kind: Kind,
    query: str,
    wanted: pl.DataFrame,
    total: int,
    depth: int,
    progress: Progress,
    exact: bool,
) -> pl.DataFrame:
    embedder = search_model(snapshot.paths.root, index["model"], index["server"], progress)
    assert embedder
    vector = embedder.embed([storable(query)])[0]
    store = snapshot.shelf.get("vectors", index, lambda: open_store(index["store"], snapshot.paths))
    named = wanted["key"].unique().to_list() if wanted.height <= _MOST_NAMED and wanted.height < total else None
    # Enough for half the usual depth to pass the filter.
    limit = depth if named else max(depth, min(depth * total // (2 * wanted.height), total))
    scores = store.nearest(index["spaces"][kind], vector, limit, named, exact)
    hits = pl.DataFrame({"key": scores.keys(), "score": scores.values()}, {"key": pl.String, "score": pl.Float64})
    # This also drops whatever lagging vectors hold and the published tables do not.
    return wanted.join(hits, on="key")
