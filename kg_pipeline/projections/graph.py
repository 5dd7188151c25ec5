"""The graph: directed, with an edge for each relation and each decision that the gate let in."""

from __future__ import annotations

import json
from collections.abc import Collection
from typing import TYPE_CHECKING

import polars as pl

from kg_pipeline.governance.rules import REJECT
from kg_pipeline.model.ids import short_id
from kg_pipeline.model.tables import SCHEMAS, conform

if TYPE_CHECKING:
    import networkx as nx


def admitted(decisions: pl.DataFrame) -> pl.DataFrame:
    return decisions.filter(pl.col("outcome") != REJECT)


def edges_of(relations: pl.DataFrame, decisions: pl.DataFrame, withheld: Collection[str] = ()) -> pl.DataFrame:
    """`withheld` has the ids of the relations that a closed world does not allow."""
    if withheld:
        relations = relations.filter(~pl.col("id").is_in(list(withheld)))
    stated = relations.with_columns(kind=pl.lit("relation"), polarity=pl.lit("affirmed"), needs_review=False)
    decided = admitted(decisions).with_columns(
        kind=pl.lit("decision"), type="relation_type", stated_at="decided_at", ended_by=None
    )
    return pl.concat([conform("edges", stated), conform("edges", decided)])


def to_networkx(entities: pl.DataFrame, edges: pl.DataFrame) -> nx.MultiDiGraph[str]:
    import networkx as nx

    graph: nx.MultiDiGraph[str] = nx.MultiDiGraph()
    for entity in entities.iter_rows(named=True):
        graph.add_node(entity.pop("id"), **entity)
    for edge in edges.iter_rows(named=True):
        graph.add_edge(edge.pop("src"), edge.pop("tgt"), key=edge.pop("id"), **edge)
    return graph


def add_records(graph: nx.MultiDiGraph[str], records: pl.DataFrame, documents: pl.DataFrame) -> nx.MultiDiGraph[str]:
    """A node for each record, with an edge to its document and one to its owner."""
    titles = dict(zip(documents["id"], documents["title"], strict=True))
    for record in records.iter_rows(named=True):
        node, span = record["id"], {name: record[name] for name in ("document", "start", "end")}
        described = {"name": record["title"], "type": "record", "class": record["class"]}
        graph.add_node(node, **described, fields=json.loads(record["fields"]), **span)
        # A document is an entity only once a fact names it, and this is the id that it then has.
        source = short_id("e", "exactly", "document", record["document"])
        if source not in graph:
            title = titles[record["document"]]
            graph.add_node(source, name=title, type="document", aliases=[], mentions=0, properties="{}")
        edge = dict.fromkeys(SCHEMAS["edges"].keys() - {"id", "src", "tgt"}) | span
        edge |= {"kind": "record", "polarity": "affirmed", "needs_review": False}
        for label, end in (("RECORDED_IN", source), ("OWNED_BY", record["owner"])):
            if end:
                graph.add_edge(node, end, key=f"{node}:{label}", **edge | {"type": label})
    return graph
