"""Search by keywords and by meaning at once."""

import json
from collections import defaultdict

import polars as pl

from kg_pipeline.model.errors import KgError
from kg_pipeline.model.progress import Progress
from kg_pipeline.pipeline.publishing import search_model, vector_store
from kg_pipeline.projections.vectors import Kind, searchable
from kg_pipeline.query.as_of import decisions_on, entities_on, written_by
from kg_pipeline.query.listings import Row, with_evidence
from kg_pipeline.query.snapshot import Snapshot
from kg_pipeline.storage.derived import Derived

_FUSION = 60
"""The usual constant of reciprocal rank fusion."""


def search(snapshot: Snapshot, query: str, k: int, kind: Kind, progress: Progress, day: str | None = None) -> list[Row]:
    paths = snapshot.paths
    index = Derived(paths).receipt("vector_projection")
    store = vector_store(paths, index.details["model"], index.details["server"]) if index and index.details else None
    if not index or not store or not store.has(kind):
        raise KgError("The search model has no index yet. `kg run` builds it; `kg status` says what is in its way.")
    if index.details["graph"] != snapshot.manifest.inputs:
        progress.note("The search index lags behind the graph, so recent text is not found. See `kg status`.")
    embedder = search_model(paths.root, index.details["model"], index.details["server"], progress)
    scores: dict[str, float] = defaultdict(float)
    findable = searchable(kind, _as_of(snapshot, kind, day))
    keys, everything = set(findable["key"]), snapshot[kind].height
    depth = max(50, 4 * min(k, everything))
    # The index knows no dates, and all its best hits may be from later documents.
    for ranking in store.search(
        kind, index.details["versions"][kind], query, embedder, depth + everything - findable.height
    ):
        # This also drops whatever a lagging index holds and the published tables do not.
        for rank, key in enumerate([key for key in ranking if key in keys][:depth], 1):
            scores[key] += 1 / (_FUSION + rank)
    ranked = pl.DataFrame(
        {"key": list(scores), "score": list(scores.values())}, {"key": pl.String, "score": pl.Float64}
    )
    hits = findable.join(ranked, on="key", maintain_order="left").drop("key", "words")
    hits = hits.sort("score", descending=True, maintain_order=True).head(min(k, hits.height))
    if kind == "entities":
        return [hit | {"properties": json.loads(hit["properties"])} for hit in hits.to_dicts()]
    rows = with_evidence(snapshot, hits, ("src", "tgt") if kind == "decisions" else ())
    return [{name: value for name, value in row.items() if name != "quote"} for row in rows]


def _as_of(snapshot: Snapshot, kind: Kind, day: str | None) -> pl.DataFrame:
    if kind == "entities":
        return entities_on(snapshot, day)
    rows = snapshot[kind].filter(written_by(snapshot, day))
    return decisions_on(rows, day) if kind == "decisions" else rows
