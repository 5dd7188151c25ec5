"""Which of the figures that no decision covers would be stopped by a rule, if they were approvals."""

import polars as pl

from kg_pipeline.models.embeddings import Embedder
from kg_pipeline.rules import gate
from kg_pipeline.rules.policy import Policy
from kg_pipeline.rules.rule import PASS, reads_figures
from kg_pipeline.rules.totals import totals
from kg_pipeline.schema.tables import Tables, conform

_SPAN = "document", "start", "end"


def possibles(state: Tables, decisions: pl.DataFrame, policy: Policy, embedder: Embedder | None) -> pl.DataFrame:
    """The queue: those figures, and the model's `doubtful` finds. What may break a rule comes first.

    A rule that reads no figure would stop them all, so it has no say.
    """
    figures, doubtful = state["figures"], state["doubtful"]
    if not (rules := [rule.name for rule in policy.rules if reads_figures(rule.fields)]) or figures.is_empty():
        return doubtful
    # A person sees a flagged proposal or guess anyway.
    figures = figures.filter(
        ~pl.col("id").is_in(
            _within(figures, decisions.filter((pl.col("outcome") != PASS) | pl.col("review").is_not_null()))[
                "id"
            ].implode()
        )
    )
    figures = figures.with_columns(totals(policy.fields, figures, state["statements"], state["entities"]))
    audit = gate.judge(figures, state["entities"], policy, embedder)["audit"].cast({"rule": pl.String})
    stopped = audit.filter(pl.col("outcome") != PASS, pl.col("rule").is_in(rules))
    named = stopped.group_by(id="decision", maintain_order=True).agg(rules="rule")
    caught = conform("possibles", figures.join(named, on="id", maintain_order="left"))
    return pl.concat([caught, doubtful.filter(~pl.col("id").is_in(_within(doubtful, caught)["id"].implode()))])


def _within(items: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    pairs = items.select("id", *_SPAN).join(others.select(_SPAN), on="document")
    return pairs.filter(pl.col("start") < pl.col("end_right"), pl.col("start_right") < pl.col("end"))
