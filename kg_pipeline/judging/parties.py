"""The published entity that an emitted name means, found without a scan."""

import polars as pl

from kg_pipeline.consolidation.found import EXACT_TYPES, Row
from kg_pipeline.consolidation.names import name_key
from kg_pipeline.model.errors import KgError
from kg_pipeline.query.lookup import ENTITY_ID, find_entity
from kg_pipeline.query.snapshot import Snapshot


class Parties:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._names = snapshot["names"].select("key", "entity", "is_own").unique().sort("key", "entity")
        self._entities = snapshot["entities"].sort("id")

    def meanings(self, name: str, type: str | None = None) -> list[Row]:
        rows = next((found for key in _keys(name) if (found := _equal(self._names, "key", key))), [])
        ids = {row["entity"] for row in rows if row["is_own"]} or {row["entity"] for row in rows}
        entities = [_equal(self._entities, "id", identifier)[0] for identifier in sorted(ids)]
        if not type:
            return entities
        # A model's guess at a type is no reason to take a name for another thing's.
        possible = [one for one in entities if {one["type"], type} != {"person", "location"}]
        return [one for one in possible if one["type"] == type] or possible

    def called(self, name: str) -> list[Row]:
        """By exactly this name, or else this alias, as the gate finds an approver."""
        ids = {row["entity"] for key in _keys(name) for row in _equal(self._names, "key", key)}
        entities = [_equal(self._entities, "id", identifier)[0] for identifier in sorted(ids)]
        return [one for one in entities if one["name"] == name] or [one for one in entities if name in one["aliases"]]

    def resolve(self, given: Row, end: str) -> tuple[Row, Row | None]:
        """The end's name and type as they are to be logged, and its entity if it has one."""
        name, kind = given[end], given.get(f"{end}_type")
        if ENTITY_ID.fullmatch(name):
            entity, _ = find_entity(self.snapshot, name)
            if entity["type"] in EXACT_TYPES:
                raise KgError(f"{end}: {name} is a {entity['type']}, and a party is a person or a thing.")
            return {end: entity["name"], f"{end}_type": entity["type"]}, entity
        found = self.meanings(name, kind)
        if len(found) > 1:
            listed = "".join(f"\n  {one['id']}  {one['name']} ({one['type']})" for one in found[:10])
            raise KgError(
                f'{end}: "{name}" could be {len(found)} entities. Give the full name, {end}_type or an id:{listed}'
            )
        return {end: name, f"{end}_type": kind}, found[0] if found else None


def _keys(name: str) -> list[str]:
    """A key depends on the name's type, which the caller may not have given."""
    return list(dict.fromkeys((name_key(name), name_key(name, is_person=True), name.casefold())))


def _equal(frame: pl.DataFrame, column: str, value: str) -> list[Row]:
    """The frame is sorted by the column."""
    at, rows = frame[column].search_sorted(value, "left"), []
    while at < frame.height and (row := frame.row(at, named=True))[column] == value:
        rows.append(row)
        at += 1
    return rows
