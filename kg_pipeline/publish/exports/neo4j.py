"""The two CSV files that `neo4j-admin database import` reads, and the names that the graph has in Neo4j."""

from collections.abc import Iterable, Mapping
from typing import BinaryIO

import polars as pl
import polars.selectors as cs

from kg_pipeline.publish.exports.contents import DATES, EDGE_COLUMNS, NODE_COLUMNS, Graph, stated
from kg_pipeline.publish.exports.text import REPLACEMENT, joined

FILES = ("nodes.csv", "relationships.csv")
EVERY_NODE = "KgNode"

# The importer has no escape for its array delimiter, and the default, a semicolon, occurs in names.
_BETWEEN_ITEMS = "\x1f"
_TYPES: dict[pl.DataType, str] = {
    pl.Int64(): ":long",
    pl.Float64(): ":double",
    pl.Boolean(): ":boolean",
    pl.List(pl.String): ":string[]",
}


def relationship_type() -> pl.Expr:
    """The type without what Cypher versions read differently between backticks. The property `type` stays exact."""
    return pl.col("type").str.replace_all(r"[`\\\p{Cc}\p{Zl}\p{Zp}]|^$", "_")


def node_label() -> pl.Expr:
    name = relationship_type()
    return name.str.head(1).str.to_uppercase() + name.str.slice(1)


def write_neo4j(graph: Graph, nodes: BinaryIO, relationships: BinaryIO) -> int:
    """Returns how many characters the lists could not hold."""
    of_nodes = {"id:ID": pl.col("id"), ":LABEL": joined(EVERY_NODE, _BETWEEN_ITEMS, node_label())}
    of_edges = {":START_ID": pl.col("src"), ":END_ID": pl.col("tgt"), ":TYPE": relationship_type(), "id": pl.col("id")}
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
