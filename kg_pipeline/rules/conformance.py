"""The ontology applied to the graph: what violates it, and what follows from it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from kg_pipeline.config.ontology import Ontology
from kg_pipeline.resolve.findings import Row
from kg_pipeline.rules import inference
from kg_pipeline.rules.link_checks import Entities, too_many_values, undeclared, wrong_ends
from kg_pipeline.rules.object_checks import Finding, Types
from kg_pipeline.schema.tables import table
from kg_pipeline.store.paths import ONTOLOGY_FILE

_PLACE = ("document", "start", "end")


class Conformance(NamedTuple):
    inferred: pl.DataFrame
    violations: pl.DataFrame
    withheld: set[str]
    """The ids of the stated relations that a closed world keeps out of the edges."""
    warnings: list[tuple[str, str]]


def apply_ontology(
    ontology: Ontology, entities: pl.DataFrame, mentions: pl.DataFrame, relations: pl.DataFrame
) -> Conformance:
    types, links, is_closed = Types(ontology), ontology.stated_links, ontology.world == "closed"
    by_id = {row["id"]: row for row in entities.select("id", "name", "type", "properties").iter_rows(named=True)}
    concerned = relations if is_closed else relations.filter(pl.col("type").is_in(list(links)))
    stated = defaultdict(list)
    for row in concerned.drop("evidence").iter_rows(named=True):
        stated[row["type"]].append(row)

    faults: list[tuple[Row, Finding]] = []
    inferred, warnings = [], []

    def passing(rows: list[Row], found: Iterator[tuple[Row, Finding]]) -> list[Row]:
        faults.extend(new := list(found))
        failed = {row["id"] for row, _ in new if is_closed}
        return [row for row in rows if row["id"] not in failed]

    for name, rows in sorted(stated.items()):
        if not (link := links.get(name)):
            faults.extend(undeclared(rows, by_id))
            continue
        rows = passing(rows, wrong_ends(link, rows, by_id, types))
        rows = passing(rows, too_many_values(link, rows, by_id))
        implied, is_capped = inference.infer(name, link, rows)
        inferred += implied
        warnings += [(ONTOLOGY_FILE, _cap_warning(name))] if is_capped else []

    violations = [*_of_entities(types, by_id, mentions), *(_violation(row, found, row) for row, found in faults)]
    return Conformance(
        table("relations", inferred).sort("type", "src", "tgt", "id"),
        table("violations", violations).unique().sort("kind", "name", *_PLACE, "subject", "problem", nulls_last=True),
        {row["id"] for row, _ in faults if is_closed},
        warnings,
    )


def _of_entities(types: Types, entities: Entities, mentions: pl.DataFrame) -> Iterator[Row]:
    """An entity's place is its first mention."""
    faults = [(entity, found) for entity in entities.values() for found in types.check(entity)]
    if faults:
        firsts = mentions.sort(*_PLACE).unique("entity", keep="first").select("entity", *_PLACE)
        places = {row["entity"]: row for row in firsts.iter_rows(named=True)}
        yield from (_violation(entity, found, places.get(entity["id"], {})) for entity, found in faults)


def _violation(subject: Row, found: Finding, place: Row) -> Row:
    described = dict(zip(("kind", "name", "problem"), found, strict=True))
    return described | {"subject": subject["id"]} | {column: place.get(column) for column in _PLACE}


def _cap_warning(name: str) -> str:
    return (
        f"the transitive link {name} implies more than is inferred, which is at most {inference.MOST_CHAINS:,} edges "
        f"from chains of up to {inference.LONGEST_CHAIN} facts. The longest chains are left out."
    )
