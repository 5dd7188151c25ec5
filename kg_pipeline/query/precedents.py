"""Past decisions that are like a text."""

from datetime import date

import numpy as np
import polars as pl

from kg_pipeline.models.embeddings import search_model
from kg_pipeline.publish.keywords import terms_of, words_in, words_of
from kg_pipeline.query.decisions import Wanted, joined, pending, reasons_of, with_audits
from kg_pipeline.query.matching import Filters, allowed_rows, match, or_keywords_alone, read_question, terms_in
from kg_pipeline.query.search import best_rows
from kg_pipeline.query.snapshot import Snapshot, decisions_on, read_day
from kg_pipeline.rules.rule import REJECT
from kg_pipeline.schema.reports import Progress
from kg_pipeline.schema.results import Precedent
from kg_pipeline.schema.tables import among
from kg_pipeline.store.derived import Derived

FLOOR = 0.3
"""The least cosine that counts. docs/benchmarks.md says how it was checked with the default model."""
_CANDIDATES = 50


def precedents(
    snapshot: Snapshot, text: str, k: int, wanted: Wanted, as_of: str | date | None, rejected: bool, progress: Progress
) -> list[Precedent]:
    text, as_of = read_question(text, k), read_day(as_of)
    present = joined(snapshot, late := pending(snapshot))
    if present["decisions"].is_empty():
        return []
    filters = Filters(as_of=as_of, rejected=rejected or wanted.outcome == REJECT)
    allowed = present["decisions"].filter(allowed_rows(present, "decisions", filters))
    # A request is no precedent; the answer to it is.
    allowed = allowed.filter(pl.col("polarity").ne_missing("proposed"), *wanted.tests(present))
    allowed = decisions_on(allowed, as_of or date.today().isoformat())

    is_late, depth = among("id", late["decisions"]["id"]), max(_CANDIDATES, 2 * k)
    cosines = _indexed(snapshot, text, allowed.filter(~is_late)["id"], depth, progress)
    # No index has the newest yet, and only so many can be embedded while a caller waits.
    newest = _with_shared_words(allowed.filter(is_late).reverse(), text)
    newest = newest.sort("share", descending=True, maintain_order=True).head(depth)
    indexed = allowed.join(cosines, on="id", maintain_order="left")
    found = pl.concat([_with_shared_words(indexed, text), newest], how="diagonal")

    share, similarity = pl.col("share"), pl.col("similarity")
    measured = None
    with or_keywords_alone(progress):
        measured = _similarities(snapshot, text, found, progress)
    if measured is None:
        found = found.filter(share > 0).with_columns(score=share)
    else:
        # Everything has a nearest neighbour, and one word in common is chance too.
        found = found.with_columns(measured).filter((similarity >= FLOOR) | (share > 0.5))
        found = found.with_columns(score=(similarity + share) / 2)
    found = found.with_columns(pl.col("score", "similarity").round(4)).drop("share")
    best = found.sort("score", "decided_at", descending=True, nulls_last=True, maintain_order=True).head(k)
    return [row | {"reasons": reasons_of(row)} for row in with_audits(present, best)]


def _indexed(snapshot: Snapshot, text: str, ids: pl.Series, depth: int, progress: Progress) -> pl.DataFrame:
    """The best of these published decisions, each with its `similarity` if the vectors gave one."""
    if ids.is_empty():
        return pl.DataFrame(schema={"id": pl.String, "similarity": pl.Float64})
    published = snapshot["decisions"]["id"]
    matches = match(snapshot, "decisions", text, published.is_in(ids.implode()).to_numpy(), depth, progress)
    rows = best_rows(matches.fused, depth)
    cosines = pl.Series([float(matches.meaning[row]) or None for row in rows], dtype=pl.Float64)
    return pl.DataFrame({"id": published.gather(pl.Series(rows, dtype=pl.UInt32)), "similarity": cosines})


def _with_shared_words(decisions: pl.DataFrame, text: str) -> pl.DataFrame:
    """The text's words that each has, and their `share`. Unlike BM25, that needs no index and has a fixed scale."""
    words = words_of(text)
    spelled = dict(zip(terms_of(words), words, strict=True))
    asked = list(dict.fromkeys(terms_in(text)))
    own = (set(terms_of(some or ())) for some in decisions.select(words_in(pl.col("text"))).to_series().to_list())
    shared = pl.Series([[spelled[term] for term in asked if term in terms] for terms in own], dtype=pl.List(pl.String))
    return decisions.with_columns(shared_words=shared, share=shared.list.len() / max(len(asked), 1))


def _similarities(snapshot: Snapshot, text: str, found: pl.DataFrame, progress: Progress) -> pl.Series | None:
    """With those that are missing filled in by the vectors' own model. None if the workspace has no vectors."""
    receipt = Derived(snapshot.paths.whole).receipt("vector_projection")
    if not receipt or not receipt.details.get("store"):
        return None
    known = found["similarity"].clone()
    if (missing := known.is_null().arg_true()).len():
        embedder = search_model(snapshot.paths.root, receipt.details["model"], receipt.details["server"], progress)
        assert embedder
        vectors = embedder.embed([text, *found["text"].gather(missing)])
        known.scatter(missing, pl.Series(np.clip(vectors[1:] @ vectors[0], 0, 1), dtype=pl.Float64))
    return known
