"""All that is known of an entity, and what happened to it in order."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any

import polars as pl

from kg_pipeline.publish.edges import admitted
from kg_pipeline.query.decisions import is_superseded, list_decisions
from kg_pipeline.query.listings import tasks_of
from kg_pipeline.query.lookup import Row, decoded, find_entity, namesakes_of, touching, with_evidence, with_names
from kg_pipeline.query.snapshot import Snapshot, holds_on, read_day, written_by
from kg_pipeline.resolve.endings import begins, ends
from kg_pipeline.resolve.findings import EXACT_TYPES
from kg_pipeline.resolve.relations import type_key
from kg_pipeline.resolve.validity import bare_date
from kg_pipeline.rules.rule import REJECT
from kg_pipeline.schema.errors import UnknownEntityError
from kg_pipeline.schema.results import Entity, Page, Premise, Profile, TimelineEvent, check_page, part_of
from kg_pipeline.schema.tables import among
from kg_pipeline.text.dates import resolve_ends
from kg_pipeline.text.periods import at_precision
from kg_pipeline.text.stance import stance_of

_KINDS = ("began", "stated", "decided", "event", "due", "ended", "expired")
"""In the order that they take within a day."""
_UNUSED = ("evidence", "premises", "label", "confidence", "method")


@dataclass
class _Spell:
    rows: list[Row]
    opening: Row | None
    """The statement that gives its first day, if any does."""
    closing: Row
    """The statement that holds longest."""

    @property
    def is_overruled(self) -> bool:
        last = self.closing
        return not self.opening and last["ended_by"] not in (None, last["id"]) and ends(last) < begins(last)

    def has_ended(self, today: str) -> bool:
        last = self.closing["valid_until"]
        if self.closing["ended_by"]:
            return not last or last <= today or self.is_overruled
        return bool(last) and last < today

    def __str__(self) -> str:
        if self.is_overruled:
            return "overruled"
        parts = []
        if first := self.opening:
            # That a note says so on some day does not mean that it began then.
            word = "from" if first["valid_from"] else "stated"
            parts.append(f"{word} {at_precision(begins(first), first['valid_from_precision'])}")
        if last := self.closing["valid_until"]:
            parts.append(f"until {at_precision(last, self.closing['valid_until_precision'])}")
        return ", ".join(parts)


def _spells_of(relations: list[Row]) -> list[_Spell]:
    facts = defaultdict(list)
    for row in relations:
        facts[row["src"], type_key(row["type"]), row["tgt"]].append(row)
    return [spell for statements in facts.values() for spell in _spells(statements)]


def _gives_a_start(row: Row) -> bool:
    is_only_an_ending = row["ended_by"] == row["id"] and not row["valid_from"]
    return "" < begins(row) <= ends(row) and not is_only_an_ending


def _spells(statements: list[Row]) -> list[_Spell]:
    statements = sorted(statements, key=lambda row: (begins(row), not row["valid_from"]))
    spells: list[_Spell] = []
    for row in filter(_gives_a_start, statements):
        if not spells or ends(spells[-1].closing) < begins(row):
            spells.append(_Spell([], row, row))
        spells[-1].rows.append(row)
        spells[-1].closing = max(spells[-1].closing, row, key=ends)
    # The others join the spell that ends as they do.
    by_end = {_end(spell.closing): spell for spell in spells}
    others = [row for row in statements if not _gives_a_start(row)]
    for row in sorted(others, key=lambda row: row["ended_by"] not in (None, row["id"])):
        if _end(row) not in by_end:
            # An ending that an assertion outlasts is evidence about that spell, and no spell of its own.
            around = (one for one in spells if one.opening and begins(one.opening) <= ends(row) < ends(one.closing))
            if not (home := next(around, None)):
                spells.append(home := _Spell([], None, row))
            by_end[_end(row)] = home
        by_end[_end(row)].rows.append(row)
    return spells


def _end(row: Row) -> str:
    return "unknown" if row["ended_by"] and not row["valid_until"] else ends(row)


def describe(snapshot: Snapshot, name: str, as_of: str | date | None = None, limit: int | None = None) -> Profile:
    """With `limit`, no more than that of each kind of thing, a relation's statements counting as one."""
    check_page(limit)
    day = read_day(as_of)
    try:
        entity, alike = find_entity(snapshot, name)
    except UnknownEntityError as error:
        raise UnknownEntityError(f"{error}{_decided_in_these_words(snapshot, name, day)}") from None
    touches = touching(entity["id"])
    stated = snapshot.having("relations", ("src", "tgt"), [entity["id"]])
    relations = _with_periods(snapshot, stated if limit is None else _best_attested(stated, day, limit), day)
    mentions = snapshot.having("mentions", "entity", [entity["id"]]).filter(written_by(snapshot, day))
    is_admitted, is_about = pl.col("outcome") != REJECT, _is_about(snapshot, "decisions", entity, mentions)
    is_about |= (pl.col("tgt") == entity["id"]) & (pl.col("src") != entity["id"])
    # What replaced a decision about it is about it too, under whatever topic.
    heirs, later = set[str](), snapshot["decisions"].select(pl.col("superseded_by").filter(is_about)).to_series()
    while new := set(later.drop_nulls().to_list()) - heirs:
        heirs |= new
        later = snapshot.having("decisions", "id", new, ["superseded_by"]).to_series()
    is_about |= among("id", heirs)
    decisions = list_decisions(snapshot, (touches | is_about) & is_admitted, day=day, limit=limit)
    current = list_decisions(snapshot, is_about, _stands(snapshot, day), day=day, newest_first=True, limit=limit)
    is_theirs = (pl.col("owner") == entity["id"]) | _is_about(snapshot, "records", entity, mentions)
    tasks = tasks_of(snapshot, is_theirs, day, open_first=True, limit=limit)
    merges: list[Any] = snapshot.having("merges", "entity", [entity["id"]]).drop("entity").to_dicts()
    described: Entity = decoded(entity, "properties")
    return {
        **described,
        "current": current,
        "merges": merges,
        "relations": relations,
        "decisions": decisions,
        "tasks": list(tasks),
        "mentions": in_their_lines(snapshot, mentions[:limit]),
        "namesakes": alike + [one for one in namesakes_of(snapshot, entity) if one not in alike],
        "totals": {
            "relations": stated.filter(holds_on(day)).height,
            "current": current.total,
            "decisions": decisions.total,
            "tasks": tasks.total,
            "mentions": mentions.height,
            "documents": mentions["document"].n_unique(),
        },
    }


