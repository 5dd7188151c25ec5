"""From the active findings to entities and the facts between them."""

from collections import defaultdict

import polars as pl

from kg_pipeline.consolidation.alignment import align
from kg_pipeline.consolidation.constructions import settle_constructions
from kg_pipeline.consolidation.entities import group_entities
from kg_pipeline.consolidation.facts import entity_of, resolve_records, resolve_relations
from kg_pipeline.consolidation.found import Found, Row, Sighting, flatten
from kg_pipeline.consolidation.hybrid import HYBRID
from kg_pipeline.consolidation.links import resolve_links
from kg_pipeline.consolidation.statements import resolve_statements, united_decisions, without_recaps
from kg_pipeline.model.settings import Consolidation
from kg_pipeline.model.tables import Tables, table


def consolidate(
    documents: pl.DataFrame, chunks: pl.DataFrame, findings: pl.DataFrame, settings: Consolidation
) -> Tables:
    by_id = {row["id"]: row for row in documents.iter_rows(named=True)}
    titles = {name: row["title"] for name, row in by_id.items()}
    found = resolve_links(flatten(findings, chunks), titles)
    found = _with_implied_ends(found._replace(decisions=without_recaps(united_decisions(found.decisions))))
    found = settle_constructions(found._replace(sightings=_aligned(found.sightings, by_id)))
    sightings = found.sightings
    entities, merges = group_entities(sightings, titles, settings.threshold)
    return {
        "entities": table("entities", entities).sort("name", "id"),
        "merges": table("merges", merges).unique().sort(pl.all()),
        "mentions": table("mentions", _mentions(sightings, by_id)).sort(pl.all()),
        "relations": table("relations", resolve_relations(found.relations, by_id)),
        "statements": table("statements", resolve_statements(found.decisions, by_id)),
        "records": table("records", resolve_records(found.records, by_id)),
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
    return [one for name, group in by_document.items() for one in align(group, documents[name]["text"])]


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
