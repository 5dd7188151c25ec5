"""A Cypher export that is loaded over another removes what it wrote before and no longer holds, and nothing else."""

import io
import shutil
from contextlib import suppress

import pytest

from kg_pipeline.publish.exports import contents, neo4j
from kg_pipeline.schema.tables import table
from kg_pipeline_tests.folders import QuickFolder, rule
from kg_pipeline_tests.publish.cypher_database import CypherError, Database, statements_of
from kg_pipeline_tests.publish.export_readers import held_by, of_networkx

OTHER = 'sales "EU" \\ {2}'
EARLIER_RELEASE = """CREATE CONSTRAINT kg_node_id IF NOT EXISTS FOR (n:KgNode) REQUIRE n.id IS UNIQUE;
UNWIND [{id: "isbet"}, {id: "quorvane"}, {id: "tavi"}] AS row
MERGE (x:KgNode {id: row.id}) SET x:`Other` SET x.name = row.id, x.type = "other", x.aliases = ["old"];
UNWIND [{id: "deal", tgt: "quorvane"}, {id: "rejected", tgt: "tavi"}] AS row
MATCH (a:KgNode {id: "isbet"}) MATCH (b:KgNode {id: row.tgt}) MERGE (a)-[x:`APPROVED` {id: row.id}]->(b)
SET x.kind = "decision", x.type = "APPROVED", x.polarity = "affirmed", x.needs_review = false, x.amount = 5.0;
"""


def graph_of(entities, *edges):
    decision = {"kind": "decision", "src": "isbet", "type": "APPROVED", "polarity": "affirmed", "needs_review": False}
    rows = {
        "entities": [{"id": name, "name": name, "type": "person"} | own for name, own in entities.items()],
        "edges": [decision | edge for edge in edges],
    }
    needs = contents.NEEDS | {"edges": None, "records": None}
    tables = {name: table(name, rows.get(name, [])) for name in needs}
    return contents.graph_of({name: rows[needs[name] or rows.columns] for name, rows in tables.items()})


OLD = graph_of(
    {"isbet": {"aliases": ["Izzy"]}, "quorvane": {}, "tavi": {}, "oren": {}, "oda": {}, "ulmo": {}},
    {"id": "deal", "tgt": "quorvane", "valid_until": "2030-01-01"},
    {"id": "rejected", "tgt": "tavi"},
    {"id": "moved", "tgt": "oren"},
    {"id": "renamed", "tgt": "quorvane"},
)
NEW = graph_of(
    {"isbet": {}, "quorvane": {"type": "organization"}},
    {"id": "deal", "tgt": "quorvane"},
    {"id": "moved", "tgt": "quorvane"},
    {"id": "renamed", "tgt": "quorvane", "type": "SIGNED"},
)


def script(graph, name="notes"):
    neo4j.write_cypher(graph, file := io.BytesIO(), name)
    return file.getvalue().decode()


def expected(graph):
    return of_networkx(contents.to_networkx(graph))


def labels(database):
    return {name: set(held) - {"KgNode"} for name, held in database.run("MATCH (x:KgNode) RETURN x.id, labels(x)")}


def is_complete(database):
    return database.run("MATCH (x:KgLoad) RETURN x.complete") == [(True,)]


@pytest.fixture
def database():
    with Database() as database:
        yield database


def test_a_newer_load_leaves_no_node_relationship_property_or_label_of_an_older_one(database):
    for graph in (OLD, NEW, OLD, graph_of({}), NEW):
        database.load(script(graph))
        assert held_by(database) == expected(graph) and is_complete(database)
    assert labels(database) == {"isbet": {"Person"}, "quorvane": {"Organization"}}


def test_what_the_user_added_stays_and_a_node_that_is_gone_keeps_only_that(database):
    database.load(script(OLD))
    database.load("""MATCH (x {id: "quorvane"}) SET x:Customer, x.tier = 1, x.class = "theirs";
MATCH ()-[r {id: "deal"}]->() SET r.checked = true, r.amount = 7;
MATCH (a {id: "isbet"}), (b {id: "quorvane"}) CREATE (a)-[:APPROVED {id: "mine", kind: "decision"}]->(b);
MATCH (x {id: "tavi"}) CREATE (:Person {id: "oda", name: "Theirs"})-[:KNOWS]->(x);
MATCH (x:KgNode {id: "oren"}) SET x.phone = "1";
MATCH (x:KgNode {id: "oda"}) SET x:Starred;
""")
    for _ in range(2):
        database.load(script(NEW))
    nodes, edges = expected(NEW)
    nodes["quorvane"] |= {"tier": 1, "class": "theirs"}
    edges["deal"] |= {"checked": True, "amount": 7}
    edges["mine"] = {"kind": "decision", "src": "isbet", "tgt": "quorvane"}
    assert held_by(database) == (nodes | {"tavi": {}, "oren": {"phone": "1"}, "oda": {}}, edges)
    gone = {"tavi": {"KgGone"}, "oren": {"KgGone"}, "oda": {"KgGone", "Starred"}}
    assert labels(database) == {"isbet": {"Person"}, "quorvane": {"Organization", "Customer"}} | gone

    database.run('MATCH (x {id: "oren"}) REMOVE x.phone')
    database.load(script(NEW))
    assert "oren" not in labels(database)
    database.load(script(OLD))
    assert database.run("MATCH (a)-[:KNOWS]->(b:Person) RETURN a.name, b.name") == [("Theirs", "tavi")]
    assert labels(database)["tavi"] == {"Person"}


