"""Choosing decisions, published or just emitted, and listing them with their sentences and audits."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any, TypeVar

import polars as pl

from kg_pipeline.query.lookup import Row, find_entity, with_evidence
from kg_pipeline.query.matching import check_channel
from kg_pipeline.query.snapshot import Snapshot, decisions_on, read_day
from kg_pipeline.resolve import decisions
from kg_pipeline.rules import overrides
from kg_pipeline.rules.rule import OUTCOMES, REJECT
from kg_pipeline.schema import judgements
from kg_pipeline.schema.errors import KgError, UnknownEntityError, check_choice
from kg_pipeline.schema.results import Decision, Page, Reason, check_page, part_of
from kg_pipeline.schema.tables import Tables, among, table
from kg_pipeline.store import replay
from kg_pipeline.store.log import Log
from kg_pipeline.text.unicode import refuse_empty_filters, storable

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Wanted:
    """What a decision must be. None asks nothing."""

    outcome: str | None = None
    approver: str | None = None
    about: str | None = None
    channel: str | None = None
    policy_ref: str | None = None
    min_confidence: float | None = None
    needs_review: bool | None = None
    active_on: str | None = None
    since: str | None = None
    until: str | None = None
    current: bool = False

    def __post_init__(self) -> None:
        if self.outcome:
            check_choice("outcome", self.outcome, OUTCOMES)
        if self.min_confidence is not None and not 0 <= self.min_confidence <= 1:
            raise KgError(f"The minimum confidence is {self.min_confidence}. Give a number from 0 to 1.")
        refuse_empty_filters(self, "approver", "about", "channel", "policy_ref")

    def tests(self, snapshot: Snapshot) -> Iterator[pl.Expr]:
        if self.outcome:
            yield pl.col("outcome") == self.outcome
        if self.approver:
            yield _naming(snapshot, self.approver, [pl.col("approved_by")])
        if self.about:
            # An emitted decision's party may have no entity yet, or never get one.
            unplaced: list[pl.Expr] = [pl.when(pl.col(end).is_null()).then(f"{end}_given") for end in ("src", "tgt")]
            yield _naming(snapshot, self.about, unplaced, ("src", "tgt", "topic"))
        if self.channel:
            check_channel(snapshot, self.channel)
        for column, given in (("approved_via", self.channel), ("policy_ref", self.policy_ref)):
            if given:
                yield _is_one_of([pl.col(column)], [given])
        if self.min_confidence is not None:
            yield pl.col("confidence_score") >= self.min_confidence
        if self.needs_review is not None:
            yield pl.col("needs_review") == self.needs_review
        if self.since:
            yield pl.col("decided_at") >= self.since
        if self.until:
            yield pl.col("decided_at") <= self.until
        if self.active_on:
            then = decisions_on(snapshot["decisions"], self.active_on)
            yield among("id", then.filter(pl.col("is_active").fill_null(True))["id"])


def _is_one_of(texts: list[pl.Expr], spellings: list[str]) -> pl.Expr:
    folded = [" ".join(storable(one).lower().split()) for one in spellings]
    return pl.any_horizontal(text.str.to_lowercase().is_in(folded) for text in texts)


def _naming(snapshot: Snapshot, name: str, texts: list[pl.Expr], ids: tuple[str, ...] = ()) -> pl.Expr:
    """Whether a text is the name as typed or any name of its entity, or an id is that entity's."""
    try:
        entity, _ = find_entity(snapshot, storable(name))
    except UnknownEntityError:
        if snapshot["decisions"].filter(as_written := _is_one_of(texts, [name])).is_empty():
            raise
        return as_written
    by_name = _is_one_of(texts, [name, entity["name"], *entity["aliases"]])
    return pl.any_horizontal(by_name, *(pl.col(column) == entity["id"] for column in ids))


def find_decisions(
    snapshot: Snapshot, wanted: Wanted, as_of: str | date | None, newest_first: bool, limit: int | None, offset: int
) -> Page[Decision]:
    check_page(limit, offset)
    day, present = read_day(as_of), with_pending(snapshot)
    made = [(pl.col("decided_at") <= day).fill_null(True)] if day else []
    tests = *made, *wanted.tests(present), *([~is_superseded(present, day)] if wanted.current else [])
    return list_decisions(
        present, *tests, day=wanted.active_on or day, newest_first=newest_first, limit=limit, offset=offset
    )


def is_superseded(snapshot: Snapshot, day: str | None) -> pl.Expr:
    """With a day, by a decision that had been made by then."""
    if not day:
        return pl.col("superseded_by").is_not_null()
    made = snapshot["decisions"].filter((pl.col("decided_at") <= day).fill_null(True))
    return among("superseded_by", made["id"]).fill_null(False)


