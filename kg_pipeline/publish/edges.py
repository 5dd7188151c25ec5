"""The graph: directed, with an edge for each relation and each decision that the gate let in."""

from collections.abc import Collection

import polars as pl

from kg_pipeline.rules.rule import REJECT
from kg_pipeline.schema.tables import conform


def admitted(decisions: pl.DataFrame) -> pl.DataFrame:
    return decisions.filter(pl.col("outcome") != REJECT)


def edges_of(relations: pl.DataFrame, decisions: pl.DataFrame, withheld: Collection[str] = ()) -> pl.DataFrame:
    """`withheld` has the ids of the relations that a closed world does not allow."""
    if withheld:
        relations = relations.filter(~pl.col("id").is_in(list(withheld)))
    stated = relations.with_columns(kind=pl.lit("relation"), polarity=pl.lit("affirmed"), needs_review=False)
    if (is_follow_up := stated["method"] == "rule").any():
        # It is no more of a fact than the decision that it follows.
        stances = decisions.select("polarity", "needs_review", premise="id")
        followed = stated.select(premise=pl.when(is_follow_up).then(pl.col("premises").list.first()))
        stances = followed.join(stances, on="premise", how="left", maintain_order="left")
        stated = stated.with_columns(
            stances["polarity"].fill_null("affirmed"), stances["needs_review"].fill_null(False)
        )
    decided = admitted(decisions).with_columns(
        kind=pl.lit("decision"), type="relation_type", stated_at="decided_at", ended_by=None
    )
    return pl.concat([conform("edges", stated), conform("edges", decided)])
