"""Decisions with their parties, dates and numbers resolved: what the gate judges, found in a text or emitted."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import asdict
from datetime import date
from typing import NamedTuple

import polars as pl

from kg_pipeline.extract.phrases import CONFIDENCE
from kg_pipeline.extract.terms import context_of
from kg_pipeline.resolve.findings import MARKED, TALK, Documents, Row, Sighting
from kg_pipeline.resolve.overlaps import combine, unite
from kg_pipeline.resolve.relations import Ids, entity_of, entity_places
from kg_pipeline.resolve.validity import day_of, resolve_validity
from kg_pipeline.schema.findings import Decision
from kg_pipeline.schema.ids import short_id
from kg_pipeline.sources.supplied import GITHUB
from kg_pipeline.text.dates import resolve_ends
from kg_pipeline.text.periods import Precision
from kg_pipeline.text.quantities import is_unit_price, read_quantities
from kg_pipeline.text.stance import label_words, stance_of
from kg_pipeline.text.statements import title_of

_FROM_TODAY = re.compile(r"(?i)\b(?:today|tonight|tomorrow|yesterday|now|ago|this|next)\b")
_TESTED = ("relation_type", "src", "approved_by", "approved_via", "policy_ref", "valid_from", "valid_until")

_METHOD, MODEL = "manual", "emitted"
_REFUSED = "REJECT"
ENDS = ("src", "tgt")


class Emitted(NamedTuple):
    event: Row
    placing: Row
    """The columns of its statement that come from entities."""


def _wording(decision: Row) -> str:
    return "".join(decision["text"].casefold().split()).rstrip(".")


def united_decisions(decisions: list[Row]) -> list[Row]:
    """One decision for each statement, whichever methods found it."""
    return [_united(group) for group in unite(decisions, _rivals, _likeness)]


def new_decision(said: Row, documents: Documents, method: str, model: str, **act: str) -> Row:
    """One that no extractor has found, from a sentence with its `document`, span and `text`."""
    found = Decision(src=None, tgt=None, relation_type="", polarity="affirmed", text="", confidence_score=CONFIDENCE)
    row = asdict(found) | {name: said[name] for name in ("document", "start", "end", "text")} | act
    row |= context_of([said["text"]]) | documents.around(said["document"], said["start"])
    return _united([row | {"method": method, "model": model}])


def _rivals(decision: Row) -> str | None:
    """What stands of the model's and of people's finds has been kept apart from the others already."""
    if decision["model"] == GITHUB:
        return GITHUB
    return decision["method"] if decision["method"] in (TALK, MARKED) else None


def _is_marked(sentence: str, statement: str) -> bool:
    """Whether the sentence is only the statement behind a marker or a speaker: "RESOLVED: ship it"."""
    return sentence.endswith(f": {statement}")


def _likeness(one: Row, other: Row) -> float:
    targets = {decision["tgt"] and decision["tgt"].name.casefold() for decision in (one, other)}
    return float(one["polarity"] == other["polarity"]) + (len(targets) == 1)


def _united(group: list[Row]) -> Row:
    known = group[-1]
    decision: Row = combine(group) | {"known_as": known, "disputed": []}
    if len(group) > 1:
        sentences: list[str] = []
        for sentence in (sentence for one in reversed(group) for sentence in one["supporting_sentences"]):
            if not any(sentence in kept or _is_marked(sentence, kept) for kept in sentences):
                sentences = [*(kept for kept in sentences if kept not in sentence), sentence]
        decision |= {"supporting_sentences": sentences, "text": " ".join(sentences), "listed": known["listed"]}
    if len(group) > 1 and group[0]["method"] == "llm":
        # A model adds to what the patterns read, but its word alone must not talk a decision past the rules.
        decision |= {name: known[name] for name in _TESTED if known[name] not in (None, "DECIDES")}
        if known["polarity"] != decision["polarity"] and "affirmed" in (known["polarity"], decision["polarity"]):
            decision["disputed"] = ["relation_type", "polarity"]
    by_method = {one["method"]: one for one in group}
    manual, patterns, llm = (by_method.get(method, {}) for method in ("manual", "patterns", "llm"))
    # Several numbers in a row are only an excerpt of the sentences, without the words that explain them.
    picked = llm.get("quantitative_data") if ";" not in (llm.get("quantitative_data") or "") else None
    return decision | {"numbers_in": (manual.get("quantitative_data"), patterns.get("text"), picked, decision["text"])}


def without_recaps(decisions: list[Row]) -> list[Row]:
    """A closing list that repeats, word for word, what the minutes recorded earlier is an index, not a decision."""
    topics = defaultdict(set)
    kept = []
    for decision in decisions:
        words = decision["document"], decision["date"], decision["polarity"], _wording(decision["known_as"])
        if not decision["listed"]:
            topics[words].add(decision["topic"])
        # A list under another topic's heading is about that topic, however alike its words.
        elif topics[words] and (decision["topic"] in topics[words] or not decision["is_subtopic"]):
            continue
        kept.append(decision)
    return kept


def resolve_statements(decisions: list[Row], documents: Mapping[str, Row]) -> Iterator[Row]:
    ids = Ids("d", documents)
    keyed = set()
    for decision in decisions:
        document, known = documents[decision["document"]], decision["known_as"]
        identifier = ids.next(known, *([decision["text"]] if decision["start"] is None else []))
        if decision["key"] and (key := (document["id"], decision["key"])) not in keyed:
            keyed.add(key)
            identifier = short_id("d", *key)
        src, approver = entity_of(decision["src"]), decision["approved_by"]
        resolved = {
            "id": identifier,
            "src": src["id"],
            "tgt": entity_of(decision["tgt"])["id"],
            "src_given": known["src"] and known["src"].name,
            "tgt_given": known["tgt"].name if known["tgt"] else decision["topic"],
            "approver_given": approver,
            "title": _title(decision),
            **topic_of(decision),
            "provenance": decision["provenance"] or document["uri"] or document["id"],
            "approved_via": decision["approved_via"] or document["via"],
            "wording": _wording(decision),
        }
        yield decision | _resolved_terms(decision, day_of(decision, documents)) | resolved


def with_approvers(statements: pl.DataFrame, entities: pl.DataFrame) -> pl.DataFrame:
    """Rules name people in full, whatever the sentence called them."""
    named = statements.select("src", "approved_by").with_row_index().drop_nulls()
    actors = entities.select("name", "aliases").select(pl.all().gather(*entity_places(entities, named["src"])))
    called = named.hstack(actors).filter(pl.col("aliases").list.contains(pl.col("approved_by"))).drop_nulls("name")
    return statements.with_columns(statements["approved_by"].scatter(called["index"], called["name"]))


def _title(decision: Row) -> str:
    """An answer is known by what was asked, and a title says which way it went."""
    asked = decision.get("about", {}).get("text")
    title = title_of(asked or next(iter(decision["supporting_sentences"]), decision["text"]))
    is_denied, is_put_off = decision["polarity"] == "denied", decision["relation_type"] == "DEFERS"
    stance = "Refused" if is_denied else "Put off" if is_put_off else "Approved"
    is_answer = decision["method"] == TALK and len(decision["supporting_sentences"]) > 1
    return f"{stance}: {title}" if asked or (is_answer and (is_denied or is_put_off)) else title


def topic_of(fact: Row) -> Row:
    entity = entity_of(fact["subject"]) if fact.get("subject") else {}
    return {"topic": entity.get("id"), "topic_name": entity.get("name")}


def resolve_figures(figures: list[Row], documents: Mapping[str, Row], sightings: pl.DataFrame) -> Iterator[Row]:
    """As statements for the gate to try. They add no entity, so a party is one that their document has anyway."""
    known = {
        (document, name): entity
        for document, name, entity in sightings.select("document", "name", "entity").iter_rows()
    }
    for figure in figures:
        document, speaker = documents[figure["document"]], figure["src"] and figure["src"].name
        party = figure["party"] and figure["party"].name
        is_open = (speaker or document["via"] == GITHUB) and is_unit_price(figure["text"], figure["quantitative_data"])
        bare = None if read_quantities(figure["text"]).written else figure["text"]
        row: Row = figure | {"numbers_in": (figure["text"],), "bare": bare, "disputed": ["amount"] if is_open else []}
        row |= _resolved_terms(row, day_of(figure, documents))
        if "amount" in row["unreadable"] and not is_open:
            # Of several, the largest is the one that a limit would stop.
            parts = [read_quantities(part, loosely=True).amount for part in figure["quantitative_data"].split("; ")]
            if None not in parts:
                row |= {
                    "amount": max(filter(None, parts), default=0),
                    "unreadable": [one for one in row["unreadable"] if one != "amount"],
                }
        ends = {"src": known.get((document["id"], speaker)), "tgt": known.get((document["id"], party))}
        given = {"src_given": speaker, "tgt_given": party, "topic": None, "evidence": []}
        yield row | ends | given | {"id": figure["item"], "approved_via": figure["approved_via"] or document["via"]}


def _resolved_terms(decision: Row, said_on: date | None) -> Row:
    """Its numbers and dates as values, and which of them could not be read."""
    numbers, unreadable = _numbers(decision)
    day, precision = _decided_on(decision["decided_at"], said_on)
    unreadable += ["decided_at"] if decision["decided_at"] and not day else []
    bounds = decision["valid_from"], decision["valid_until"]
    # In "Last week she approved it until tomorrow", tomorrow is the writer's.
    is_the_writers = decision.get("method") not in (None, "manual") and _FROM_TODAY.search(
        " ".join(filter(None, bounds))
    )
    period = resolve_validity(*bounds, said_on if is_the_writers else day, "nearest")
    numbers |= {name: None for name in ("amount", "percent") if name in decision["disputed"]}
    dated = {"decided_at": day.isoformat() if day else None, "decided_at_precision": precision}
    return (
        numbers
        | period._asdict()
        | dated
        | {"unreadable": list(dict.fromkeys(decision["disputed"] + unreadable + period.unreadable))}
    )


def _decided_on(written: str | None, said_on: date | None) -> tuple[date | None, Precision | None]:
    """Of a period such as "last week", the latest day that it can have been."""
    if not written:
        return said_on, "day" if said_on else None
    if not (ends := resolve_ends(written, said_on, prefer="past")):
        return None, None
    opening, closing = ends
    return max(opening.first, min(closing.last, said_on or closing.last)), closing.precision


def _numbers(decision: Row) -> tuple[Row, list[str]]:
    """Each number from the first place that speaks of it: its own field, `quantitative_data`, or the sentences."""
    readings = [read_quantities(text) for text in dict.fromkeys(decision["numbers_in"]) if text]
    # A bare "24k" is money only by its place in a request or a purchase.
    readings += [read_quantities(decision["bare"], loosely=True)] if decision.get("bare") else []
    numbers = {"currency": decision["currency"] or next((one.currency for one in readings if one.currency), None)}
    unreadable = []
    for name in ("amount", "percent"):
        reading = next((one for one in readings if getattr(one, name) is not None or name in one.unreadable), None)
        numbers[name] = decision[name] if decision[name] is not None or not reading else getattr(reading, name)
        if reading and numbers[name] is None:
            unreadable.append(name)
    is_in_doubt = not numbers["currency"] and any("currency" in one.unreadable for one in readings)
    return numbers, unreadable + ["currency"] * is_in_doubt


def standing(events: Iterable[Row]) -> list[Row]:
    """Each decision's last event. An addition that was refused leaves the decision as it was accepted."""
    last: dict[str, Row] = {}
    for event in events:
        if event["outcome"] != _REFUSED or event["id"] not in last:
            last[event["id"]] = event
    return list(last.values())


