"""What overrules the rules: the answer that a caller was given, and a person's review."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from kg_pipeline.rules.rule import FLAG, PASS, REJECT
from kg_pipeline.schema.ids import digest
from kg_pipeline.schema.judgements import Judgement
from kg_pipeline.schema.tables import Tables, conform, table

_SAID = ("supporting_sentences", "src_given", "tgt_given", "relation_type", "polarity", "approved_via", "policy_ref")
_TERMS = ("amount", "currency", "percent", "quantitative_data", "decided_at", "valid_from", "valid_until", "unreadable")
_GIVEN = ("approver_given", "provenance", "decision_trace", "temporal_info", "confidence_score")
_REVIEWS = {"accept": "accepted", "decline": "declined"}
_CHANGES = {"accepted": {FLAG: PASS}, "declined": {PASS: REJECT, FLAG: REJECT}, "outdated": {PASS: FLAG}}
"""What each review makes of an outcome."""


def seen_of(decision: Mapping[str, Any]) -> str:
    """What a reviewer saw, apart from the entities, which a new threshold changes.

    Field by field, so that a release which covers another field leaves earlier reviews standing.
    """
    names = (*_SAID, *_TERMS, *(_GIVEN if decision["answered"] else ()))
    return json.dumps({name: _hashed(decision, name) for name in names})


def _hashed(decision: Mapping[str, Any], name: str) -> str:
    """With the sentence, so that a value cannot be guessed from its hash once the document is purged."""
    # The currency is a field of its own, and reviews were given before it could be unreadable.
    value = (
        [one for one in decision[name] if one != "currency"]
        if name == "unreadable" and decision[name]
        else decision[name]
    )
    return digest(decision["text"], value)[:16]


def holds(review: Judgement, decision: Mapping[str, Any], rejected_by: Sequence[str]) -> bool:
    """While the evidence is what the reviewer saw. Accepting does not answer a later rejection."""
    is_same = all(_hashed(decision, name) == hashed for name, hashed in json.loads(review.seen or "{}").items())
    return is_same and (review.action == "decline" or set(rejected_by) <= set(review.despite or ()))


def rejecting(audit: pl.DataFrame, decision: str) -> list[str]:
    """The rules that reject a decision. An emitted one is then only flagged, and can be reviewed."""
    return sorted(audit.filter(pl.col("outcome") == REJECT, decision=decision)["rule"].cast(pl.String))


def is_refused() -> pl.Expr:
    return pl.col("answered").eq_missing(REJECT)


def with_answers(judged: Tables, refused: pl.DataFrame, emits: Sequence[Mapping[str, Any]]) -> Tables:
    """An accepted decision is at worst flagged, and a refused one keeps the verdict that its caller got."""
    was_accepted = pl.col("answered").is_not_null() & (pl.col("outcome") == REJECT)
    outcome = pl.when(was_accepted).then(pl.lit(FLAG)).otherwise("outcome")
    judged = judged | {"decisions": unreviewed(judged["decisions"].with_columns(outcome=outcome))}
    ids = set(refused["id"])
    answered = as_answered(refused, [emit for emit in emits if emit["id"] in ids])
    return {name: pl.concat([frame, answered[name]]) for name, frame in judged.items()}


def as_answered(statements: pl.DataFrame, emits: Sequence[Mapping[str, Any]]) -> Tables:
    """The `decisions` and `audit` of emitted statements, by the verdicts in the log."""
    verdicts = table("decisions", ({name: emit[name] for name in ("id", "outcome", "policy")} for emit in emits))
    decisions = statements.join(verdicts.select("id", "outcome", "policy"), on="id", maintain_order="left")
    audit = table("audit", (entry | {"decision": emit["id"]} for emit in emits for entry in emit["audit"]))
    return {"decisions": unreviewed(decisions), "audit": audit}


def unreviewed(decisions: pl.DataFrame) -> pl.DataFrame:
    """Statements with an `outcome` and a `policy`, as rows of `decisions`."""
    reviews = {"needs_review": pl.col("outcome") == FLAG, "review": None, "review_note": None}
    return conform("decisions", decisions.with_columns(**reviews))


def with_reviews(decisions: pl.DataFrame, audit: pl.DataFrame, judgements: Sequence[Judgement]) -> pl.DataFrame:
    """A decline that no longer holds leaves a flag, since what a person refused must not pass unnoticed."""
    reviews = defaultdict(list)
    for one in judgements:
        if one.action in _REVIEWS:
            reviews[one.decision].append(one)
    if not reviews:
        return decisions
    reviewed = decisions.filter(pl.col("id").is_in(list(reviews)))
    audit = audit.filter(pl.col("outcome") == REJECT, pl.col("decision").is_in(reviewed["id"].implode()))
    answers = (_answer(row, reviews[row["id"]], rejecting(audit, row["id"])) for row in reviewed.iter_rows(named=True))
    answered = table("decisions", answers).select("id", "outcome", "review", "review_note")
    return decisions.update(answered, on="id").with_columns(needs_review=pl.col("outcome") == FLAG)


def without_rejected_successors(decisions: pl.DataFrame) -> pl.DataFrame:
    """What the rules or a reviewer refused replaces nothing, but what replaced that in turn does."""
    rejected = dict(decisions.filter(outcome=REJECT).select("id", "superseded_by").iter_rows())

    def heir(successor: str | None) -> str | None:
        for _ in rejected:
            if successor not in rejected:
                break
            successor = rejected[successor]
        return None if successor in rejected else successor

    heirs = {one: heir(one) for one in set(decisions["superseded_by"].drop_nulls()) & rejected.keys()}
    return decisions.with_columns(pl.col("superseded_by").replace(heirs)) if heirs else decisions


def _answer(decision: Mapping[str, Any], reviews: Sequence[Judgement], rejected_by: Sequence[str]) -> dict[str, Any]:
    def answer(review: str, note: str | None) -> dict[str, Any]:
        outcome = _CHANGES[review].get(decision["outcome"])
        return {"id": decision["id"], "outcome": outcome, "review": review, "review_note": note}

    for review in reversed(reviews):
        if holds(review, decision, rejected_by):
            return answer(_REVIEWS[review.action], review.note)
    return answer("outdated", reviews[-1].note) if reviews[-1].action == "decline" else {"id": decision["id"]}
