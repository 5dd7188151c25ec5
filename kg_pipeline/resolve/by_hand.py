"""Facts that people have asserted or retracted. Of two judgements on one fact, the later stands."""

from collections.abc import Collection, Sequence
from datetime import date
from itertools import product

from kg_pipeline.resolve.entities import Entities
from kg_pipeline.resolve.findings import Row
from kg_pipeline.resolve.relations import type_key
from kg_pipeline.resolve.validity import Validity, resolve_validity
from kg_pipeline.schema.ids import short_id
from kg_pipeline.schema.judgements import Judgement, Side

METHOD, MODEL = "manual", "asserted"


def with_judged_facts(
    relations: list[Row], judgements: Sequence[Judgement], entities: Entities, exact: Collection[str]
) -> list[Row]:
    """`exact` has the ids of the documents, tags, folders and URLs that exist."""

    def meanings(side: Side) -> set[str]:
        """New documents may have given the name's mentions to fuller names."""
        found = (entities.of_side(side), *entities.holding_mentions_of(side))
        return {side.entity} if side.entity else {entity["id"] for entity in found if entity}

    def entity_of(side: Side) -> str:
        return side.entity or (entities.of_side(side) or entities.create(side))["id"]

    def claim(judgement: Judgement) -> tuple[object, ...]:
        src, tgt = (side.entity or entities.cluster_of(side) for side in judgement.sides)
        return src, type_key(judgement.relation or ""), tgt

    standing: dict[tuple[object, ...], list[Judgement]] = {}
    retracted: set[tuple[object, ...]] = set()
    for judgement in judgements:
        if judgement.action == "assert":
            standing.setdefault(claim(judgement), []).append(judgement)
        elif judgement.action == "retract":
            standing.pop(claim(judgement), None)
            sources, targets = map(meanings, judgement.sides)
            retracted.update(product(sources, [type_key(judgement.relation or "")], targets))
    if retracted:
        relations = [row for row in relations if (row["src"], type_key(row["type"]), row["tgt"]) not in retracted]
    asserted = []
    for judgement in (one for group in standing.values() for one in group):
        if all(side.entity in exact for side in judgement.sides if side.entity):
            src, tgt = map(entity_of, judgement.sides)
            asserted.append(_row(judgement) | {"src": src, "tgt": tgt})
    return [*relations, *asserted]


def validity_of(judgement: Judgement) -> Validity:
    return resolve_validity(judgement.valid_from, judgement.valid_until, date.fromisoformat(judgement.at[:10]), "past")


def _row(judgement: Judgement) -> Row:
    found_by = {"method": METHOD, "model": MODEL, "evidence": [], "confidence": 1.0}
    row = {"id": short_id("r", judgement.id), "type": judgement.relation, "stated_at": judgement.at[:10]}
    return row | found_by | dict.fromkeys(("document", "start", "end")) | validity_of(judgement)._asdict()
