"""From what a person types to the name that a judgement holds."""

import polars as pl

from kg_pipeline.query.lookup import find_entity, in_one_document, spelled
from kg_pipeline.query.snapshot import Snapshot
from kg_pipeline.resolve.findings import EXACT_TYPES, Row
from kg_pipeline.schema.errors import KgError, UnknownEntityError
from kg_pipeline.schema.judgements import Side
from kg_pipeline.text.unicode import storable

_NAME = "key", "type", "identity"


def side_of(snapshot: Snapshot, typed: str, *, wherever_used: bool = False) -> tuple[Side, str]:
    """The side that a name, NAME@DOCUMENT or an id means, and its entity's id.

    With `wherever_used`, a name will do even though its documents use it for different entities.
    """
    if typed != storable(typed):
        raise KgError(f'"{storable(typed)}" has half a character. Give the name in UTF-8.')
    if row := in_one_document(snapshot, typed):
        # A supplied id says which one is meant wherever it is used.
        return as_side(snapshot, row, None if row["identity"] else row["document"]), row["entity"]
    rows = spelled(snapshot["names"], typed)
    if rows.select(_NAME).n_unique() == 1 and (wherever_used or rows["is_own"].any()):
        row = rows.sort("is_own", descending=True, maintain_order=True).row(0, named=True)
        return as_side(snapshot, row), row["entity"]
    entity, _ = find_entity(snapshot, typed)
    return side_in(snapshot, entity, entity["name"]), entity["id"]


def side_in(snapshot: Snapshot, entity: Row, name: str, document: str | None = None) -> Side:
    rows = snapshot["names"].filter(
        pl.col("document") == document if document else True, entity=entity["id"], name=name
    )
    if rows.is_empty():
        return Side(name, entity["type"], entity=entity["id"] if entity["type"] in EXACT_TYPES else None)
    row = rows.sort("is_own", descending=True, maintain_order=True).row(0, named=True)
    return as_side(snapshot, row, document if row["is_own"] else row["document"])


def as_side(snapshot: Snapshot, row: Row, document: str | None = None) -> Side:
    known_as = snapshot["entities"].filter(id=row["entity"])["name"].item()
    return Side(row["name"], row["type"], row["is_firm"], row["identity"], document, known_as=known_as)


def end_of(snapshot: Snapshot, typed: str) -> tuple[Side, str]:
    """A fact is about an entity, so it holds the entity's own name, whose meaning a new document will not change."""
    entity = snapshot["entities"].filter(id=side_of(snapshot, typed)[1]).row(0, named=True)
    return side_in(snapshot, entity, entity["name"]), entity["id"]


def end_or_new(snapshot: Snapshot, typed: str) -> tuple[Side, str | None]:
    """For a name that is in no document, a side of its own and no entity."""
    if not typed.strip():
        raise KgError("A fact needs a name at each end.")
    try:
        return end_of(snapshot, typed)
    except UnknownEntityError:
        return Side(" ".join(typed.split()), "other"), None
