"""Emitted decisions as statements, like those that documents make."""

from collections.abc import Container, Iterable, Iterator, Mapping
from datetime import date

import polars as pl

from kg_pipeline.resolve.decisions import resolved_terms
from kg_pipeline.resolve.findings import Row, Sighting
from kg_pipeline.resolve.relations import entity_of
from kg_pipeline.text.stance import label_words, stance_of

METHOD, MODEL = "manual", "emitted"
REFUSED = "REJECT"
ENDS = ("src", "tgt")


def standing(events: Iterable[Row]) -> list[Row]:
    """Each decision's last event. An addition that was refused leaves the decision as it was accepted."""
    last: dict[str, Row] = {}
    for event in events:
        if event["outcome"] != REFUSED or event["id"] not in last:
            last[event["id"]] = event
    return list(last.values())


def parties(emits: list[Row], documents: Container[str]) -> dict[tuple[str, str], Sighting]:
    """The ends of those that were accepted, by decision and end."""
    return {
        (emit["id"], end): _party(emit, end, documents) for emit in emits if emit["outcome"] != REFUSED for end in ENDS
    }


def _party(emit: Row, end: str, documents: Container[str]) -> Sighting:
    """A decision is a document of its own, unless its caller meant the name as another document uses it."""
    kind, document, identity = (emit[f"{end}_{part}"] for part in ("type", "document", "identity"))
    sighting = Sighting(document if document in documents else emit["id"], emit[end], kind, method=METHOD)
    sighting.confidence, sighting.identity = float(bool(kind)), identity
    return sighting


def emitted_statements(
    emits: list[Row], ends: Mapping[tuple[str, str], Sighting], names: pl.DataFrame
) -> Iterator[Row]:
    """A refused one has an entity at an end only where something else gives that name one."""
    wanted = {emit[end] for emit in emits if emit["outcome"] == REFUSED for end in ENDS}
    known = dict(names.filter("is_own", pl.col("name").is_in(list(wanted))).select("name", "entity").iter_rows())
    for emit in emits:
        if emit["outcome"] == REFUSED:
            yield statement_of(emit) | {end: known.get(emit[end]) for end in ENDS}
        else:
            src, tgt = (entity_of(ends[emit["id"], end]) for end in ENDS)
            yield statement_of(emit, src) | {"src": src["id"], "tgt": tgt["id"]}


def statement_of(emit: Row, src: Row | None = None) -> Row:
    """All but the ids of its ends. `src` is the entity that acted, if it has one."""
    sentences = " ".join(emit["supporting_sentences"] or ())
    written = emit | {"numbers_in": (emit["quantitative_data"], sentences), "disputed": []}
    is_own_word = src is not None and emit["approved_by"] in src["aliases"]
    return (
        emit
        | resolved_terms(written, date.fromisoformat(emit["day"]))
        | dict.fromkeys(("src", "tgt", "document", "start", "end"))
        | {
            "src_given": emit["src"],
            "tgt_given": emit["tgt"],
            "approver_given": emit["approved_by"],
            "polarity": emit["polarity"] or stance_of(emit["relation_type"]),
            "text": sentences or f"{emit['src']} {label_words(emit['relation_type'])} {emit['tgt']}",
            "supporting_sentences": emit["supporting_sentences"] or [],
            "confidence_score": 1.0 if emit["confidence_score"] is None else emit["confidence_score"],
            "approved_by": src["name"] if src and is_own_word else emit["approved_by"],
            "method": METHOD,
            "model": MODEL,
            "evidence": [],
            "answered": emit["outcome"],
        }
    )
