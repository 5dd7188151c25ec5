"""What overrules the rules: the answer that a caller was given, and a person's review."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from kg_pipeline.governance.rules import FLAG, PASS, REJECT
from kg_pipeline.model.ids import digest
from kg_pipeline.model.judgements import Judgement
from kg_pipeline.model.tables import Tables, conform, table

_EVIDENCE = ("text", "relation_type", "polarity", "amount", "currency", "percent", "decided_at", "valid_from")
_CONTEXT = ("valid_until", "supporting_sentences", "quantitative_data", "approved_via", "policy_ref", "unreadable")
_GIVEN = ("approved_by", "provenance", "decision_trace", "temporal_info", "confidence_score")
_REVIEWS = {"accept": "accepted", "decline": "declined"}


def evidence_of(decision: Mapping[str, Any]) -> str:
    """A hash of what a reviewer saw, apart from the entities, which a new threshold changes."""
    return digest([decision[name] for name in (*_EVIDENCE, *_CONTEXT, *(_GIVEN if decision["answered"] else ()))])


def rejecting(audit: pl.DataFrame, decision: str) -> list[str]:
    """The rules that reject a decision. An emitted one is then only flagged, and can be reviewed."""
    return sorted(audit.filter(pl.col("outcome") == REJECT, decision=decision)["rule"].cast(pl.String))


def is_refused() -> pl.Expr:
    return pl.col("answered").eq_missing(REJECT)


def with_answers(judged: Tables, refused: pl.DataFrame, emits: Sequence[Mapping[str, Any]]) -> Tables:
    """An accepted decision is at worst flagged, and a refused one keeps the verdict that its caller got."""
    was_accepted = pl.col("answered").is_not_null() & (pl.col("outcome") == REJECT)
    decisions = judged["decisions"].with_columns(
        outcome=pl.when(was_accepted).then(pl.lit(FLAG)).otherwise("outcome"),
        needs_review=pl.col("needs_review") | was_accepted,
    )
    if refused.is_empty():
        return judged | {"decisions": decisions}
    ids = set(refused["id"])
    answered = as_answered(refused, [emit for emit in emits if emit["id"] in ids])
    return {name: pl.concat([frame, answered[name]]) for name, frame in (judged | {"decisions": decisions}).items()}


def as_answered(statements: pl.DataFrame, emits: Sequence[Mapping[str, Any]]) -> Tables:
    """The `decisions` and `audit` of emitted statements, by the verdicts in the log."""
    verdicts = table("decisions", ({name: emit[name] for name in ("id", "outcome", "policy")} for emit in emits))
    decisions = statements.join(verdicts.select("id", "outcome", "policy"), on="id", maintain_order="left")
    decisions = decisions.with_columns(needs_review=pl.col("outcome") == FLAG, review=None, review_note=None)
    audit = table("audit", (entry | {"decision": emit["id"]} for emit in emits for entry in emit["audit"]))
    return {"decisions": conform("decisions", decisions), "audit": audit}


def with_reviews(decisions: pl.DataFrame, audit: pl.DataFrame, judgements: Sequence[Judgement]) -> pl.DataFrame:
    """A review holds while the evidence is what the reviewer saw. Accepting does not answer a later rejection."""
    reviews = {(one.decision, one.evidence): one for one in judgements if one.action in _REVIEWS}
    if not reviews:
        return decisions
    reviewed = decisions.filter(pl.col("id").is_in([decision for decision, _ in reviews]))
    audit = audit.filter(pl.col("outcome") == REJECT, pl.col("decision").is_in(reviewed["id"].implode()))
    holding = [
        review
        for row in reviewed.iter_rows(named=True)
        if (review := reviews.get((row["id"], evidence_of(row))))
        and (review.action == "decline" or set(rejecting(audit, row["id"])) <= set(review.despite or ()))
    ]
    answers = table(
        "decisions", ({"id": one.decision, "review": _REVIEWS[one.action], "review_note": one.note} for one in holding)
    )
    joined = decisions.drop("review", "review_note").join(
        answers.select("id", "review", "review_note"), on="id", how="left", maintain_order="left"
    )
    outcome = (
        pl.when(pl.col("review") == "declined")
        .then(pl.lit(REJECT))
        .when(pl.col("review") == "accepted", pl.col("outcome") == FLAG)
        .then(pl.lit(PASS))
        .otherwise("outcome")
    )
    return conform("decisions", joined.with_columns(outcome=outcome, needs_review=outcome == FLAG))
