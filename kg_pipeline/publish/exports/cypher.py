"""Cypher statements that load the graph into Neo4j, each a batch of rows that are merged by their ids."""

from collections.abc import Iterator
from typing import BinaryIO

import polars as pl

from kg_pipeline.publish.exports.contents import DATES, Graph, stated
from kg_pipeline.publish.exports.destination import SIGNATURE
from kg_pipeline.publish.exports.neo4j import EVERY_NODE, node_label, relationship_type
from kg_pipeline.publish.exports.text import BACKSLASHED, escaped, joined

_ROWS = 1000


def write_cypher(graph: Graph, file: BinaryIO) -> int:
    """Returns 0, since Cypher holds every character."""
    file.write(f"// {SIGNATURE}\n".encode())
    # Its index is what keeps each MATCH and MERGE from scanning all nodes.
    file.write(f"CREATE CONSTRAINT kg_node_id IF NOT EXISTS FOR (n:{EVERY_NODE}) REQUIRE n.id IS UNIQUE;\n".encode())
    for batch in graph.nodes():
        for label, rows in _alike(batch, node_label()):
            file.write(_statement(rows, f"MERGE (x:{EVERY_NODE} {{id: row.id}})\nSET x:`{label}`"))
    ends = f"MATCH (a:{EVERY_NODE} {{id: row.src}})\nMATCH (b:{EVERY_NODE} {{id: row.tgt}})"
    for batch in graph.edges():
        for name, rows in _alike(batch, relationship_type()):
            file.write(_statement(rows, f"{ends}\nMERGE (a)-[x:`{name}` {{id: row.id}}]->(b)"))
    return 0


def _alike(batch: pl.DataFrame, name: pl.Expr) -> Iterator[tuple[str, pl.DataFrame]]:
    """The text of rows that share a name and have the same properties, so that none has to spell out a null."""
    batch = stated(batch)
    pairs = [joined(f"{_key(column)}: ", _literal(column, dtype)) for column, dtype in batch.schema.items()]
    held = [pl.when(pl.col(column).is_not_null()).then(pl.lit(column)) for column in batch.columns]
    rows = batch.select(
        name=name,
        columns=pl.concat_str(held, separator=" ", ignore_nulls=True),
        text=joined("{", pl.concat_str(pairs, separator=", ", ignore_nulls=True), "}"),
    )
    for (shared, _), group in rows.group_by("name", "columns", maintain_order=True):
        for some in group.iter_slices(_ROWS):
            yield shared, some


def _statement(rows: pl.DataFrame, merge: str) -> bytes:
    settings = ", ".join(
        f"x.{_key(name)} = " + (f"date(row.{name})" if name in DATES else f"row.{_key(name)}")
        for name in rows["columns"][0].split()
        if name not in ("id", "src", "tgt")
    )
    listed = ",\n".join(rows["text"].to_list())
    return f"UNWIND [\n{listed}\n] AS row\n{merge}\nSET {settings};\n".encode()


def _key(name: str) -> str:
    return f"`{name}`" if name in ("start", "end") else name


def _literal(name: str, dtype: pl.DataType) -> pl.Expr:
    if isinstance(dtype, pl.List):
        return joined("[", pl.col(name).list.eval(_string(pl.element())).list.join(", "), "]")
    if dtype == pl.String:
        return _string(pl.col(name))
    return pl.col(name).cast(pl.String).str.replace("e+", "e", literal=True)


def _string(text: pl.Expr) -> pl.Expr:
    # Neo4j resolves \uXXXX before it parses. With the "u" after a text's own backslash escaped too, no reader can
    # take a written-out \u0022 for the end of the string.
    return joined('"', escaped(text, BACKSLASHED).str.replace_all(r"\\u", r"\\\u0075", literal=True), '"')
