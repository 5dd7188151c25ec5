"""Facts whose entities have only got other ids, as most have after a merge. Their documents need no reading."""

import polars as pl

from kg_pipeline.resolve.findings import ENTITY
from kg_pipeline.schema.patches import Kept, rows_of
from kg_pipeline.schema.tables import Tables

ENTITY_COLUMNS = {
    "kept_relations": ("src", "tgt"),
    "kept_statements": ("src", "tgt", "topic"),
    "kept_figures": ("src", "tgt"),
    "records": ("owner", "topic"),
}
"""The tables of a reading's facts, each with the columns that hold the id of an entity."""


def new_ids(before: pl.DataFrame, after: pl.DataFrame, names: set[str]) -> tuple[pl.DataFrame, set[str]]:
    """Each `entity` of each `document` with what it is `now`, and the documents for which that is not enough.

    `before` and `after` are the same sightings. A reading goes by which of them share an entity, by types, and by the
    names that it quotes.
    """
    columns = ["document", "party", "is_quoted", *ENTITY]
    old, new = (rows_of(rows[columns], "document", names).filter(pl.col("party").is_null()) for rows in (before, after))
    is_other = (new["entity_type"] != old["entity_type"]) | (
        (new["entity_name"] != old["entity_name"]) & old["is_quoted"]
    )
    ids = old.select("document", "entity", now=new["entity"]).unique()
    is_regrouped = ids[["document", "entity"]].is_duplicated() | ids[["document", "now"]].is_duplicated()
    unread = {*old["document"].filter(is_other).to_list(), *ids["document"].filter(is_regrouped).to_list()}
    return ids.filter(pl.col("entity") != pl.col("now")), unread


def relabelled_facts(kept: Kept, ids: pl.DataFrame, names: set[str]) -> Tables:
    """Those of these documents."""
    facts = {}
    for name, columns in ENTITY_COLUMNS.items():
        rows = rows_of(kept[name].rows, "document", names)
        for column in columns if rows.height else ():
            ends = rows.select("document", entity=column)
            ends = ends.join(ids, on=["document", "entity"], how="left", maintain_order="left")
            rows = rows.with_columns(ends["now"].fill_null(ends["entity"]).alias(column))
        facts[name] = rows
    return facts