def _stands(snapshot: Snapshot, day: str | None) -> pl.Expr:
    is_decided: pl.Expr = (pl.col("outcome") != REJECT) & (pl.col("polarity") != "proposed")
    return is_decided & ~is_superseded(snapshot, day)


def _decided_in_these_words(snapshot: Snapshot, words: str, day: str | None) -> str:
    """Not all that people ask about is an entity."""
    has_each = [pl.col("text").str.contains(rf"(?i)\b{pl.escape_regex(word)}") for word in words.split()]
    found = list_decisions(snapshot, _stands(snapshot, day), *has_each, day=day, newest_first=True, limit=5)
    lines = (f"\n  {one['id']}  {one['decided_at'] or ''}  {one['title']}" for one in found)
    return f" These decisions have them, and stand:{''.join(lines)}" if found and has_each else ""


def _is_about(snapshot: Snapshot, table: str, entity: Row, mentions: pl.DataFrame) -> pl.Expr:
    """A fact has one topic, but whoever asks about Postgres also wants "billing will use Postgres"."""
    is_its_topic: pl.Expr = pl.col("topic") == entity["id"]
    if entity["type"] in ("person", *EXACT_TYPES):
        return is_its_topic
    spans = snapshot.having(table, "document", mentions["document"], ["id", "document", "start", "end"])
    spans = spans.join(mentions.select("document", at="start"), on="document")
    naming = spans.filter(pl.col("at").is_between("start", "end", closed="left"))["id"]
    # A topic in common words has no mentions.
    words = pl.col("text" if table == "decisions" else "title")
    has_words: pl.Expr = (
        words.str.contains(rf"(?i)\b{pl.escape_regex(entity['name'])}\b")
        if entity["type"] == "topic"
        else pl.lit(False)
    )
    return is_its_topic | among("id", naming) | has_words


def _best_attested(relations: pl.DataFrame, day: str | None, limit: int) -> pl.DataFrame:
    """Every statement of the relations that are stated most, since it takes them all to know a period."""
    if relations.height <= limit:
        return relations
    triple = ["src", "type", "tgt"]
    best = relations.filter(holds_on(day)).group_by(triple).len().sort(-pl.col("len").cast(pl.Int64), *triple)
    return (
        best.head(limit).drop("len").join(relations, on=triple, maintain_order="left_right").select(relations.columns)
    )


