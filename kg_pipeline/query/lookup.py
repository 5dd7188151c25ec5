"""Find an entity by any of its names or ids."""

import re

import polars as pl

from kg_pipeline.consolidation.found import EXACT_TYPES
from kg_pipeline.consolidation.names import name_ids, name_key
from kg_pipeline.model.errors import KgError, UnknownEntityError, did_you_mean
from kg_pipeline.query.listings import Row
from kg_pipeline.query.snapshot import Snapshot

_ID = re.compile(r"e-[0-9a-f]{16}")


def spelled(names: pl.DataFrame, typed: str) -> pl.DataFrame:
    """The rows whose `name` is what was typed: exactly, or else but for case, or else in normal form."""
    typed = " ".join(typed.split())
    for is_same in (pl.col("name") == typed, pl.col("name").str.to_lowercase() == typed.lower()):
        if not (found := names.filter(is_same)).is_empty():
            return found
    return names.filter(pl.col("key").is_in([name_key(typed), name_key(typed, is_person=True)]))


def find_entity(snapshot: Snapshot, name: str) -> tuple[Row, list[Row]]:
    """The entity that an id or a name means, and the documents, tags and folders that share the name."""
    entities = snapshot["entities"]
    found = entities.filter(id=name)
    if found.is_empty():
        ids = _former_id(snapshot, name) if _ID.fullmatch(name) else _named(snapshot, name)
        found = entities.filter(pl.col("id").is_in(pl.Series(ids, dtype=pl.String).implode()))
    things = found.filter(~pl.col("type").is_in(sorted(EXACT_TYPES)))
    chosen = found if things.is_empty() else things
    if chosen.height > 1:
        options = chosen.sort("mentions", descending=True, maintain_order=True).head(10).iter_rows(named=True)
        listed = "".join(f"\n  {one['id']}  {one['name']} ({one['type']})" for one in options)
        raise KgError(f'"{name}" could be {chosen.height} entities. Give the full name or the id:{listed}')
    entity = chosen.row(0, named=True)
    return entity, found.filter(pl.col("id") != entity["id"]).select("id", "name", "type").to_dicts()


def _former_id(snapshot: Snapshot, identifier: str) -> list[str]:
    """An entity's id is that of one of its names, and that of any other leads to it too."""
    members = snapshot["names"].select("entity", "is_own", "key", "type", "identity").unique()
    found = [row[:2] for row in members.iter_rows() if identifier in name_ids(*row[2:])]
    if not found:
        raise KgError(f"No entity has the id {identifier}; no document uses its name now. Try `kg search`.")
    return [entity for entity, is_own in found if is_own] or [entity for entity, _ in found]


def _named(snapshot: Snapshot, name: str) -> list[str]:
    spellings = snapshot["entities"].select("id", spelling=pl.concat_list("name", "aliases")).explode("spelling")
    if ids := spellings.filter(pl.col("spelling").str.to_lowercase() == name.strip().lower())["id"].to_list():
        return ids
    key = name_key(name)
    keys = [(entity, name_key(spelling)) for entity, spelling in spellings.iter_rows()]
    ids = [entity for entity, its in keys if its == key] or spelled(snapshot["names"], name)["entity"].to_list()
    if ids := ids or [entity for entity, its in keys if f" {key} " in f" {its} "]:
        return ids
    hint = did_you_mean(name, spellings["spelling"]) or " Try `kg search`."
    raise UnknownEntityError(f'No entity is called "{name}".{hint}')
