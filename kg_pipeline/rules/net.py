"""Which of the figures that no decision covers would be stopped by a rule, if they were approvals."""

from dataclasses import replace

import numpy as np
import polars as pl

from kg_pipeline.models.embeddings import Embedder
from kg_pipeline.rules.facts import in_context
from kg_pipeline.rules.policy import Policy
from kg_pipeline.rules.rule import PASS, reads_figures
from kg_pipeline.rules.verdicts import try_rules
from kg_pipeline.schema.patches import Patched, fingerprints, recalled, taken
from kg_pipeline.schema.tables import Tables, conform, table

_SPAN = "document", "start", "end"


def possibles(
    state: Tables, decisions: pl.DataFrame, policy: Policy, embedder: Embedder | None, last: Patched
) -> tuple[pl.DataFrame, Patched]:
    """The queue: those figures, and the model's `doubtful` finds. What may break a rule comes first.

    A rule that reads no figure would stop them all, so it has no say. `last` is `recalled_stops`, and is given back.
    """
    figures, doubtful = state["figures"], state["doubtful"]
    if not (rules := tuple(rule for rule in policy.rules if reads_figures(rule.fields))) or figures.is_empty():
        return doubtful, Patched.new(table("recalled_stops"))
    facts = in_context(figures, state["statements"], state["entities"], policy)

    def stopping(places: np.ndarray) -> pl.DataFrame:
        audit = try_rules(tried := taken(facts, places), replace(policy, rules=rules), embedder)[1]
        stops = audit.select("rule", "outcome", place=pl.int_range(pl.len()) % tried.height).filter(
            pl.col("outcome") != PASS
        )
        named = stops.group_by("place").agg(rules=pl.col("rule").cast(pl.String))
        return tried.select(place=pl.int_range(pl.len())).join(named, on="place", how="left", maintain_order="left")

    stops = recalled(last, fingerprints(facts), stopping)
    stopped = conform("possibles", figures.with_columns(stops.rows["rules"])).drop_nulls("rules")
    # A person sees a flagged proposal or guess anyway.
    seen = decisions[list(_SPAN)].filter((decisions["outcome"] != PASS) | decisions["review"].is_not_null())
    caught = stopped.filter(~pl.col("id").is_in(_within(stopped, seen)["id"].implode()))
    return pl.concat([caught, doubtful.filter(~pl.col("id").is_in(_within(doubtful, caught)["id"].implode()))]), stops


def _within(items: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    pairs = items.select("id", *_SPAN).join(others.select(_SPAN), on="document")
    return pairs.filter(pl.col("start") < pl.col("end_right"), pl.col("start_right") < pl.col("end"))
