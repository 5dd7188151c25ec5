"""Each graph format, read back by something that shares no code with its writer."""

import csv
import json
import re
from datetime import date
from urllib.parse import unquote

import networkx as nx
import pyoxigraph

from kg_pipeline_tests.publish.cypher_database import Database

LISTS = ("aliases", "premises", "unreadable", "supporting_sentences")
PREFIXES = """
PREFIX rdf: <http://www.w3.org/1999/02/22-rdf-syntax-ns#> PREFIX rdfs: <http://www.w3.org/2000/01/rdf-schema#>
PREFIX prov: <http://www.w3.org/ns/prov#> PREFIX kg: <urn:kg-pipeline:term:>
"""


def plain(values):
    """What all formats agree on: no nulls, dates as text, lists in order."""

    def one(name, value):
        if name in ("fields", "properties") and isinstance(value, str):
            return json.loads(value)
        return value.isoformat() if isinstance(value, date) else sorted(value) if name in LISTS and value else value

    values = {name: one(name, value) for name, value in values.items() if name not in ("id", "label")}
    return {name: value for name, value in values.items() if value not in (None, [], {})}


def of_networkx(graph):
    edges = {key: plain(data | {"src": a, "tgt": b}) for a, b, key, data in graph.edges(keys=True, data=True)}
    assert len(edges) == graph.number_of_edges()
    return {node: plain(data) for node, data in graph.nodes(data=True)}, edges


def read_graphml(path):
    graph = nx.read_graphml(path, force_multigraph=True)
    for *_, data in (*graph.nodes(data=True), *graph.edges(data=True)):
        data.update({name: json.loads(data[name]) for name in LISTS if name in data})
    return of_networkx(graph)


def read_neo4j(folder):
    types = {"long": int, "double": float, "boolean": "true".__eq__, "date": date.fromisoformat}
    types["string[]"] = lambda text: text.split("\x1f")
    names = {":START_ID": "src", ":END_ID": "tgt"}

    def rows(name):
        with (folder / name).open(newline="", encoding="utf-8") as file:
            for row in csv.DictReader(file, strict=True):
                cells = ((*names.get(head, head).partition(":"), cell) for head, cell in row.items() if cell)
                values = {name: types.get(kind, str)(cell) for name, _, kind, cell in cells if name}
                yield values["id"], plain(values)

    return dict(rows("nodes.csv")), dict(rows("relationships.csv"))


def read_cypher(path, times=1):
    # ArcadeDB makes a file's name of each label and type. The properties stay exact.
    text = re.sub(
        r"(?m)(?:(?<=^SET x:)|(?<=^MERGE \(a\)-\[x:))`.*?`",
        lambda name: name[0][:20].replace("~", "_").rstrip("`") + "`",
        path.read_text("utf-8"),
    )
    with Database() as database:
        for _ in range(times):
            database.load(text)
        return held_by(database, *database.run("MATCH (x:KgLoad) RETURN x.workspace")[0])


def held_by(database, workspace="notes"):
    """Without the marks by which a later load knows what is its own."""
    ours = f"(a:KgNode {{kg_workspace: {json.dumps(workspace)}}})"
    nodes = database.run(f"MATCH {ours} RETURN properties(a)")
    found = database.run(f"MATCH {ours}-[r]->(b) RETURN properties(r), a.id, b.id")
    edges = [edge | {"src": a, "tgt": b} for edge, a, b in found]
    assert len({edge["id"] for edge in edges}) == len(edges)
    return tuple(
        {row["id"]: plain({name: value for name, value in row.items() if name[:3] != "kg_"}) for row in rows}
        for rows in ([node for (node,) in nodes], edges)
    )


def rdf_store(path):
    store = pyoxigraph.Store()
    store.load(path=path, format=pyoxigraph.RdfFormat.TURTLE)
    return store


def read_turtle(path):
    store = rdf_store(path)
    names = {"label": "name", "altLabel": "aliases", "subject": "src", "object": "tgt", "value": "quote"}
    types = {"integer": int, "double": float, "boolean": "true".__eq__}
    kinds = {"Relation": "relation", "Decision": "decision", "RecordLink": "record"}

    def local(term):
        return unquote(re.sub(r"^urn:kg-pipeline:\w+:|^http.*#", "", term.value))

    def about(subject):
        values = {}
        for _, predicate, value, _ in store.quads_for_pattern(subject, None, None):
            name = names.get(local(predicate), local(predicate))
            if ":rel:" in predicate.value or name == "predicate":
                continue
            if predicate.value.endswith("#type"):
                values |= {"kind": kinds[local(value)]} if ":term:" in value.value and local(value) in kinds else {}
            elif "prov#was" in predicate.value and not value.value.startswith("urn:kg-pipeline:id:"):
                values |= {key: held for key, held in about(value).items() if key != "name"}
            else:
                name = "premises" if name == "wasDerivedFrom" else name
                is_literal = isinstance(value, pyoxigraph.Literal)
                held = types.get(local(value.datatype), str)(value.value) if is_literal else local(value)
                values[name] = [*values.get(name, []), held] if name in LISTS else held
        return values

    return tuple(
        {local(row[0]): plain(about(row[0])) for row in store.query(f"{PREFIXES} SELECT ?x {{ ?x a {kind} }}")}
        for kind in ("kg:Node", "rdf:Statement")
    )


READERS = {"graphml": read_graphml, "turtle": read_turtle, "cypher": read_cypher, "neo4j": read_neo4j}
