"""Search by keywords and by meaning at once, and then through the graph."""

import json

import polars as pl

from kg_pipeline.publish.searchable import Kind
from kg_pipeline.query.as_of import decisions_on
from kg_pipeline.query.filters import Filters, allowed_rows
from kg_pipeline.query.hops import Hops, best_rows
from kg_pipeline.query.listings import Row, with_evidence
from kg_pipeline.query.matching import match
from kg_pipeline.query.snapshot import Snapshot
from kg_pipeline.schema.progress import Progress

_LEAST_COSINE = 0.2


def search(
    snapshot: Snapshot,
    query: str,
    k: int,
    kind: Kind,
    filters: Filters,
    progress: Progress,
    *,
    use_graph: bool = True,
    exact: bool = False,
) -> list[Row]:
    """`exact` does without the vectors' index, to see what that misses."""
    allowed = allowed_rows(snapshot, kind, filters)
    matches = match(snapshot, kind, query, allowed, k, progress, exact)
    hops = Hops(snapshot, query, matches, allowed) if kind == "passages" and use_graph else None
    scores = hops.scores if hops else matches.fused
    chosen = best_rows(scores, k)
    found = snapshot[kind][pl.Series(chosen, dtype=pl.UInt32)].with_columns(score=scores[chosen].round(6))
    if kind == "entities":
        hits = [hit | {"properties": json.loads(hit["properties"])} for hit in found.to_dicts()]
    elif kind == "decisions":
        hits = with_evidence(snapshot, decisions_on(found, filters.as_of), ("src", "tgt"))
    else:
        hits = with_evidence(snapshot, found)
    for hit, row in zip(hits, chosen, strict=True):
        hit.pop("quote", None)
        hit |= {"matched": matches.ways(row), "via": None}
        if via := hops and hops.via(row):
            source = None if via.source is None else snapshot[kind]["document"][via.source]
            hit["via"] = {"document": source, "name": via.name}
    return [hit for hit, row in zip(hits, chosen, strict=True) if not _is_filler(hit, matches.meaning[row])]


def _is_filler(hit: Row, cosine: float) -> bool:
    """Even nonsense has a nearest neighbour."""
    return hit["matched"] == ["meaning"] and not hit["via"] and cosine < _LEAST_COSINE
