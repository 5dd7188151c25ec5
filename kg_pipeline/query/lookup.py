"""Find an entity by any of its names or ids."""

import polars as pl

from kg_pipeline.consolidation.found import EXACT_TYPES
from kg_pipeline.consolidation.names import name_key
from kg_pipeline.model.errors import KgError, did_you_mean
from kg_pipeline.query.listings import Row
from kg_pipeline.query.snapshot import Snapshot


def find_entity(snapshot: Snapshot, name: str) -> tuple[Row, list[Row]]:
    """The entity that an id or a name means, and the documents, tags and folders that share the name."""
    entities = snapshot["entities"]
    spellings = entities.select("id", spelling=pl.concat_list("name", "aliases")).explode("spelling")
    found = entities.filter(id=name)
    if found.is_empty():
        ids = spellings.filter(pl.col("spelling").str.to_lowercase() == name.strip().lower())["id"].to_list()
        key = name_key(name)
        ids = ids or [entity for entity, spelling in spellings.iter_rows() if name_key(spelling) == key]
        ids = ids or [entity for entity, spelling in spellings.iter_rows() if f" {key} " in f" {name_key(spelling)} "]
        found = entities.filter(pl.col("id").is_in(pl.Series(ids, dtype=pl.String).implode()))
    if found.is_empty():
        hint = did_you_mean(name, spellings["spelling"]) or " Try `kg search`."
        raise KgError(f'No entity is called "{name}".{hint}')
    things = found.filter(~pl.col("type").is_in(sorted(EXACT_TYPES)))
    chosen = found if things.is_empty() else things
    if chosen.height > 1:
        options = chosen.sort("mentions", descending=True, maintain_order=True).head(10).iter_rows(named=True)
        listed = "".join(f"\n  {one['id']}  {one['name']} ({one['type']})" for one in options)
        raise KgError(f'"{name}" could be {chosen.height} entities. Give the full name or the id:{listed}')
    entity = chosen.row(0, named=True)
    return entity, found.filter(pl.col("id") != entity["id"]).select("id", "name", "type").to_dicts()
