"""What happened to an entity, in order."""

import json
from collections.abc import Iterator
from datetime import date

import polars as pl

from kg_pipeline.publish.edges import admitted
from kg_pipeline.query.listings import Row, with_evidence, with_names
from kg_pipeline.query.lookup import find_entity
from kg_pipeline.query.snapshot import Snapshot, among
from kg_pipeline.query.spells import spells_of
from kg_pipeline.resolve.endings import begins
from kg_pipeline.resolve.validity import bare_date
from kg_pipeline.schema.results import Page
from kg_pipeline.text.dates import resolve_ends
from kg_pipeline.text.precision import at_precision
from kg_pipeline.text.stance import stance_of

_KINDS = ("began", "stated", "decided", "event", "due", "ended", "expired")
"""In the order that they take within a day."""
_UNUSED = ("evidence", "premises", "label", "confidence", "method")


def timeline(snapshot: Snapshot, name: str, limit: int | None = None, offset: int = 0) -> Page:
    entity = find_entity(snapshot, name)[0]["id"]
    # The last one is kept for its further pages.
    events = snapshot.shelf.get("timeline", (snapshot.manifest, entity), lambda: _events(snapshot, entity))
    # Only a page's sentences are looked up, since a hub has its facts in thousands of documents.
    shown = events[offset:][:limit]
    spans = pl.DataFrame(shown, {"document": pl.String, "start": pl.Int64, "end": pl.Int64})
    cited = zip(shown, with_evidence(snapshot, spans), strict=True)
    return Page((event | place | {"quote": event["quote"] or place["quote"]} for event, place in cited), len(events))


def _events(snapshot: Snapshot, entity: str) -> list[Row]:
    touches = (pl.col("src") == entity) | (pl.col("tgt") == entity)
    events = [*_of_relations(snapshot, touches), *_of_decisions(snapshot, touches), *_of_records(snapshot, entity)]
    return sorted(events, key=lambda event: (event["day"] or "~", _KINDS.index(event["kind"])))


def _event(kind: str, day: str | None, precision: str | None, what: str, fact: Row, source: Row | None = None) -> Row:
    precision = (precision or "day") if day else None
    when = {"date": day and at_precision(day, precision), "day": day, "precision": precision}
    evidence = {name: (source or fact).get(name) for name in ("document", "start", "end", "quote", "model")}
    return when | {"kind": kind, "what": what, "id": fact["id"]} | evidence


def _of_relations(snapshot: Snapshot, touches: pl.Expr) -> Iterator[Row]:
    # What is inferred did not happen beside its premises, and would only repeat their dates.
    relations = snapshot.rows("relations", touches, pl.col("premises").is_null())
    # What ended a fact may be about someone else: the next owner.
    endings = snapshot.rows("relations", among("id", relations["ended_by"].drop_nulls()))
    ending_of = {row["id"]: row for row in endings.to_dicts()}
    for spell in spells_of(with_names(snapshot, relations, ("src", "tgt")).drop(_UNUSED).to_dicts()):
        first, last = spell.opening, spell.closing
        what = f"{last['src_name']} {last['type']} {last['tgt_name']}"
        if first:
            kind = "began" if first["valid_from"] else "stated"
            yield _event(kind, begins(first), first["valid_from_precision"], what, first)
        has_end = last["valid_until"] or last["ended_by"]
        if not first and not has_end:
            yield _event("stated", None, None, what, last)
        if has_end and not spell.is_overruled:
            ending = ending_of.get(last["ended_by"])
            yield _event("ended", last["valid_until"], last["valid_until_precision"], what, last, ending)


def _of_decisions(snapshot: Snapshot, touches: pl.Expr) -> Iterator[Row]:
    for row in with_names(snapshot, admitted(snapshot["decisions"]).filter(touches), ("src", "tgt")).to_dicts():
        stance = "" if row["polarity"] == stance_of(row["relation_type"]) else f" ({row['polarity']})"
        what = f"{row['src_name']} {row['relation_type']}{stance} {row['tgt_name']}"
        row["quote"] = row["text"]
        yield _event("decided", row["decided_at"], row["decided_at_precision"], what, row)
        # What was refused or only asked for never ran, so it does not run out.
        if row["valid_until"] and row["polarity"] == "affirmed":
            yield _event("expired", row["valid_until"], row["valid_until_precision"], what, row)


def _of_records(snapshot: Snapshot, entity: str) -> Iterator[Row]:
    records = snapshot["records"].filter(pl.col("class").is_in(["Task", "Event"]))
    mentions = snapshot.rows("mentions", pl.col("entity") == entity).select("document", at="start")
    naming = records.join(mentions, on="document").filter(pl.col("at").is_between("start", "end", closed="left"))
    about = records.filter((pl.col("owner") == entity) | pl.col("id").is_in(naming["id"].implode()))
    for row in about.to_dicts():
        fields = json.loads(row["fields"])
        kind, field = ("due", "due") if row["class"] == "Task" else ("event", "when")
        day, written = fields.get(field), fields.get(f"{field}_as_written")
        # How exact a date is depends on its wording alone, so the day itself will do as the anchor.
        ends = resolve_ends(bare_date(written), date.fromisoformat(day)) if day and written else None
        precision = ends[1 if kind == "due" else 0].precision if ends else None
        what = ": ".join(filter(None, (fields.get("owner"), row["title"])))
        status = f" ({fields['status']})" if fields.get("status") in ("done", "cancelled") else ""
        yield _event(kind, day, precision, what + status, row)