def parties(emits: list[Row], documents: Container[str]) -> dict[tuple[str, str], Sighting]:
    """The ends of those that were accepted, by decision and end."""
    return {
        (emit["id"], end): _party(emit, end, documents) for emit in emits if emit["outcome"] != _REFUSED for end in ENDS
    }


def _party(emit: Row, end: str, documents: Container[str]) -> Sighting:
    """A decision is a document of its own, unless its caller meant the name as another document uses it."""
    kind, document, identity = (emit[f"{end}_{part}"] for part in ("type", "document", "identity"))
    sighting = Sighting(document if document in documents else emit["id"], emit[end], kind, method=_METHOD)
    sighting.confidence, sighting.identity = float(bool(kind)), identity
    return sighting


def placed_emits(emits: list[Row], ends: Mapping[tuple[str, str], Sighting], names: pl.DataFrame) -> list[Emitted]:
    """A refused one has an entity at an end only where something else gives that name one."""
    known: dict[str, str] = {}
    if wanted := {emit[end] for emit in emits if emit["outcome"] == _REFUSED for end in ENDS}:
        own = names.select("name", "entity", "is_own").filter("is_own", pl.col("name").is_in(list(wanted)))
        known = dict(own.drop("is_own").iter_rows())

    def placing(emit: Row) -> Row:
        if emit["outcome"] == _REFUSED:
            return {end: known.get(emit[end]) for end in ENDS}
        src, tgt = (entity_of(ends[emit["id"], end]) for end in ENDS)
        about = {"topic": tgt["id"], "topic_name": tgt["name"]}
        return {"src": src["id"], "tgt": tgt["id"], "approved_by": _approver(emit, src)} | about

    return [Emitted(emit, placing(emit)) for emit in emits]


