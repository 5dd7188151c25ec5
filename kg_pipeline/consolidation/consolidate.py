"""From the active findings to entities and the facts between them."""

import gc
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import polars as pl

from kg_pipeline.consolidation.alignment import align
from kg_pipeline.consolidation.by_hand import with_judged_facts
from kg_pipeline.consolidation.clusters import Clusters
from kg_pipeline.consolidation.constructions import settle_constructions
from kg_pipeline.consolidation.emitted import emitted_statements, parties, standing
from kg_pipeline.consolidation.entities import Entities, exact_entities, is_exact
from kg_pipeline.consolidation.facts import entity_of, resolve_relations
from kg_pipeline.consolidation.found import Found, Row, Sighting, flatten
from kg_pipeline.consolidation.hybrid import HYBRID
from kg_pipeline.consolidation.link_types import on_links, relabelled, single_valued
from kg_pipeline.consolidation.links import resolve_links
from kg_pipeline.consolidation.matching.distinct import distinct_names
from kg_pipeline.consolidation.matching.name import Name
from kg_pipeline.consolidation.matching.scoring import Link, score_names
from kg_pipeline.consolidation.people import people_named_like_places, with_titles
from kg_pipeline.consolidation.periods import close_periods
from kg_pipeline.consolidation.records import resolve_records
from kg_pipeline.consolidation.statements import resolve_statements, united_decisions, without_recaps
from kg_pipeline.model.judgements import Judgement
from kg_pipeline.model.ontology import Ontology
from kg_pipeline.model.settings import Consolidation
from kg_pipeline.model.tables import SCHEMAS, Tables, table
from kg_pipeline.storage.replay import Active


class Scored(NamedTuple):
    """All that depends on neither the settings nor the judgements."""

    documents: dict[str, Row]
    found: Found
    names: list[Name]
    links: list[Link]
    emits: list[Row]
    parties: dict[tuple[str, str], Sighting]


@contextmanager
def _uncollected() -> Iterator[None]:
    """Looking through a growing heap again and again would make the time grow faster than the input."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_uncollected()
def score(active: Active, kept: pl.DataFrame | None = None) -> Scored:
    """`kept` is the `scores` table of the same findings, which spares comparing the names again."""
    documents = {row["id"]: row for row in active.documents.iter_rows(named=True)}
    found = resolve_links(flatten(active.findings, active.chunks), documents)
    found = _with_implied_ends(found._replace(decisions=without_recaps(united_decisions(found.decisions))))
    found = settle_constructions(found._replace(sightings=_aligned(found.sightings, documents)))
    emits = standing(active.emits)
    ends = parties(emits, documents)
    texts = {name: row["text"] for name, row in documents.items()} | {emit["id"]: "" for emit in emits}
    names = distinct_names([*(one for one in found.sightings if not is_exact(one)), *ends.values()], texts)
    links = score_names(names, texts) if kept is None else [Link(*row) for row in kept.iter_rows()]
    return Scored(documents, found, names, links, emits, ends)


@_uncollected()
def consolidate(scored: Scored, judgements: Sequence[Judgement], settings: Consolidation, ontology: Ontology) -> Tables:
    documents, found, names, links, emits, ends = scored
    entities = Entities(Clusters(names, links, judgements, settings.threshold), documents, settings.strategies)
    exact = exact_entities([one for one in found.sightings if is_exact(one)], documents)
    relations = relabelled(list(resolve_relations(found.relations, documents)), ontology)
    judged = with_judged_facts(relations, on_links(judgements, ontology), entities, {entity["id"] for entity in exact})
    relations = relabelled(judged, ontology)
    return {
        "entities": table("entities", [*entities.by_cluster.values(), *exact]).sort("name", "id"),
        "names": table("names", entities.names()).sort(pl.all()),
        "scores": pl.DataFrame(links, SCHEMAS["scores"], orient="row"),
        "merges": table("merges", entities.merges()).unique().sort(pl.all()),
        "doubts": table("doubts", entities.doubts()),
        "mentions": table("mentions", _mentions(found.sightings, documents)).sort(pl.all()),
        "relations": table("relations", close_periods(relations, single_valued(ontology))),
        "statements": table(
            "statements",
            [*resolve_statements(found.decisions, documents), *emitted_statements(emits, ends, entities.names())],
        ),
        "records": table("records", resolve_records(found.records, documents, ontology, found.sightings)),
        "memories": table("memories"),
    }


def _with_implied_ends(found: Found) -> Found:
    """A fact with no named party belongs to its document; a decision then concerns its heading's topic."""
    implied: dict[tuple[str, str, str], Sighting] = {}

    def sighting(document: str, topic: str | None = None) -> Sighting:
        key = (document, topic, "topic") if topic else (document, document, "document")
        return implied.setdefault(key, Sighting(*key, confidence=0.1))

    for relation in found.relations:
        for end in ("src", "tgt"):
            relation[end] = relation[end] or sighting(relation["document"])
    for decision in found.decisions:
        decision["src"] = decision["src"] or sighting(decision["document"])
        decision["tgt"] = decision["tgt"] or sighting(decision["document"], decision["topic"])
    return found._replace(sightings=[*found.sightings, *implied.values()])


def _aligned(sightings: list[Sighting], documents: dict[str, Row]) -> list[Sighting]:
    by_document = defaultdict(list)
    for one in sightings:
        by_document[one.document].append(one)
    aligned = []
    for name, group in by_document.items():
        text = documents[name]["text"]
        standing = align(group, text)
        people_named_like_places(standing, text)
        with_titles(standing, text)
        aligned += standing
    return aligned


def _mentions(sightings: list[Sighting], documents: dict[str, Row]) -> list[Row]:
    return [
        {
            "document": one.document,
            "start": one.start,
            "end": one.end,
            "text": documents[one.document]["text"][one.start : one.end],
            "type": one.type if one.method == "manual" else entity_of(one)["type"],
            "entity": entity_of(one)["id"],
            "method": HYBRID if one.also_found_by else one.method,
            "model": f"{one.model} + {one.also_found_by}" if one.also_found_by else one.model,
        }
        for one in sightings
        if one.start is not None
    ]