def test_another_workspace_with_the_same_ids_is_left_alone(database):
    database.load(script(OLD, OTHER))
    database.load(script(OLD))
    database.load(script(NEW))
    assert (held_by(database, OTHER), held_by(database)) == (expected(OLD), expected(NEW))


def test_what_the_earlier_release_loaded_is_taken_over(database):
    database.has_indexes = True
    database.load(EARLIER_RELEASE)
    database.run('MATCH (a {id: "isbet"}), (b {id: "quorvane"}) SET a.tier = 1 CREATE (a)-[:LIKES {id: "mine"}]->(b)')
    database.load(script(NEW))
    nodes, edges = expected(NEW)
    nodes["isbet"]["tier"] = 1
    assert held_by(database) == (nodes, edges | {"mine": {"src": "isbet", "tgt": "quorvane"}})
    assert labels(database) == {"isbet": {"Person"}, "quorvane": {"Organization"}}
    database.load(script(OLD, OTHER))
    assert held_by(database, OTHER) == expected(OLD)


def test_a_load_that_is_cut_short_anywhere_says_so_and_the_next_is_whole(database):
    statements = statements_of(script(OLD))
    for end in range(1, len(statements)):
        for statement in statements[:end]:
            database.run(statement)
        assert not is_complete(database)
        database.load(script(NEW))
        assert held_by(database) == expected(NEW)


def test_a_load_that_goes_on_after_an_error_removes_nothing(database):
    database.load(script(OLD))
    for statement in statements_of(script(OLD).replace('id: "rejected"', "id: [")):
        with suppress(CypherError):
            database.run(statement)
    assert held_by(database) == expected(OLD) and not is_complete(database)


def test_a_type_cannot_pass_for_one_of_the_scripts_own_labels(database):
    database.load(script(graph_of({"isbet": {"type": "kgNode"}, "quorvane": {"type": "KgGone"}})))
    assert labels(database) == {"isbet": {"KgNode_"}, "quorvane": {"KgGone_"}}


def test_a_rejected_decision_leaves_and_so_does_what_a_reader_or_an_earlier_day_lacks(database, tmp_path):
    def deal(name, day, amount, **more):
        mentions = [{"start": 0, "end": 5}, {"start": 6, "end": 6 + len(name)}]
        decision = {"src": 0, "tgt": 1, "relation_type": "APPROVED", "start": 0, "end": 5, "amount": amount}
        return {
            "id": name,
            "text": f"Isbet {name}",
            "published_at": day,
            "mentions": mentions,
            "decisions": [decision],
        } | more

    def loaded(workspace, **options):
        database.load(workspace.export(tmp_path / "graph.cypher", **options)[0].read_text())
        assert held_by(database) == of_networkx(workspace.to_networkx(**options))
        return {name for (name,) in database.run("MATCH ()-[:APPROVED]->(x) RETURN x.name")}

    notes = QuickFolder(tmp_path / "notes")
    closed = deal("Essary", "2020-01-01", 1, metadata={"readers": ["board"]})
    notes.write_lines("deals.jsonl", deal("Quorvane", "2020-01-01", 900), deal("Kestrow", "2024-01-01", 1), closed)
    notes.run()
    assert loaded(notes) == {"Quorvane", "Kestrow", "Essary"}
    notes.write("rules/cap.rules", rule("amount > 100", "reject"))
    notes.run()
    assert loaded(notes, as_of="2021") == {"Essary"}
    assert loaded(notes.reading_as("nobody")) == {"Kestrow"}
    assert loaded(notes) == {"Kestrow", "Essary"}

    shutil.copytree(notes.path, tmp_path / "copy", ignore=shutil.ignore_patterns(".kg"))
    (copy := QuickFolder(tmp_path / "copy")).run()
    copy.kg("export", "--out", str(tmp_path / "copy.cypher"), "--name", "notes")
    assert (tmp_path / "copy.cypher").read_bytes() == (tmp_path / "graph.cypher").read_bytes()
