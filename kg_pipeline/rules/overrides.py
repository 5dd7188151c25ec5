"""What overrules the rules: the answer that a caller was given, and a person's review."""

import json
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from kg_pipeline.rules.rule import FLAG, PASS, REJECT
from kg_pipeline.schema.ids import digest
from kg_pipeline.schema.judgements import Judgement
from kg_pipeline.schema.tables import Tables, conform, table

_SAID = ("supporting_sentences", "src_given", "tgt_given", "relation_type", "polarity", "approved_via", "policy_ref")
_TERMS = ("amount", "currency", "percent", "quantitative_data", "decided_at", "valid_from", "valid_until", "unreadable")
_GIVEN = ("approver_given", "provenance", "decision_trace", "temporal_info", "confidence_score")
_WORDING = ("supporting_sentences", "quantitative_data")
REVIEWS = {"accept": "accepted", "decline": "declined"}
_ANSWER = ("review", "review_note", "review_by", "reviews")
_CHANGES = {"accepted": {FLAG: PASS}, "declined": {PASS: REJECT, FLAG: REJECT}, "outdated": {}}
"""What each review makes of an outcome."""


class Review(NamedTuple):
    judgement: Judgement
    decision: str | None
    """The id that its decision has now."""
    salt: str | None = None
    """What its fields were hashed with, if that may not be the decision's present words."""
    covers: Container[str] | None = None
    """The rules that it answers, where those are known."""
    is_reworded: bool = False
    """It accepts words that have since changed in substance."""
    is_adrift: bool = False
    """It declines a decision that cannot be found, though the documents may still have it."""


def unmoved(judgements: Sequence[Judgement]) -> list[Review]:
    """For emitted decisions, whose ids never change, and for reviews of the graph as it is."""
    reviews = (one for one in judgements if one.action in REVIEWS)
    return [
        Review(one, one.decision, (one.anchor.salt or one.anchor.version) if one.anchor else None, one.fired)
        for one in reviews
    ]


def seen_of(decision: Mapping[str, Any], version: str | None) -> str:
    """What a reviewer saw, apart from the entities, which a new threshold changes.

    Field by field, so that a release which covers another field leaves earlier reviews standing.
    """
    names = (*_SAID, *_TERMS, *(_GIVEN if decision["answered"] else ()))
    return json.dumps({name: _hashed(decision, name, version or decision["text"]) for name in names})


def _hashed(decision: Mapping[str, Any], name: str, salt: str) -> str:
    # The currency is a field of its own, and reviews were given before it could be unreadable.
    value = (
        [one for one in decision[name] if one != "currency"]
        if name == "unreadable" and decision[name]
        else decision[name]
    )
    return digest(salt, value)[:16]


def unchanged(review: Review, decision: Mapping[str, Any]) -> dict[str, bool]:
    """For each field that the reviewer saw."""
    salts = dict.fromkeys((review.salt or decision["text"], decision["text"]))
    seen = json.loads(review.judgement.seen or "{}")
    return {name: any(_hashed(decision, name, salt) == hashed for salt in salts) for name, hashed in seen.items()}


def holds(review: Review, decision: Mapping[str, Any], stopped: Mapping[str, str]) -> bool:
    """A decline always does. An acceptance does while terms and words are the same, and no other rule objects."""
    if review.judgement.action == "decline":
        return True
    if review.is_reworded:
        return False
    free = () if decision["answered"] else _WORDING
    is_same = all(is_kept for name, is_kept in unchanged(review, decision).items() if name not in free)
    is_covered = review.covers is None or all(rule in review.covers for rule in stopped)
    return is_same and is_covered and set(rejecting(stopped)) <= set(review.judgement.despite or ())


def stopping(audit: pl.DataFrame, decision: str) -> dict[str, str]:
    """The rules that flag or reject a decision, with their outcomes."""
    return dict(audit.filter(pl.col("outcome") != PASS, decision=decision).select("rule", "outcome").iter_rows())


def rejecting(stopped: Mapping[str, str]) -> list[str]:
    """An emitted decision is then only flagged, and can be reviewed."""
    return sorted(rule for rule, outcome in stopped.items() if outcome == REJECT)


def as_answered(statements: pl.DataFrame, emits: Sequence[Mapping[str, Any]]) -> Tables:
    """The `decisions` and `audit` of emitted statements, by the verdicts in the log."""
    verdicts = table("decisions", ({name: emit[name] for name in ("id", "outcome", "policy")} for emit in emits))
    decisions = statements.join(verdicts.select("id", "outcome", "policy"), on="id", maintain_order="left")
    audit = table("audit", (entry | {"decision": emit["id"]} for emit in emits for entry in emit["audit"]))
    return {"decisions": unreviewed(decisions), "audit": audit}


def unreviewed(decisions: pl.DataFrame) -> pl.DataFrame:
    """Statements with an `outcome` and a `policy`, as rows of `decisions`."""
    blank = table("decisions")[list(_ANSWER)].clear(decisions.height)
    return conform("decisions", decisions.with_columns(*blank, needs_review=pl.col("outcome") == FLAG))


def with_reviews(decisions: pl.DataFrame, audit: pl.DataFrame, given: Sequence[Review]) -> pl.DataFrame:
    reviews = defaultdict(list)
    for one in (one for one in given if one.decision):
        reviews[one.decision].append(one)
    if not reviews:
        return decisions
    reviewed = decisions.filter(pl.col("id").is_in(list(reviews)))
    audit = audit.filter(pl.col("outcome") != PASS, pl.col("decision").is_in(reviewed["id"].implode()))
    stopped: dict[str, dict[str, str]] = defaultdict(dict)
    for decision, rule, outcome in audit.select("decision", "rule", "outcome").iter_rows():
        stopped[decision][rule] = outcome
    answers = (_answer(row, reviews[row["id"]], stopped[row["id"]]) for row in reviewed.iter_rows(named=True))
    answered = table("decisions", answers).select("id", "outcome", *_ANSWER)
    updated = decisions[answered.columns].update(answered, on="id")
    return decisions.with_columns(*updated, needs_review=updated["outcome"] == FLAG)


def without_rejected_successors(decisions: pl.DataFrame) -> pl.DataFrame:
    """What the rules or a reviewer refused replaces nothing, but what replaced that in turn does."""
    rejected = dict(decisions.select(pl.col("id", "superseded_by").filter(pl.col("outcome") == REJECT)).iter_rows())
    if not rejected:
        return decisions

    def heir(successor: str | None) -> str | None:
        for _ in rejected:
            if successor not in rejected:
                break
            successor = rejected[successor]
        return None if successor in rejected else successor

    heirs = {one: heir(one) for one in set(decisions["superseded_by"].drop_nulls()) & rejected.keys()}
    return decisions.with_columns(pl.col("superseded_by").replace(heirs)) if heirs else decisions


def _answer(decision: Mapping[str, Any], reviews: Sequence[Review], stopped: Mapping[str, str]) -> dict[str, Any]:
    """The last decline, or else the last acceptance that holds. One that lapsed is shown while the decision waits."""
    row = {"id": decision["id"], "reviews": [one.judgement.id for one in reviews]}
    held = [one.judgement for one in reversed(reviews) if holds(one, decision, stopped)]
    last = max(held, key=lambda one: one.action == "decline", default=None)
    if not last and decision["outcome"] != FLAG:
        return row
    review, shown = (REVIEWS[last.action], last) if last else ("outdated", reviews[-1].judgement)
    outcome = _CHANGES[review].get(decision["outcome"])
    return row | {"outcome": outcome, "review": review, "review_note": shown.note, "review_by": shown.by}
