"""The one projection of a decision that rules read: a column for each field, and one for each `sim()` call."""

import polars as pl

from kg_pipeline.governance.concepts import Concept
from kg_pipeline.governance.fields import ALIASES, FIELDS, Kind
from kg_pipeline.governance.rules import Sim
from kg_pipeline.governance.similarity import Match, match_labels, match_texts
from kg_pipeline.model.stance import stance_of
from kg_pipeline.providers.embeddings import Embedder

_VALIDITY = ("decided_at", "valid_from", "valid_until")


def unknown(field: str) -> pl.Expr:
    """Whether the field has a value that could not be read. Its own column is then null, as when it is absent."""
    return pl.col(f"{field}?")


def score(sim: Sim) -> pl.Expr:
    return pl.col(_column(sim, "score"))


def matched_by(sim: Sim) -> pl.Expr:
    return pl.col(_column(sim, "matched_by"))


def project(statements: pl.DataFrame, entities: pl.DataFrame) -> pl.DataFrame:
    stored = [field for field in FIELDS if field != "is_active"]
    stances = {label: stance_of(label) for label in statements["relation_type"].drop_nulls().unique()}
    from_label = pl.col("relation_type").replace_strict(stances, default=None, return_dtype=pl.String)
    return (
        statements.lazy()
        .pipe(_with_party, "src", entities)
        .pipe(_with_party, "tgt", entities)
        .with_columns(
            pl.col(_VALIDITY).str.slice(0, len("YYYY-MM-DD")),
            polarity=pl.coalesce("polarity", from_label),
            approver_role=pl.lit(None, pl.String),
            confidence=pl.col("confidence_score"),
            evidence_count=pl.col("supporting_sentences").list.len().fill_null(0).cast(pl.Float64),
        )
        .select("id", *stored, *(_unreadable(field).alias(f"{field}?") for field in stored))
        .with_columns(pl.when(~unknown(field)).then(field) for field in stored)
        .with_columns(is_active=_is_active())
        .with_columns(pl.col("is_active").is_null().alias("is_active?"))
        .collect()
    )


def with_scores(facts: pl.DataFrame, sim: Sim, concept: Concept, embedder: Embedder) -> pl.DataFrame:
    """Adds the call's score, computed once for each distinct value."""
    keys = [sim.field, "polarity"] if sim.field == "relation_type" else [sim.field]
    distinct = facts.select(keys).drop_nulls().unique().sort(keys[::-1])
    matches: list[Match] = []
    if sim.field == "relation_type":
        for (polarity,), labels in distinct.group_by("polarity", maintain_order=True):
            matches += match_labels(labels[sim.field].to_list(), polarity, concept, embedder)
    else:
        matches = match_texts(distinct[sim.field].to_list(), concept, embedder)
    scored = distinct.with_columns(
        pl.Series(_column(sim, "score"), [match.score for match in matches], pl.Float64),
        pl.Series(_column(sim, "matched_by"), [match.matched_by for match in matches], pl.String),
    )
    return facts.join(scored, on=keys, how="left", maintain_order="left")


def _column(sim: Sim, part: str) -> str:
    return f"{part} of sim({sim.field}, {sim.concept})"


def _with_party(statements: pl.LazyFrame, end: str, entities: pl.DataFrame) -> pl.LazyFrame:
    parties = entities.lazy().select(pl.col("id").alias(end), "name", pl.col("type").alias(f"{end}_type"))
    return statements.join(parties, on=end, how="left", maintain_order="left").drop(end).rename({"name": end})


def _unreadable(field: str) -> pl.Expr:
    names = [field, *(alias for alias, name in ALIASES.items() if name == field)]
    signs = [pl.col("unreadable").list.contains(name) for name in names]
    if FIELDS[field] == Kind.NUMBER:
        signs.append(~pl.col(field).is_finite())
    return pl.any_horizontal(signs).fill_null(False)


def _is_active() -> pl.Expr:
    """Null where the answer needs a date that is unreadable, or the date of a decision that has none."""
    day, start, end = map(pl.col, _VALIDITY)
    has_begun = (start.is_null() & ~unknown("valid_from")) | (start <= day)
    still_runs = (end.is_null() & ~unknown("valid_until")) | (day <= end)
    return has_begun & still_runs
