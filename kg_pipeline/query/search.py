"""Search by keywords and by meaning at once, and then through the graph."""

import json
from collections import defaultdict

import polars as pl

from kg_pipeline.model.errors import KgError
from kg_pipeline.model.progress import Progress
from kg_pipeline.pipeline.publishing import search_model, vector_store
from kg_pipeline.projections.vectors import Kind, searchable
from kg_pipeline.query.as_of import decisions_on, entities_on, written_by
from kg_pipeline.query.hops import Hit, Hops, Scores, content_words
from kg_pipeline.query.listings import Row, with_evidence
from kg_pipeline.query.snapshot import Snapshot
from kg_pipeline.storage.derived import Derived

_DEPTH = 200


def search(
    snapshot: Snapshot,
    query: str,
    k: int,
    kind: Kind,
    progress: Progress,
    day: str | None = None,
    use_graph: bool = True,
) -> list[Row]:
    paths = snapshot.paths
    index = Derived(paths).receipt("vector_projection")
    store = vector_store(paths, index.details["model"], index.details["server"]) if index and index.details else None
    if not index or not store or not store.has(kind):
        raise KgError("The search model has no index yet. `kg run` builds it; `kg status` says what is in its way.")
    if index.details["graph"] != snapshot.manifest.inputs:
        progress.note("The search index lags behind the graph, so recent text is not found. See `kg status`.")
    embedder = search_model(paths.root, index.details["model"], index.details["server"], progress)
    findable = searchable(kind, _as_of(snapshot, kind, day))
    rows_of = defaultdict(list)
    for row, key in enumerate(findable["key"].to_list()):
        rows_of[key].append(row)
    # The index knows no dates, and all its best hits may be from later documents.
    limit = max(_DEPTH, 4 * min(k, findable.height)) + snapshot[kind].height - findable.height
    table = store.open(kind, index.details["versions"][kind])

    def by_row(scores: dict[str, float]) -> Scores:
        """This also drops whatever a lagging index holds and the published tables do not."""
        return {row: score for key, score in scores.items() for row in rows_of.get(key, ())}

    keywords = by_row(table.by_keywords(" ".join(content_words(query)) or query, limit))
    meaning = by_row(table.by_meaning(embedder.embed([query])[0], limit)) if embedder else {}
    direct = _fused(keywords, meaning)
    found = {row: Hit(score) for row, score in direct.items()}
    if kind == "passages" and use_graph and direct:
        best = max(keywords.values(), default=1)
        found = Hops(snapshot, findable).rank(
            query,
            direct,
            lambda words: {row: score / best for row, score in by_row(table.by_keywords(words, limit)).items()},
        )
    chosen = sorted(found, key=lambda row: (-found[row].score, row))[:k]
    hits = (
        findable[chosen]
        .drop("key", "words")
        .with_columns(score=pl.Series([found[row].score for row in chosen], dtype=pl.Float64))
    )
    if kind == "entities":
        return [hit | {"properties": json.loads(hit["properties"])} for hit in hits.to_dicts()]
    rows = with_evidence(snapshot, hits, ("src", "tgt") if kind == "decisions" else ())
    for hit, n in zip(rows, chosen, strict=True):
        del hit["quote"]
        source = found[n].source
        hit["matched"] = [way for way, scores in (("keywords", keywords), ("meaning", meaning)) if n in scores]
        hit["via"] = None if source is None else {"document": findable["document"][source], "name": found[n].through}
    return rows


def _fused(keywords: Scores, meaning: Scores) -> Scores:
    """Each score as a share of its ranking's best. What is not among the nearest is at most as near as the last."""
    best_words, best_meaning = (max(*scores.values(), 1e-9, 0) for scores in (keywords, meaning))
    farthest = min(meaning.values(), default=0)
    return {
        row: keywords.get(row, 0) / best_words + max(meaning.get(row, farthest), 0) / best_meaning
        for row in {*keywords, *meaning}
    }


def _as_of(snapshot: Snapshot, kind: Kind, day: str | None) -> pl.DataFrame:
    if kind == "entities":
        return entities_on(snapshot, day)
    rows = snapshot[kind].filter(written_by(snapshot, day))
    return decisions_on(rows, day) if kind == "decisions" else rows
