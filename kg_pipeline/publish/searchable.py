"""What search can find, and the words that stand for each thing."""

from typing import Literal

import polars as pl

from kg_pipeline.schema.ids import digest_bytes

Kind = Literal["passages", "entities", "decisions"]
KINDS: tuple[Kind, ...] = ("passages", "entities", "decisions")


def searchable(kind: Kind, table: pl.DataFrame) -> pl.DataFrame:
    """For each thing: its `row` in the table, its `words`, and their hash as its `key`."""
    rows = table.with_row_index("row")
    if kind == "passages":
        words = pl.concat_str("title", "text", separator="\n", ignore_nulls=True)
    elif kind == "entities":
        rows = rows.filter(pl.col("type") != "url")
        words = pl.concat_list("name", "aliases").list.join(", ")
    else:
        words = pl.col("text").fill_null("")
    rows = rows.select("row", words=words)
    keys = [digest_bytes(text.encode()) for text in rows["words"].to_list()]
    return rows.with_columns(key=pl.Series(keys, dtype=pl.String))


def version_of(things: pl.DataFrame) -> str:
    """The same for the same words in the same rows."""
    return digest_bytes(things.select(pl.format("{} {}", "row", "key").str.join()).item().encode())
