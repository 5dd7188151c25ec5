"""The published entity that an emitted name means, found without a scan."""

from collections import defaultdict
from collections.abc import Iterable

from kg_pipeline.consolidation.found import EXACT_TYPES, Row
from kg_pipeline.consolidation.names import name_key
from kg_pipeline.model.errors import KgError
from kg_pipeline.query.lookup import ENTITY_ID, find_entity
from kg_pipeline.query.snapshot import Snapshot


class Parties:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._meanings: dict[str, dict[str, bool]] = defaultdict(dict)
        """For a name's key, its entities, and whether the name as a whole is theirs."""
        for key, entity, is_own in (
            snapshot["names"].select("key", "entity", "is_own").unique().sort("is_own").iter_rows()
        ):
            self._meanings[key][entity] = is_own
        self._places = {identifier: n for n, identifier in enumerate(snapshot["entities"]["id"].to_list())}

    def _entities(self, ids: Iterable[str]) -> list[Row]:
        return [self.snapshot["entities"].row(self._places[identifier], named=True) for identifier in sorted(ids)]

    def meanings(self, name: str, type: str | None = None) -> list[Row]:
        found = next(filter(None, map(self._meanings.get, _keys(name))), {})
        entities = self._entities([entity for entity, is_own in found.items() if is_own] or found)
        if not type:
            return entities
        # A model's guess at a type is no reason to take a name for another thing's.
        possible = [one for one in entities if {one["type"], type} != {"person", "location"}]
        return [one for one in possible if one["type"] == type] or possible

    def called(self, name: str) -> list[Row]:
        """By exactly this name, or else this alias, as the gate finds an approver."""
        entities = self._entities({entity for key in _keys(name) for entity in self._meanings.get(key, ())})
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
