"""The nodes and edges that `to_networkx` and every graph format hand out, with their evidence.

And what the writers of those formats share.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import BinaryIO

import networkx as nx
import polars as pl
import polars.selectors as cs

from kg_pipeline.resolve.entities import exact_id
from kg_pipeline.schema.tables import SCHEMAS, Tables

_BATCH = 10_000
_SPAN = ["document", "start", "end"]
_FINDER = ["method", "model"]
_TERMS = [
    *("outcome", "review", "review_note", "review_by", "emitted_by"),
    *("amount", "currency", "percent", "unreadable", "approved_by", "approved_via"),
    *("policy_ref", "decision_trace", "temporal_info", "quantitative_data", "supporting_sentences", "provenance"),
]

NEEDS: dict[str, list[str] | None] = {
    "entities": None,
    "documents": ["id", "title", "text"],
    "relations": ["id", *_FINDER, "confidence", "premises"],
    "decisions": ["id", *_FINDER, "confidence_score", *_TERMS],
}
"""The columns that `graph_of` reads, besides the whole of `edges` and `records`."""

DATES = ("stated_at", "valid_from", "valid_until")
NODE_COLUMNS = {
    **SCHEMAS["entities"],
    **{name: SCHEMAS["records"][name] for name in ("class", "fields", *_SPAN, *_FINDER)},
    "quote": pl.String(),
}
EDGE_COLUMNS = {
    **SCHEMAS["edges"],
    "is_active": pl.Boolean(),
    "quote": pl.String(),
    **{name: SCHEMAS["relations"][name] for name in (*_FINDER, "confidence", "premises")},
    **{name: SCHEMAS["decisions"][name] for name in _TERMS},
}

SIGNATURE = "Written by kg export, which may replace this file. Delete this line to prevent that."
"""A comment at the top of a one-file export. Another tool that saves over the file drops it."""
REPLACEMENT = "\ufffd"
"""Stands for a character that a format cannot hold."""

# Both Turtle and Cypher read these. The last three are line ends to some tools.
BACKSLASHED = {chr(code): f"\\u{code:04X}" for code in (*range(0x20), 0x7F, 0x85, 0x2028, 0x2029)} | {
    "\\": "\\\\",
    '"': '\\"',
    "\n": "\\n",
    "\r": "\\r",
    "\t": "\\t",
}


@dataclass(frozen=True)
class Graph:
    """Each part is one kind of node or edge, with only the columns of that kind, which keeps a long one narrow."""

    node_parts: list[pl.DataFrame]
    edge_parts: list[pl.DataFrame]
    titles: dict[str, str | None]
    texts: dict[str, str]
    day: str | None

    def nodes(self) -> Iterator[pl.DataFrame]:
        return self._batches(self.node_parts)

    def edges(self) -> Iterator[pl.DataFrame]:
        return self._batches(self.edge_parts)

    def _batches(self, parts: list[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        for part in parts:
            order = part.select(pl.arg_sort_by("type", "id")).to_series()
            for first in range(0, part.height, _BATCH):
                batch = part[order.slice(first, _BATCH)]
                yield batch.with_columns(self._quotes(batch)) if "document" in batch.columns else batch

    def _quotes(self, batch: pl.DataFrame) -> pl.Series:
        # Python finds a code point at once, where Polars would walk the document for each span.
        quotes = [
            None if start is None or document not in self.texts else self.texts[document][start:end]
            for document, start, end in batch.select(_SPAN).iter_rows()
        ]
        return pl.Series("quote", quotes, dtype=pl.String)


def graph_of(tables: Tables, day: str | None = None) -> Graph:
    documents, records, edges = tables["documents"], tables["records"], tables["edges"]
    titles = dict(documents.select("id", "title").iter_rows())
    relations = edges.filter(kind="relation").join(tables["relations"], on="id", how="left")
    terms = tables["decisions"].rename({"confidence_score": "confidence"})
    decisions = edges.filter(kind="decision").join(terms, on="id", how="left")
    # A document is an entity only once a fact names it, and this is the id that it then has.
    sources = {name: exact_id("document", name) for name in records["document"].unique()}
    edge_parts = [_with_both_ends(part) for part in (relations, decisions, _record_edges(records, sources))]

    entities = tables["entities"]
    unnamed = _bare_nodes({node: titles[name] or name for name, node in sources.items()}, "document")
    entities = pl.concat([entities, unnamed.join(entities, on="id", how="anti")])
    records = records.select(
        "id", pl.col("title").alias("name"), pl.lit("record").alias("type"), "class", "fields", *_SPAN, *_FINDER
    )
    ends = pl.concat([part[end].unique() for part in edge_parts for end in ("src", "tgt")]).unique()
    missing = ends.filter(~ends.is_in(pl.concat([entities["id"], records["id"]]).implode()))
    entities = pl.concat([entities, _bare_nodes(dict.fromkeys(missing, "unknown"), "unknown")])
    return Graph([entities, records], edge_parts, titles, dict(documents.select("id", "text").iter_rows()), day)


def stated(batch: pl.DataFrame) -> pl.DataFrame:
    """A batch as files hold it: what is empty is null, and a column with no value is left out."""
    batch = batch.with_columns(
        *(pl.when(pl.col(name).list.len() > 0).then(name) for name in batch.select(cs.list()).columns),
        *(pl.when(pl.col(name).is_finite()).then(name) for name in batch.select(cs.float()).columns),
        cs.by_name("properties", require_all=False).replace("{}", None),
    )
    return batch.select(column.name for column in batch if column.null_count() < batch.height)


def _record_edges(records: pl.DataFrame, sources: Mapping[str, str]) -> pl.DataFrame:
    ends = {
        "RECORDED_IN": pl.col("document").replace_strict(sources, return_dtype=pl.String),
        "OWNED_BY": pl.col("owner"),
    }
    shared = {"kind": pl.lit("record"), "polarity": pl.lit("affirmed"), "needs_review": pl.lit(False)}
    edges = [
        records.with_columns(id=pl.col("id") + f":{label}", src="id", type=pl.lit(label), tgt=end, **shared)
        .select("id", "src", "type", "tgt", *shared, *_SPAN, *_FINDER)
        .drop_nulls("tgt")
        for label, end in ends.items()
    ]
    return pl.concat([pl.DataFrame(schema=SCHEMAS["edges"]), *edges], how="diagonal")


def _with_both_ends(edges: pl.DataFrame) -> pl.DataFrame:
    """Each party that is not known gets a node to itself, since a shared one would join strangers."""
    unknown = [end for end in ("src", "tgt") if edges[end].has_nulls()]
    return edges.with_columns(pl.col(end).fill_null(pl.col("id") + f":{end}") for end in unknown)


def _bare_nodes(names: Mapping[str, str], kind: str) -> pl.DataFrame:
    rows: list[tuple[object, ...]] = [(node, name, kind, [], 0, "{}") for node, name in names.items()]
    return pl.DataFrame(rows, schema=SCHEMAS["entities"], orient="row")


def to_networkx(graph: Graph) -> "nx.MultiDiGraph[str]":
    network: nx.MultiDiGraph[str] = nx.MultiDiGraph()
    for batch in graph.nodes():
        for node in batch.iter_rows(named=True):
            if "fields" in node:
                node["fields"] = json.loads(node["fields"])
            network.add_node(node.pop("id"), **node)
    for batch in graph.edges():
        for edge in batch.iter_rows(named=True):
            network.add_edge(edge.pop("src"), edge.pop("tgt"), key=edge.pop("id"), **edge)
    return network


def joined(*parts: str | pl.Expr) -> pl.Expr:
    """Null if any part is. A `str` is text, and not a column's name."""
    return pl.concat_str(pl.lit(part) if isinstance(part, str) else part for part in parts)


def escaped(text: pl.Expr, escapes: Mapping[str, str]) -> pl.Expr:
    return text.str.replace_many(list(escapes), list(escapes.values()))


def write_lines(lines: pl.Series, file: BinaryIO) -> None:
    file.write(lines.str.join("\n").item().encode() + b"\n")
