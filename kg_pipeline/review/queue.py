"""The queue of what a person should look at, and their answers."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from kg_pipeline.query.decisions import awaiting, with_audits, with_pending
from kg_pipeline.query.entities import in_their_lines
from kg_pipeline.query.lookup import with_evidence
from kg_pipeline.query.snapshot import Snapshot
from kg_pipeline.resolve.findings import Row
from kg_pipeline.review import sentences
from kg_pipeline.review.judgements import Ledger, cited_by, side_in, told
from kg_pipeline.rules.overrides import REVIEWS, holds, rejecting, seen_of, stopping, unmoved
from kg_pipeline.schema import review_results
from kg_pipeline.schema.errors import KgError, NotFoundError, check_choice
from kg_pipeline.schema.judgements import Action, Anchor, Judgement, in_force
from kg_pipeline.schema.results import Page, check_page, part_of
from kg_pipeline.schema.review_results import ToReview, Usage
from kg_pipeline.schema.tables import among
from kg_pipeline.store.log import Log

_KINDS = ("decision", "merge", "possible")


def queue(snapshot: Snapshot, kind: str | None, limit: int | None, offset: int) -> Page[ToReview]:
    """Flagged decisions, oldest first; then doubtful merges, and then possible decisions, the likeliest first."""
    check_page(limit, offset)
    if kind:
        check_choice("kind of review", kind, _KINDS)
    waiting = zip(_KINDS, awaiting(snapshot), strict=True)
    flagged, doubts, possibles = (rows if kind in (None, "", its) else rows.clear() for its, rows in waiting)
    flagged = flagged.sort("decided_at", nulls_last=True, maintain_order=True)
    rows = [{"kind": "decision"} | row for row in with_audits(with_pending(snapshot), flagged[offset:][:limit])]
    total = flagged.height
    for items, shown in ((doubts, _merges), (possibles, _possibles)):
        rows += shown(snapshot, items[max(offset - total, 0) :][: None if limit is None else limit - len(rows)])
        total += items.height
    return Page(rows, total)


def _possibles(snapshot: Snapshot, items: pl.DataFrame) -> list[Row]:
    return [{"kind": "possible"} | row for row in with_evidence(snapshot, items)]


def _merges(snapshot: Snapshot, doubts: pl.DataFrame) -> list[Row]:
    """Each with a line that uses either name."""
    if doubts.is_empty():
        return []
    mentions = snapshot.rows("mentions", among("entity", pl.concat([doubts["entity"], doubts["other_entity"]])))
    is_wanted = pl.struct("entity", "text").is_first_distinct() | among("document", doubts["document"].drop_nulls())
    mentions = mentions.filter(is_wanted)
    firsts = mentions.unique(["entity", "text", "document"], keep="first", maintain_order=True)
    examples: dict[tuple[str | None, ...], Usage] = {}
    for row in in_their_lines(snapshot, firsts):
        name = " ".join(row["text"].split())
        for key in ((name, row["document"]), (name, None), (None, None)):
            examples.setdefault((row["entity"], *key), part_of(row, Usage))

    def example(entity: str, name: str, document: str | None) -> Usage | None:
        keys = ((entity, name, document), (entity, name, None), (entity, None, None))
        return next((examples[key] for key in keys if key in examples), None)

    return [
        {"kind": "merge"}
        | row
        | {
            "example": example(row["entity"], row["name"], row["document"]),
            "other_example": example(row["other_entity"], row["other"], row["document"]),
        }
        for row in doubts.iter_rows(named=True)
    ]


def _review(ledger: Ledger, decision: Row, stopped: dict[str, str], is_accepted: bool, note: str | None) -> Judgement:
    action: Action = "accept" if is_accepted else "decline"
    anchor = _anchor(ledger.snapshot, decision)
    seen = seen_of(decision, anchor.version if anchor else None)
    review = Judgement(action=action, decision=decision["id"], anchor=anchor, seen=seen, note=note)
    review = replace(review, despite=rejecting(stopped), fired=sorted(stopped), documents=cited_by(decision))
    if one := _standing(ledger, decision, stopped):
        said = f"{one.by or 'somebody'} {REVIEWS[one.action]} it on {one.at[:10]}"
        if one.action != action:
            raise KgError(
                f"Cannot {review}: that contradicts {one.id}, by which {said}. "
                f"Take that back first, with `kg undo {one.id}`."
            )
        if one.by != ledger.by or note not in (None, one.note):
            raise KgError(f"{decision['id']} is answered already: {said}, in {one.id}. Nothing was recorded.")
        return one
    if not decision["needs_review"]:
        raise KgError(
            f"{decision['id']} is not flagged: its verdict is {decision['outcome']}. Only a flag is reviewed."
        )
    return ledger.add(review)


def _anchor(snapshot: Snapshot, decision: Row) -> Anchor | None:
    if not (name := decision["document"]):
        return None
    is_it, published = pl.col("document") == name, snapshot.manifest.details.get("log")
    version = Log(snapshot.paths).read("activations", is_it, columns=["version"], until=published)["version"][-1]
    return Anchor(name, version, decision["start"], decision["end"])


def _standing(ledger: Ledger, decision: Row, stopped: dict[str, str]) -> Judgement | None:
    """The gate has placed the reviews up to the graph's publication. Later ones have today's ids."""
    placed = decision["reviews"] if decision["review"] in REVIEWS.values() else ()
    # A decline beats an acceptance, and the later of two the earlier.
    reviews = sorted(unmoved(in_force(ledger.history)), key=lambda one: one.judgement.action == "decline")
    for one in reversed(reviews):
        is_late = one.judgement.id in ledger.unpublished and one.decision == decision["id"]
        if (is_late and holds(one, decision, stopped)) or one.judgement.id in placed:
            return one.judgement
    return None


def review(ledger: Ledger, answers: Mapping[str, bool], note: str | None) -> list[review_results.Judgement]:
    return [told(_settle(ledger, item, answer, note)) for item, answer in answers.items()]


def _settle(ledger: Ledger, identifier: str, is_accepted: bool, note: str | None) -> Judgement:
    snapshot = ledger.snapshot
    present = with_pending(snapshot)
    if not (decisions := present["decisions"].filter(id=identifier)).is_empty():
        return _review(ledger, decisions.row(0, named=True), stopping(present["audit"], identifier), is_accepted, note)
    for item in snapshot["possibles"].filter(id=identifier).iter_rows(named=True):
        span = item["document"], item["start"], item["end"]
        # The rules were asked about it as an approval.
        act = item["relation_type"] if item["rules"] and is_accepted else None
        return sentences.answer(ledger, "mark" if is_accepted else "dismiss", *span, note, identifier, act)
    if (found := snapshot["doubts"].filter(id=identifier)).is_empty():
        raise NotFoundError(f'Nothing with the id "{identifier}" awaits review. Give a whole id from `kg review`.')
    doubt = found.row(0, named=True)
    one, other = (snapshot["entities"].filter(id=doubt[end]).row(0, named=True) for end in ("entity", "other_entity"))
    left, right = side_in(snapshot, one, doubt["name"], doubt["document"]), side_in(snapshot, other, doubt["other"])
    action: Action = "merge" if is_accepted else "separate"
    return ledger.pair(Judgement(action=action, left=left, right=right, doubt=identifier, note=note))
