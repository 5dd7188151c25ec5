"""The graph for Neo4j: Cypher statements, or the two CSV files that `neo4j-admin database import` reads."""

from collections.abc import Iterable, Iterator, Mapping
from typing import BinaryIO

import polars as pl
import polars.selectors as cs

from kg_pipeline.publish.exports.contents import (
    BACKSLASHED,
    DATES,
    EDGE_COLUMNS,
    NODE_COLUMNS,
    REPLACEMENT,
    SIGNATURE,
    Graph,
    escaped,
    joined,
    stated,
)

FILES = ("nodes.csv", "relationships.csv")
_EVERY_NODE = "KgNode"

# The importer has no escape for its array delimiter, and the default, a semicolon, occurs in names.
_BETWEEN_ITEMS = "\x1f"
_TYPES: dict[pl.DataType, str] = {
    pl.Int64(): ":long",
    pl.Float64(): ":double",
    pl.Boolean(): ":boolean",
    pl.List(pl.String): ":string[]",
}

_ROWS = 1000


def _relationship_type() -> pl.Expr:
    """The type without what Cypher versions read differently between backticks. The property `type` stays exact."""
    return pl.col("type").str.replace_all(r"[`\\\p{Cc}\p{Zl}\p{Zp}]|^$", "_")


def _node_label() -> pl.Expr:
    name = _relationship_type()
    return name.str.head(1).str.to_uppercase() + name.str.slice(1)


def write_neo4j(graph: Graph, nodes: BinaryIO, relationships: BinaryIO) -> int:
    """Returns how many characters the lists could not hold."""
    of_nodes = {"id:ID": pl.col("id"), ":LABEL": joined(_EVERY_NODE, _BETWEEN_ITEMS, _node_label())}
    of_edges = {":START_ID": pl.col("src"), ":END_ID": pl.col("tgt"), ":TYPE": _relationship_type(), "id": pl.col("id")}
    lost = _write(graph.nodes(), NODE_COLUMNS, of_nodes, nodes)
    return lost + _write(graph.edges(), EDGE_COLUMNS, of_edges, relationships)


def _write(
    batches: Iterable[pl.DataFrame], columns: Mapping[str, pl.DataType], first: dict[str, pl.Expr], file: BinaryIO
) -> int:
    fields = dict(first)
    for name, dtype in columns.items():
        value = pl.col(name)
        if isinstance(dtype, pl.List):
            value = value.list.eval(pl.element().str.replace_all(_BETWEEN_ITEMS, REPLACEMENT)).list.join(_BETWEEN_ITEMS)
        if name not in ("id", "src", "tgt"):
            fields[name + (":date" if name in DATES else _TYPES.get(dtype, ""))] = value
    file.write(",".join(fields).encode() + b"\n")
    lost = 0
    for batch in map(stated, batches):
        for items in batch.select(cs.list()):
            lost += int(items.list.join("").str.count_matches(_BETWEEN_ITEMS).sum())
        whole = pl.concat([pl.DataFrame(schema=columns), batch], how="diagonal")
        # Quotes keep a text's outer spaces, and tell an empty one from none.
        whole.select(**fields).write_csv(file, include_header=False, quote_style="non_numeric")
    return lost


def write_cypher(graph: Graph, file: BinaryIO) -> int:
    """Returns 0, since Cypher holds every character."""
    file.write(f"// {SIGNATURE}\n".encode())
    # Its index is what keeps each MATCH and MERGE from scanning all nodes.
    file.write(f"CREATE CONSTRAINT kg_node_id IF NOT EXISTS FOR (n:{_EVERY_NODE}) REQUIRE n.id IS UNIQUE;\n".encode())
    for batch in graph.nodes():
        for label, rows in _alike(batch, _node_label()):
            file.write(_statement(rows, f"MERGE (x:{_EVERY_NODE} {{id: row.id}})\nSET x:`{label}`"))
    ends = f"MATCH (a:{_EVERY_NODE} {{id: row.src}})\nMATCH (b:{_EVERY_NODE} {{id: row.tgt}})"
    for batch in graph.edges():
        for name, rows in _alike(batch, _relationship_type()):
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