def list_decisions(
    snapshot: Snapshot,
    *where: pl.Expr,
    day: str | None = None,
    newest_first: bool = False,
    limit: int | None = None,
    offset: int = 0,
) -> Page[Decision]:
    """By date, the undated last. With a day, those made by then, each with `is_active`."""
    made = decisions_on(snapshot["decisions"], day)
    # The table is wide, so only the rows of the page are moved.
    chosen = made.lazy().with_row_index("row").filter(pl.lit(True), *where).select("decided_at", "row")
    rows = chosen.sort(pl.all(), descending=newest_first, nulls_last=True).collect(engine="in-memory")["row"]
    return Page(with_audits(snapshot, made[rows[offset:][:limit]]), len(rows))


def with_audits(snapshot: Snapshot, decisions: pl.DataFrame) -> list[Any]:
    if decisions.is_empty():
        return []
    audit = defaultdict(list)
    for entry in snapshot.having("audit", "decision", decisions["id"]).iter_rows(named=True):
        audit[entry.pop("decision")].append(entry)
    return [row | {"audit": audit[row["id"]]} for row in with_evidence(snapshot, decisions, ("src", "tgt"))]


def reasons_of(decision: Row) -> list[Reason]:
    """Of its audit, the rules that fired or could not be evaluated."""
    return [part_of(entry, Reason) for entry in decision["audit"] if entry["fired"] is not False]


def with_pending(snapshot: Snapshot) -> Snapshot:
    return _kept(snapshot, "with pending", lambda: joined(snapshot, pending(snapshot)))


def pending(snapshot: Snapshot) -> Tables:
    """The `decisions` and `audit` that the graph does not have yet."""
    return _kept(snapshot, "pending", lambda: _pending(snapshot))


def _kept(snapshot: Snapshot, name: str, make: Callable[[], T]) -> T:
    log = Log(snapshot.paths)
    return snapshot.shelf.get(name, (snapshot.manifest, log.head("emits"), log.head("judgements")), make)


def joined(snapshot: Snapshot, answered: Tables) -> Snapshot:
    """With these `decisions` and their `audit` in place of any that were published under their ids."""
    if (ids := answered["decisions"]["id"]).is_empty():
        return snapshot
    return snapshot.replacing(
        {
            name: pl.concat([snapshot[name].filter(~among(column, ids)), answered[name]])
            for name, column in (("decisions", "id"), ("audit", "decision"))
        }
    )


def _pending(snapshot: Snapshot) -> Tables:
    log = Log(snapshot.paths)
    late = log.read("emits", after=snapshot.manifest.details.get("log", 0))
    if late.is_empty():
        return {name: table(name) for name in ("decisions", "audit")}
    # An addition that was refused leaves a published decision as it is.
    is_known = among("id", snapshot["decisions"]["id"]) & (pl.col("outcome") == REJECT)
    emits = decisions.standing(late.filter(~is_known).to_dicts())
    statements = table("statements", map(decisions.statement_as_judged, emits))
    answered = overrides.as_answered(statements, emits)
    return answered | {
        "decisions": overrides.with_reviews(
            answered["decisions"], answered["audit"], overrides.unmoved(judgements.in_force(replay.judgements(log)))
        )
    }


def unpublished(snapshot: Snapshot) -> set[str]:
    """The ids of the judgements that were made since the graph was published."""
    after = snapshot.manifest.details.get("log", 0)
    return set(Log(snapshot.paths).read("judgements", columns=["id"], after=after)["id"])


def awaiting(snapshot: Snapshot) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """Flagged decisions, doubtful merges and possible decisions, but those answered since the graph was published."""
    present, log = with_pending(snapshot), Log(snapshot.paths)
    flagged, doubts, possibles = present["decisions"].filter("needs_review"), snapshot["doubts"], snapshot["possibles"]
    if late := unpublished(snapshot):
        answers = [one for one in judgements.in_force(replay.judgements(log)) if one.id in late]
        flagged = flagged.filter(~among("id", (one.decision for one in answers if one.decision)))
        is_open = ~among("id", (one.doubt for one in answers if one.doubt))
        doubts, possibles = doubts.filter(is_open), possibles.filter(is_open)
    return flagged, doubts, possibles


def expired(snapshot: Snapshot, on: str | date, since: str | date | None) -> list[Decision]:
    day, earliest = read_day(on), read_day(since, edge="first") or ""
    if not day or earliest > day:
        raise KgError("Give the day of the sweep, and let `since` be no later than that.")
    until = pl.col("valid_until")
    stood = (pl.col("polarity") == "affirmed") & (pl.col("outcome") != REJECT)
    found = list_decisions(with_pending(snapshot), stood, until < day, until >= earliest)
    return sorted(found, key=lambda row: row["valid_until"] or "", reverse=True)
