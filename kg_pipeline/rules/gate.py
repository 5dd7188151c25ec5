"""The gate: every rule judges every decision, and the most severe outcome wins."""

import polars as pl

from kg_pipeline.models.embeddings import Embedder
from kg_pipeline.rules.audit import audit_rule
from kg_pipeline.rules.facts import project, with_scores
from kg_pipeline.rules.policy import Policy
from kg_pipeline.rules.rule import FLAG, PASS, REJECT
from kg_pipeline.schema.tables import Tables, conform, table


def judge(statements: pl.DataFrame, entities: pl.DataFrame, policy: Policy, embedder: Embedder | None) -> Tables:
    """The `decisions` and `audit` tables. The embedder is needed only if the policy uses concepts.

    The audit runs rule after rule, so the rows of any one decision are in the order of the rules.
    """
    audits = _audits(statements, entities, policy, embedder) if policy.rules and statements.height else []
    decisions = statements.with_columns(outcome=_most_severe(audits), policy=pl.lit(policy.version))
    decisions = decisions.with_columns(needs_review=pl.col("outcome") == FLAG, review=None, review_note=None)
    audit = pl.concat(audits, rechunk=False) if audits else table("audit")
    return {"decisions": conform("decisions", decisions), "audit": audit}


def _audits(
    statements: pl.DataFrame, entities: pl.DataFrame, policy: Policy, embedder: Embedder | None
) -> list[pl.DataFrame]:
    facts = project(statements, entities, policy)
    if policy.uses_concepts:
        if embedder is None:
            raise ValueError("a policy that uses concepts needs an embedder")
        facts = with_scores(facts, policy, embedder)
    model_id = embedder.id if embedder else None
    # All rules share the memory of the ids, and of the columns that they leave null.
    blank = table("audit").clear(facts.height).with_columns(decision=facts["id"].rechunk())
    return [blank.with_columns(audit_rule(rule, facts, model_id)) for rule in policy.rules]


def _most_severe(audits: list[pl.DataFrame]) -> pl.Expr:
    def any_rule_says(outcome: str) -> pl.Expr:
        return pl.any_horizontal(False, *(audit["outcome"] == outcome for audit in audits))

    return (
        pl.when(any_rule_says(REJECT))
        .then(pl.lit(REJECT))
        .when(any_rule_says(FLAG))
        .then(pl.lit(FLAG))
        .otherwise(pl.lit(PASS))
    )
