"""The graph for Neo4j: Cypher statements, or the two CSV files that `neo4j-admin database import` reads.

The statements cannot know what a database holds, so they mark all that they write: `kg_load` is the number of the load,
and `kg_keys` and `kg_label` say which properties and which label are ours. `kg_workspace` tells
our nodes from another workspace's.
"""

import json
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
_EVERY_NODE, _GONE, _STATE = "KgNode", "KgGone", "KgLoad"
_IN_BATCHES = "IN TRANSACTIONS OF 10000 ROWS"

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
    label = name.str.head(1).str.to_uppercase() + name.str.slice(1)
    return label.replace({own: f"{own}_" for own in (_EVERY_NODE, _GONE, _STATE)})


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


def write_cypher(graph: Graph, file: BinaryIO, name: str) -> int:
    """Returns 0, since Cypher holds every character."""
    file.write(_opening(workspace := _quoted(name)).encode())
    written = 0
    for statement in _statements(graph, workspace):
        file.write(statement.encode())
        written += 1
    file.write(_closing(written, workspace).encode())
    return 0


def _opening(workspace: str) -> str:
    """What the bulk import or an earlier release wrote has no marks, and is taken over.

    Its relationships come first, since those are found by their unmarked nodes.
    """
    of_nodes, of_edges = (json.dumps(_properties(columns)) for columns in (NODE_COLUMNS, EDGE_COLUMNS))
    return f"""// {SIGNATURE}
// For Neo4j 5.26 or later. It replaces what was loaded under the same name.
MERGE {_load(workspace)}
SET state.number = coalesce(state.number, 0) + 1, state.statements = 0, state.complete = false;
CREATE CONSTRAINT kg_node IF NOT EXISTS FOR (x:{_EVERY_NODE}) REQUIRE (x.kg_workspace, x.id) IS UNIQUE;
DROP CONSTRAINT kg_node_id IF EXISTS;
CREATE INDEX kg_node_by_id IF NOT EXISTS FOR (x:{_EVERY_NODE}) ON (x.id);
MATCH (x:{_EVERY_NODE})-[r]->(:{_EVERY_NODE}) WHERE x.kg_workspace IS NULL
  AND r.kind IN ["relation", "decision", "record"] AND r.id IS NOT NULL AND r.needs_review IS NOT NULL
CALL (r) {{ SET r.kg_load = 0, r.kg_keys = [one IN keys(r) WHERE one IN {of_edges}] }} {_IN_BATCHES};
MATCH (x:{_EVERY_NODE}) WHERE x.kg_workspace IS NULL
CALL (x) {{
  SET x.kg_workspace = {workspace}, x.kg_load = 0, x.kg_keys = [one IN keys(x) WHERE one IN {of_nodes}],
    x.kg_label = head([one IN labels(x) WHERE toLower(one) = toLower(x.type)])
}} {_IN_BATCHES};
"""


def _statements(graph: Graph, workspace: str) -> Iterator[str]:
    for batch in graph.nodes():
        for label, rows in _alike(batch, _node_label()):
            name = _quoted(label)
            merge = (
                f"MERGE {_node('x', 'row.id', workspace)}\n"
                f"FOREACH (old IN [one IN [x.kg_label] WHERE one <> {name}] | REMOVE x:$(old))\n"
                f"SET x:`{label}`, x.kg_label = {name}"
            )
            yield _statement(rows, merge, workspace)
    ends = f"MATCH {_node('a', 'row.src', workspace)}\nMATCH {_node('b', 'row.tgt', workspace)}"
    for batch in graph.edges():
        for name, rows in _alike(batch, _relationship_type()):
            yield _statement(rows, f"{ends}\nMERGE (a)-[x:`{name}` {{id: row.id}}]->(b)", workspace)


def _load(workspace: str) -> str:
    return f"(state:{_STATE} {{workspace: {workspace}}})"


def _node(variable: str, identifier: str, workspace: str) -> str:
    return f"({variable}:{_EVERY_NODE} {{kg_workspace: {workspace}, id: {identifier}}})"


def _closing(statements: int, workspace: str) -> str:
    """Removes what this load has not marked, and only if none of its statements failed.

    A node that the user has added to stays, with nothing of ours but its id, by which it may come back.
    """
    if_whole = f"MATCH {_load(workspace)} WHERE state.statements = {statements}"
    ours = f"(x:{_EVERY_NODE} {{kg_workspace: {workspace}}})"
    return f"""{if_whole}
MATCH {ours}-[r]->() WHERE r.kg_load <> state.number
CALL (r) {{ DELETE r }} {_IN_BATCHES};
{if_whole}
MATCH {ours} WHERE x.kg_load <> state.number AND NOT EXISTS {{ (x)--() }}
  AND all(one IN labels(x) WHERE one = "{_EVERY_NODE}" OR one = coalesce(x.kg_label, ""))
  AND all(one IN keys(x) WHERE one IN x.kg_keys + ["id", "kg_workspace", "kg_load", "kg_keys", "kg_label"])
CALL (x) {{ DELETE x }} {_IN_BATCHES};
{if_whole}
MATCH {ours} WHERE x.kg_load <> state.number
CALL (x) {{
  FOREACH (old IN x.kg_keys | REMOVE x[old])
  FOREACH (old IN [one IN [x.kg_label] WHERE one <> "{_GONE}"] | REMOVE x:$(old))
  SET x:{_GONE}, x.kg_label = "{_GONE}", x.kg_keys = []
}} {_IN_BATCHES};
{if_whole}
SET state.complete = true;
"""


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


def _statement(rows: pl.DataFrame, merge: str, workspace: str) -> str:
    names = _properties(rows["columns"][0].split())
    settings = ", ".join(
        f"x.{_key(name)} = " + (f"date(row.{name})" if name in DATES else f"row.{_key(name)}") for name in names
    )
    listed = ",\n".join(rows["text"].to_list())
    return f"""MATCH {_load(workspace)} SET state.statements = state.statements + 1
WITH state.number AS number, {json.dumps(names)} AS held
UNWIND [
{listed}
] AS row
{merge}
FOREACH (old IN [one IN coalesce(x.kg_keys, []) WHERE NOT one IN held] | REMOVE x[old])
SET {settings}, x.kg_keys = held, x.kg_load = number;
"""


def _properties(columns: Iterable[str]) -> list[str]:
    return [name for name in columns if name not in ("id", "src", "tgt")]


def _key(name: str) -> str:
    return f"`{name}`" if name in ("start", "end") else name


def _literal(name: str, dtype: pl.DataType) -> pl.Expr:
    if isinstance(dtype, pl.List):
        return joined("[", pl.col(name).list.eval(_string(pl.element())).list.join(", "), "]")
    if dtype == pl.String:
        return _string(pl.col(name))
    return pl.col(name).cast(pl.String).str.replace("e+", "e", literal=True)


def _quoted(text: str) -> str:
    return str(pl.select(_string(pl.lit(text))).item())


def _string(text: pl.Expr) -> pl.Expr:
    # Neo4j resolves \uXXXX before it parses. With the "u" after a text's own backslash escaped too, no reader can
    # take a written-out \u0022 for the end of the string.
    return joined('"', escaped(text, BACKSLASHED).str.replace_all(r"\\u", r"\\\u0075", literal=True), '"')
