"""From what a person types to the name that a judgement holds."""

import polars as pl

from kg_pipeline.consolidation.found import EXACT_TYPES, Row
from kg_pipeline.model.errors import KgError, UnknownEntityError, did_you_mean
from kg_pipeline.model.judgements import Side
from kg_pipeline.query.lookup import find_entity, spelled
from kg_pipeline.query.snapshot import Snapshot

_NAME = "key", "type", "identity"


def side_of(snapshot: Snapshot, typed: str, *, wherever_used: bool = False) -> tuple[Side, str]:
    """The side that a name, NAME@DOCUMENT or an id means, and its entity's id.

    With `wherever_used`, a name will do even though its documents use it for different entities.
    """
    names = snapshot["names"]
    for at in (n for n, letter in enumerate(typed) if letter == "@" and n):
        if typed[at + 1 :] in snapshot["documents"]["id"]:
            return _in_document(names, typed[:at], typed[at + 1 :])
    rows = spelled(names, typed)
    if rows.select(_NAME).n_unique() == 1 and (wherever_used or rows["is_own"].any()):
        row = rows.sort("is_own", descending=True, maintain_order=True).row(0, named=True)
        return as_side(row), row["entity"]
    entity, _ = find_entity(snapshot, typed)
    return side_in(snapshot, entity, entity["name"]), entity["id"]


def side_in(snapshot: Snapshot, entity: Row, name: str, document: str | None = None) -> Side:
    rows = snapshot["names"].filter(
        pl.col("document") == document if document else True, entity=entity["id"], name=name
    )
    if rows.is_empty():
        return Side(name, entity["type"], entity=entity["id"] if entity["type"] in EXACT_TYPES else None)
    row = rows.sort("is_own", descending=True, maintain_order=True).row(0, named=True)
    return as_side(row, document if row["is_own"] else row["document"])


def as_side(row: Row, document: str | None = None) -> Side:
    return Side(row["name"], row["type"], row["is_firm"], row["identity"], document)


def _in_document(names: pl.DataFrame, name: str, document: str) -> tuple[Side, str]:
    here = names.filter(document=document)
    rows = spelled(here, name)
    if rows.is_empty():
        raise KgError(f'{document} does not mention "{name}".{did_you_mean(name, here["name"])}')
    if rows["entity"].n_unique() > 1:
        raise KgError(
            f'{document} uses "{name}" for several entities. Give an id: {", ".join(rows["entity"].unique().sort())}.'
        )
    row = rows.row(0, named=True)
    return as_side(row, document), row["entity"]


def side_or_new(snapshot: Snapshot, typed: str) -> tuple[Side, str | None]:
    """For a name that is in no document, a side of its own and no entity."""
    if not typed.strip():
        raise KgError("A fact needs a name at each end.")
    try:
        return side_of(snapshot, typed)
    except UnknownEntityError:
        return Side(" ".join(typed.split()), "other"), None
