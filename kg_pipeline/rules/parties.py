"""What rules read of a decision's entities: the properties of its ends, and the role of its approver."""

import json
import math
from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any

import polars as pl

from kg_pipeline.config.ontology import Value
from kg_pipeline.resolve.findings import EXACT_TYPES
from kg_pipeline.rules.policy import Policy


class Unreadable(Enum):
    VALUE = "unreadable"


UNREADABLE = Unreadable.VALUE
Reading = Value | Unreadable | None
Readers = Mapping[str, Callable[[Any], Value]]


def property_readers(policy: Policy) -> Readers:
    """By their names in an entity, whichever end the rules read them of."""
    return {field.partition(".")[2]: one.read for field, one in policy.properties.items()}


def read_properties(properties: str | None, readers: Readers) -> dict[str, Reading]:
    """A reading for each reader, from an entity's JSON. None is absent."""
    try:
        given = json.loads(properties) if properties and readers else {}
    except ValueError:
        given = None
    if not isinstance(given, dict):
        return dict.fromkeys(readers, UNREADABLE)
    return {name: _reading(given.get(name), read) for name, read in readers.items()}


def _reading(given: Any, read: Callable[[Any], Value]) -> Reading:
    if given is None:
        return None
    try:
        value = read(given)
        if isinstance(value, str):
            value.encode()  # JSON can hold half a character, which a table cannot.
    except ValueError:
        return UNREADABLE
    return UNREADABLE if isinstance(value, float) and not math.isfinite(value) else value


def _one_text(given: Any) -> str:
    match given:
        case str(text) | [str(text)]:
            return text
    raise ValueError("not one text")


ROLE: Readers = {"role": _one_text}


def approvers(entities: pl.DataFrame) -> pl.DataFrame:
    """For each `approved_by` that names an entity, that entity's `id` and `properties`, unless `is_ambiguous`."""
    # A note may be titled with a person's name.
    entities = entities.filter(~pl.col("type").is_in(sorted(EXACT_TYPES)).fill_null(False))
    by_name = entities.select("id", "properties", approved_by="name")
    by_alias = entities.select("id", "properties", approved_by="aliases").explode("approved_by", empty_as_null=False)
    named = pl.concat([by_name, by_alias.join(by_name, on="approved_by", how="anti")]).drop_nulls("approved_by")
    return (
        named.group_by("approved_by")
        .agg(pl.col("id", "properties").first(), is_ambiguous=pl.col("id").n_unique() > 1)
        .with_columns(pl.when(~pl.col("is_ambiguous")).then(name) for name in ("id", "properties"))
    )