def _with_periods(snapshot: Snapshot, relations: pl.DataFrame, day: str | None) -> list[Any]:
    """Each with the whole `period` of which it is evidence, and whether that has `ended`."""
    rows = with_evidence(snapshot, relations, ("src", "tgt"))
    today = date.today().isoformat()
    _name_premises(snapshot, inferred := [row for row in rows if row["premises"]])
    # Apart, so that a period which is shown beside a quote is never one that was only inferred.
    for spell in (*_spells_of([row for row in rows if not row["premises"]]), *_spells_of(inferred)):
        period = {"period": str(spell) or None, "ended": not day and spell.has_ended(today)}
        for row in spell.rows:
            row |= period
    holding = set(relations.filter(holds_on(day))["id"])
    return [row for row in rows if row["id"] in holding]


def _name_premises(snapshot: Snapshot, inferred: list[Row]) -> None:
    # The premise of a rule's edge is a decision, whose sentence the edge cites itself.
    inferred = [row for row in inferred if row["method"] != "rule"]
    if ids := {premise for row in inferred for premise in row["premises"]}:
        stated = with_evidence(snapshot, snapshot.having("relations", "id", ids), ("src", "tgt"))
        premises = {row["id"]: part_of(row, Premise) for row in stated}
        for row in inferred:
            row["inferred_from"] = [premises[premise] for premise in row["premises"]]


def in_their_lines(snapshot: Snapshot, mentions: pl.DataFrame) -> list[Any]:
    texts = dict(snapshot.having("documents", "id", mentions["document"], ["id", "text"]).iter_rows())
    rows = with_evidence(snapshot, mentions)
    for row in rows:
        text = texts[row["document"]]
        before = text[max(row["start"] - 100, 0) : row["start"]].rpartition("\n")[2]
        after = text[row["end"] : row["end"] + 100].partition("\n")[0]
        # A line that goes on is cut between words.
        before = "… " + before.partition(" ")[2] if len(before) == 100 else before
        after = after.rpartition(" ")[0] + " …" if len(after) == 100 else after
        row["quote"] = before + row["quote"] + after
    return rows


def timeline(snapshot: Snapshot, name: str, limit: int | None = None, offset: int = 0) -> Page[TimelineEvent]:
    check_page(limit, offset)
    entity = find_entity(snapshot, name)[0]["id"]
    # The last one is kept for its further pages.
    events = snapshot.shelf.get("timeline", (snapshot.manifest, entity), lambda: _events(snapshot, entity))
    # Only a page's sentences are looked up, since a hub has its facts in thousands of documents.
    shown = events[offset:][:limit]
    spans = pl.DataFrame(shown, {"document": pl.String, "start": pl.Int64, "end": pl.Int64})
    cited = zip(shown, with_evidence(snapshot, spans), strict=True)
    return Page((event | place | {"quote": event["quote"] or place["quote"]} for event, place in cited), len(events))


def _events(snapshot: Snapshot, entity: str) -> list[Row]:
    events = [
        *_of_relations(snapshot, entity),
        *_of_decisions(snapshot, touching(entity) | (pl.col("topic") == entity)),
        *_of_records(snapshot, entity),
    ]
    return sorted(events, key=lambda event: (event["day"] or "~", _KINDS.index(event["kind"])))


def _event(kind: str, day: str | None, precision: str | None, what: str, fact: Row, source: Row | None = None) -> Row:
    precision = (precision or "day") if day else None
    when = {"date": day and at_precision(day, precision), "day": day, "precision": precision}
    evidence = {name: (source or fact).get(name) for name in ("document", "start", "end", "quote", "model")}
    label = fact.get("type") or fact.get("relation_type")
    return when | {"kind": kind, "what": what, "type": label, "id": fact["id"]} | evidence


def _of_relations(snapshot: Snapshot, entity: str) -> Iterator[Row]:
    # What is inferred did not happen beside its premises, and would only repeat their dates.
    relations = snapshot.having("relations", ("src", "tgt"), [entity]).filter(pl.col("premises").is_null())
    # What ended a fact may be about someone else: the next owner.
    endings = snapshot.having("relations", "id", relations["ended_by"])
    ending_of = {row["id"]: row for row in endings.to_dicts()}
    for spell in _spells_of(with_names(snapshot, relations, ("src", "tgt")).drop(_UNUSED).to_dicts()):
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
    mentions = snapshot.having("mentions", "entity", [entity]).select("document", at="start")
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
