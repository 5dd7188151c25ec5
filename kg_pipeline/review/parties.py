"""The published entity that an emitted name means, found without a scan."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from kg_pipeline.query.lookup import ENTITY_ID, find_entity
from kg_pipeline.query.snapshot import Snapshot
from kg_pipeline.resolve.findings import EXACT_TYPES, Row, Sighting
from kg_pipeline.resolve.matching.blocking import LARGEST_BLOCK
from kg_pipeline.resolve.matching.distinct import names_without_context
from kg_pipeline.resolve.matching.names import name_key
from kg_pipeline.resolve.matching.scores import links_among
from kg_pipeline.review.judgements import side_in
from kg_pipeline.schema.errors import KgError


class Parties:
    def __init__(self, snapshot: Snapshot, threshold: float) -> None:
        # Held here, since a run may delete their files, and a reader take their places on the shelf, during an emit.
        self.snapshot = snapshot.replacing({name: snapshot[name] for name in ("names", "entities")})
        self._threshold = threshold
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
        entities = self._entities(
            [entity for entity, is_own in found.items() if is_own] or found or self._alike(name, type)
        )
        if not type:
            return entities
        # A model's guess at a type is no reason to take a name for another thing's.
        possible = [one for one in entities if {one["type"], type} != {"person", "location"}]
        return [one for one in possible if one["type"] == type] or possible

    @cached_property
    def _by_word(self) -> dict[str, list[tuple[str, str, bool, str]]]:
        index = defaultdict(list)
        own = self.snapshot["names"].filter("is_own").select("key", "name", "type", "is_firm", "entity").unique()
        for key, *name in own.sort("key", "name", "entity").iter_rows():
            for word in set(key.split()):
                index[word].append(tuple(name))
        return index

    def _alike(self, name: str, type: str | None) -> set[str]:
        """The entities that a run would take a new name for, so that no short form gets past a rule on the full one."""
        blocks = (self._by_word.get(word, []) for word in name_key(name).split())
        near = sorted({one for block in blocks if len(block) <= LARGEST_BLOCK for one in block})
        if not near:
            return set()
        new = Sighting("", name, type, confidence=float(bool(type)))
        known = {
            Sighting(entity, text, kind, confidence=float(is_firm)): entity for text, kind, is_firm, entity in near
        }
        names = {one.id: one for one in names_without_context([new, *known])}
        links = [link for link in links_among(names) if link.score >= self._threshold or link.has_rivals]
        ends = ({*names[link.short].uses, *names[link.long].uses} for link in links)
        return {entity for documents in ends if "" in documents for entity in documents if entity}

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
            side = side_in(self.snapshot, entity, entity["name"])
            anchor = {f"{end}_document": side.document, f"{end}_identity": side.identity or None}
            return {end: entity["name"], f"{end}_type": entity["type"], **anchor}, entity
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
