"""Find an entity by any of its names, and gather what is known of it."""

import polars as pl

from kg_pipeline.consolidation.found import EXACT_TYPES
from kg_pipeline.consolidation.names import name_key
from kg_pipeline.governance.rules import REJECT
from kg_pipeline.model.errors import KgError, did_you_mean
from kg_pipeline.query.listings import Row, list_decisions, list_tasks, with_evidence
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


def describe(snapshot: Snapshot, name: str) -> Row:
    entity, namesakes = find_entity(snapshot, name)
    touches = (pl.col("src") == entity["id"]) | (pl.col("tgt") == entity["id"])
    return entity | {
        "merges": snapshot["merges"].filter(entity=entity["id"]).drop("entity").to_dicts(),
        "relations": with_evidence(snapshot, snapshot["relations"].filter(touches), ("src", "tgt")),
        "decisions": list_decisions(snapshot, touches & (pl.col("outcome") != REJECT)),
        "tasks": list_tasks(snapshot, entity["id"]),
        "mentions": _in_their_lines(snapshot, snapshot["mentions"].filter(entity=entity["id"])),
        "namesakes": namesakes,
    }


def _in_their_lines(snapshot: Snapshot, mentions: pl.DataFrame) -> list[Row]:
    texts = dict(snapshot["documents"].select("id", "text").iter_rows())
    rows = with_evidence(snapshot, mentions)
    for row in rows:
        text = texts[row["document"]]
        before = text[max(row["start"] - 100, 0) : row["start"]].rpartition("\n")[2]
        row["quote"] = before + row["quote"] + text[row["end"] : row["end"] + 100].partition("\n")[0]
    return rows
