"""The graph in networkx."""

import json

import networkx as nx

from kg_pipeline.publish.exports.contents import Graph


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
