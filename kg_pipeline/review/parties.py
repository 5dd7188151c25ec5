"""The published entity that an emitted name means, found without a scan."""

from collections.abc import Iterable
from functools import cached_property

import polars as pl

from kg_pipeline.query.lookup import ENTITY_ID, find_entity
from kg_pipeline.query.overlays import Hashes, found_in, hashes_of, texts
from kg_pipeline.query.snapshot import Snapshot
from kg_pipeline.resolve.findings import EXACT_TYPES, Row, Sighting
from kg_pipeline.resolve.matching.blocking import LARGEST_BLOCK
from kg_pipeline.resolve.matching.distinct import names_without_context
from kg_pipeline.resolve.matching.names import name_key
from kg_pipeline.resolve.matching.scores import links_among
from kg_pipeline.review.judgements import side_in
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.patches import Part

_KNOWN = ["name", "type", "is_firm", "entity"]


class Parties:
    def __init__(self, snapshot: Snapshot, threshold: float) -> None:
        self.snapshot, self._threshold = snapshot, threshold
        self._names, self._entities = snapshot.table("names"), snapshot.table("entities")
        # All is read now, since a run may delete the files during an emit.
        self._by_key, self._by_word = self._names.by("key"), self._names.each("by word", _by_word)
        self._by_id = self._entities.by("id")
        self._names.at([]), self._entities.at([])

    @cached_property
    def _whole(self) -> Snapshot:
        return self.snapshot.replacing({"names": self._names.whole(), "entities": self._entities.whole()})

    def _with_ids(self, ids: Iterable[str]) -> list[Row]:
        rows = self._entities.at(found_in(self._by_id, hashes_of(texts(ids))))
        return sorted(rows.to_dicts(), key=lambda entity: entity["id"])

    def _meanings(self, key: str) -> set[tuple[str, bool]]:
        """A key's entities, and whether the name as a whole is theirs."""
        rows = self._names.at(found_in(self._by_key, hashes_of(texts([key]))), ["entity", "is_own"])
        return set(rows.unique().iter_rows())

    def meanings(self, name: str, type: str | None = None) -> list[Row]:
        found = next(filter(None, map(self._meanings, _keys(name))), set())
        ids = {entity for entity, is_own in found if is_own} or {entity for entity, _ in found}
        entities = self._with_ids(ids or self._alike(name, type))
        if not type:
            return entities
        # A model's guess at a type is no reason to take a name for another thing's.
        possible = [one for one in entities if {one["type"], type} != {"person", "location"}]
        return [one for one in possible if one["type"] == type] or possible

    def _block(self, word: str) -> list[tuple[str, str, bool, str]]:
        rows = self._names.at(found_in(self._by_word, hashes_of(texts([word]))), ["key", *_KNOWN])
        return rows.unique()[_KNOWN].rows()

    def _alike(self, name: str, type: str | None) -> set[str]:
        """The entities that a run would take a new name for, so that no short form gets past a rule on the full one."""
        blocks = map(self._block, name_key(name).split())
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
        entities = self._with_ids({entity for key in _keys(name) for entity, _ in self._meanings(key)})
        return [one for one in entities if one["name"] == name] or [one for one in entities if name in one["aliases"]]

    def resolve(self, given: Row, end: str) -> tuple[Row, Row | None]:
        """The end's name and type as they are to be logged, and its entity if it has one."""
        name, kind = given[end], given.get(f"{end}_type")
        if ENTITY_ID.fullmatch(name):
            entity, _ = find_entity(self._whole, name)
            if entity["type"] in EXACT_TYPES:
                raise KgError(f"{end}: {name} is a {entity['type']}, and a party is a person or a thing.")
            side = side_in(self._whole, entity, entity["name"])
            anchor = {f"{end}_document": side.document, f"{end}_identity": side.identity or None}
            return {end: entity["name"], f"{end}_type": entity["type"], **anchor}, entity
        found = self.meanings(name, kind)
        if len(found) > 1:
            listed = "".join(f"\n  {one['id']}  {one['name']} ({one['type']})" for one in found[:10])
            raise KgError(
                f'{end}: "{name}" could be {len(found)} entities. Give the full name, {end}_type or an id:{listed}'
            )
        return {end: name, f"{end}_type": kind}, found[0] if found else None


def _by_word(names: Part) -> Hashes:
    own = names.columns("key", "is_own").with_row_index("row").filter("is_own")
    words = own.select("row", word=pl.col("key").str.extract_all(r"\S+")).explode("word")
    return Hashes(words["word"], words["row"].to_numpy())


def _keys(name: str) -> list[str]:
    """A key depends on the name's type, which the caller may not have given."""
    return list(dict.fromkeys((name_key(name), name_key(name, is_person=True), name.casefold())))
