"""The gate: every rule judges every decision, and the most severe outcome wins."""

import polars as pl

from kg_pipeline.governance.audit import audit_rule
from kg_pipeline.governance.facts import project, with_scores
from kg_pipeline.governance.policy import Policy
from kg_pipeline.governance.rules import FLAG, PASS, REJECT
from kg_pipeline.model.tables import Tables, conform, table
from kg_pipeline.providers.embeddings import Embedder


def judge(statements: pl.DataFrame, entities: pl.DataFrame, policy: Policy, embedder: Embedder | None) -> Tables:
    """The `decisions` and `audit` tables. The embedder is needed only if the policy uses concepts."""
    audits = _audits(statements, entities, policy, embedder) if policy.rules and statements.height else []
    outcome = _most_severe(audits)
    decisions = statements.with_columns(outcome=outcome, needs_review=outcome == FLAG, policy=pl.lit(policy.version))
    decisions = decisions.with_columns(review=None, review_note=None)
    return {"decisions": conform("decisions", decisions), "audit": _by_decision(audits)}


def _audits(
    statements: pl.DataFrame, entities: pl.DataFrame, policy: Policy, embedder: Embedder | None
) -> list[pl.DataFrame]:
    facts = project(statements, entities)
    for sim in dict.fromkeys(sim for rule in policy.rules for sim in rule.sims):
        if embedder is None:
            raise ValueError("a policy that uses concepts needs an embedder")
        facts = with_scores(facts, sim, policy.concepts[sim.concept], embedder)
    model_id = embedder.id if embedder else None
    return pl.collect_all(audit_rule(rule, facts.lazy(), model_id) for rule in policy.rules)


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


def _by_decision(audits: list[pl.DataFrame]) -> pl.DataFrame:
    """One table a rule, interleaved so that a decision's rows are together."""
    if not audits:
        return table("audit")
    row = pl.int_range(pl.len())
    return pl.concat(audits).select(pl.all().gather(row % len(audits) * audits[0].height + row // len(audits)))