def _approver(emit: Row, src: Row | None) -> str | None:
    name: str | None = src["name"] if src and emit["approved_by"] in src["aliases"] else emit["approved_by"]
    return name


def statement_as_judged(emit: Row) -> Row:
    """Until a run has placed it, its ends are the entities that its verdict went by."""
    return statement_of(emit) | {end: emit[f"{end}_entity"] for end in ENDS}


def statement_of(emit: Row, src: Row | None = None) -> Row:
    """All but the ids of its ends. `src` is the entity that acted, if it has one."""
    sentences = " ".join(emit["supporting_sentences"] or ())
    written = emit | {"numbers_in": (emit["quantitative_data"], sentences), "disputed": []}
    text = sentences or f"{emit['src']} {label_words(emit['relation_type'])} {emit['tgt']}"
    return (
        emit
        | _resolved_terms(written, date.fromisoformat(emit["day"]))
        | dict.fromkeys(("src", "tgt", "topic", "document", "start", "end"))
        | {
            "src_given": emit["src"],
            "tgt_given": emit["tgt"],
            "approver_given": emit["approved_by"],
            "polarity": emit["polarity"] or stance_of(emit["relation_type"]),
            "text": text,
            "title": title_of(text),
            "topic_name": emit["tgt"],
            "supporting_sentences": emit["supporting_sentences"] or [],
            "confidence_score": 1.0 if emit["confidence_score"] is None else emit["confidence_score"],
            "approved_by": _approver(emit, src),
            "method": _METHOD,
            "model": MODEL,
            "evidence": [],
            "answered": emit["outcome"],
            "emitted_by": emit["by"],
        }
    )
