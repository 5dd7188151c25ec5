import json
import tempfile
from pathlib import Path

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kg_pipeline import KgError, Workspace
from kg_pipeline.schema.tables import SCHEMAS, table
from kg_pipeline.store.derived import Derived, Receipt
from kg_pipeline.store.paths import Paths
from kg_pipeline_tests.folders import QuickFolder, marked, rule
from kg_pipeline_tests.manual import blocks


def fact(key, src, kind, tgt, **more):
    text = marked(f"[{src}] {kind.lower()} [{tgt}].")
    return {"id": key, "relations": [{"src": 0, "type": kind, "tgt": 1}]} | text | more


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folders = {}
    for store in ("embedded", "ladybug"):
        folders[store] = notes = QuickFolder(tmp_path_factory.mktemp(store))
        notes.configure(f'[stores]\ngraph = "{store}"')
        notes.write_lines(
            "facts.jsonl",
            fact("1", "Redfinch", "USES", "Greyling", published_at="2024-01-01"),
            fact("2", "Redfinch", "USES", "Greyling", published_at="2024-02-01"),
            fact("3", "Greyling", "DEPENDS_ON", "Marrow\x1b[2J", published_at="2025-01-01"),
            fact("4", "Joren Pellick|person", "MAINTAINS", "Redfinch"),
        )
        notes.write(
            "team/a.md",
            "Tavi Orrel reports to Isbet Marlune.\n\nIsbet Marlune approved a 25% discount for Quorvane.\n\n"
            "Isbet Marlune approved a 90% discount for Kestrow.\n",
        )
        notes.write("rules/a.rules", rule("percent > 0.15") + rule("percent > 0.5", "reject").replace("limit", "cap"))
        assert notes.run().ok
    return folders


@pytest.fixture(params=["embedded", "ladybug"])
def notes(built, request):
    return built[request.param]


def published(folder, *edges):
    """A workspace of just these edges, each "src tgt [polarity]". A name that starts with a type is of that type."""
    ends = [[*edge.split(), "affirmed"][:3] for edge in edges]
    names = sorted({name for edge in ends for name in edge[:2]})
    kinds = {name: name.partition(":")[0] if ":" in name else "other" for name in names}
    tables = {name: table(name) for name in SCHEMAS}
    tables["entities"] = table("entities", ({"id": n, "name": n, "type": kinds[n], "mentions": 1} for n in names))
    tables["edges"] = table(
        "edges",
        (
            {
                "id": str(n),
                "kind": "relation",
                "src": a,
                "type": "TO",
                "tgt": b,
                "polarity": stance,
                "needs_review": False,
            }
            for n, (a, b, stance) in enumerate(ends)
        ),
    )
    derived = Derived(Paths(Path(folder)))
    derived.save("graph_projection", Receipt("", derived.write(tables, Receipt(""))))
    return Workspace(folder)


def names(found):
    return [node["name"] for node in found["nodes"]]


def test_a_path_gives_each_step_with_its_direction_sentence_and_place(notes):
    steps = notes.path_between("Greyling", "Joren Pellick")["steps"]
    assert [(s["type"], s["direction"], s["statements"], s["document"], s["quote"]) for s in steps] == [
        ("USES", "backward", 2, "1", "Redfinch uses Greyling."),
        ("MAINTAINS", "backward", 1, "4", "Joren Pellick maintains Redfinch."),
    ]
    assert "<-USES ×2-  1:1\n    Redfinch uses Greyling" in notes.kg("path", "Greyling", "Redfinch").stdout
    assert not notes.path_between("Greyling", "Joren Pellick", depth=1)["found"]
    assert not notes.path_between("Greyling", "Joren Pellick", types=["uses"])["found"]
    assert "No chain of up to 6 steps" in notes.kg("path", "Greyling", "Tavi Orrel").stdout


def test_a_flagged_decision_is_marked_and_a_rejected_one_is_no_edge(notes):
    shown = notes.kg("neighbours", "Isbet Marlune").stdout
    assert "-APPROVES (flagged)-> Quorvane" in shown and "Kestrow" not in shown
    assert len(notes.decisions(outcome="REJECT")) == 1


def test_filters_narrow_a_neighbourhood(notes):
    assert names(notes.neighbours("Greyling", as_of="2024-06-01")) == ["Greyling", "Redfinch"]
    assert names(notes.neighbours("Greyling", as_of="2023")) == ["Greyling"]
    assert names(notes.neighbours("Redfinch", direction="in", depth=3)) == ["Redfinch", "Joren Pellick"]
    people = notes.neighbours("Greyling", depth=2, entity_types=["Person"])
    assert names(people) == ["Greyling", "Redfinch", "Joren Pellick"] and people["total"] == 1


def test_both_stores_print_the_same_and_text_stays_text(built):
    for command in (["neighbours", "Greyling", "--depth", "2"], ["central"], ["communities"]):
        one, other = (notes.kg(*command, "--json").stdout for notes in built.values())
        assert json.loads(one) == json.loads(other)
        assert "Marrow\ufffd[2J" in built["embedded"].kg(*command).stdout


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["path", "Redfinch", "Greylng"], 'Did you mean "Greyling"'),
        (["neighbours", "Redfinch", "--type", "MAINTAIN"], 'Did you mean "MAINTAINS"'),
        (["central", "--entity-type", "zzz"], "The graph has: "),
        (["neighbours", "Redfinch", "--limit", "5000"], "at most 1,000"),
        (["communities", "-k", "0"], "at least 1"),
        (["cypher", "RETURN 1"], 'graph = "ladybug" under [stores]'),
    ],
)
def test_a_mistake_gets_the_way_out(built, command, message):
    result = built["embedded"].kg(*command)
    assert result.exit_code == 2 and message in result.stderr


@settings(max_examples=10)
@given(st.lists(st.tuples(*[st.sampled_from("abcdefgh")] * 2), max_size=14), st.integers(1, 4), st.integers(1, 4))
def test_walks_agree_with_networkx(pairs, depth, limit):
    graph = nx.Graph(pairs := [*pairs, ("a", "a"), ("h", "h")])
    near = nx.single_source_shortest_path_length(graph, "a", depth)
    with tempfile.TemporaryDirectory() as folder:
        notes = published(folder, *map(" ".join, pairs))
        path, around = notes.path_between("a", "h", depth=depth), notes.neighbours("a", depth=depth, limit=limit)
    assert len(path["nodes"]) == near.get("h", -1) + 1 and (not path["found"] or nx.is_path(graph, names(path)))
    assert all(node["depth"] == near[node["id"]] for node in around["nodes"])
    assert len(around["nodes"]) == min(limit + 1, len(near)) == len(near) - around["cut"]["nodes"]
    assert {(edge["src"], edge["tgt"]) for edge in around["edges"]} == {p for p in pairs if {*p} <= {*names(around)}}


def test_a_path_prefers_facts_to_documents_documents_to_tags_and_firm_steps_to_weak(tmp_path):
    notes = published(
        tmp_path,
        *("a tag:t", "z tag:t", "a document:d", "document:d y", "y z"),
        *("a b denied", "b d", "a c", "c d", "d e", "e z"),
    )
    assert names(notes.path_between("a", "z")) == ["a", "c", "d", "e", "z"]
    assert names(notes.path_between("a", "z", depth=3)) == ["a", "document:d", "y", "z"]
    assert names(notes.path_between("a", "z", depth=2)) == ["a", "tag:t", "z"]
    assert names(notes.path_between("a", "a")) == ["a"]


def test_a_hub_crowds_nobody_out_and_can_be_paged_through(tmp_path):
    notes = published(tmp_path, "a hub", "a small", "small z", "small tag:t", *(f"hub n{n}" for n in range(10_000)))
    found = notes.neighbours("a", depth=2, limit=5)
    assert names(found) == ["a", "hub", "small", "n0", "z", "n1"]
    assert found["cut"] == {"nodes": 9_999, "edges": 0, "by_type": {"other": 9_998, "tag": 1}}
    assert names(notes.neighbours("a", depth=2, limit=1, offset=5)) == ["a", "hub", "n10"]


def test_edges_are_bounded_and_every_node_keeps_one(tmp_path):
    dense = (f"n{a} n{b}" for a in range(30) for b in range(a))
    found = published(tmp_path, *dense, *(f"z n{n} proposed" for n in range(30))).neighbours("z")
    assert (len(found["edges"]), found["cut"]["edges"]) == (310, 465 - 310)
    assert sum(edge["src"] == "z" for edge in found["edges"]) == 30


def test_communities_are_named_by_their_central_members_and_structure_is_listed_on_request(tmp_path):
    rings = ("a b", "a c", "a d", "b c", "a e", "x y", "x z", "y z", "x w")
    notes = published(tmp_path, *rings, *(f"{name} tag:t" for name in "abcdexyzw"))
    assert [node["name"] for node in notes.central(k=2)] == ["a", "x"]
    assert [node["name"] for node in notes.central(entity_types=["tag"])] == ["tag:t"]
    assert [(one["name"], one["size"]) for one in notes.communities()] == [("a, b, c", 5), ("x, y, z", 4)]


def test_a_graph_without_edges_has_nothing_central(tmp_path):
    notes = published(tmp_path)
    assert notes.central() == notes.communities() == []


def test_the_manuals_cypher_runs(built):
    queries = blocks("docs/querying.md", "cypher")
    assert [built["ladybug"].cypher(query, {"name": "Redfinch"})["rows"] for query in queries] == [
        [["Tavi Orrel", "Isbet Marlune"]],
        [["Isbet Marlune", "Quorvane", 0.25, True]],
        [["Greyling"], ["Marrow\x1b[2J"]],
    ]


def test_cypher_gives_a_table_or_json_of_bounded_length(built):
    notes = built["ladybug"]
    shown = notes.kg(
        "cypher", "UNWIND range(1, $n) AS n RETURN n, $t AS t;", "-p", "n=3", "-p", "t=a;b", "--limit", "2"
    )
    assert shown.stdout == "n  t\n1  a;b\n2  a;b\n2 rows, and 1 more; see --limit\n"
    odd = notes.cypher("RETURN date('2024-01-02'), sum(1), 0.0 / 0.0, 'LOAD FROM; //' // CALL it's")
    assert json.dumps(odd["rows"]) == '[["2024-01-02", 1, null, "LOAD FROM; //"]]'
    assert len(notes.cypher("CALL show_tables() RETURN name")["rows"]) == 3
    with pytest.raises(KgError, match="stopped after"):
        notes.cypher("UNWIND range(1, 20000) AS a UNWIND range(1, 20000) AS b RETURN sum(a * b)", timeout=0.01)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("MATCH (a RETURN", "Ladybug: Parser exception"),
        ("RETURN $who", 'parameter "who"'),
        ("RETURN '\udcff'", "valid Unicode"),
        ("RETURN 'a", "does not close"),
        ("MATCH (a) DETACH DELETE a", "read-only"),
        ("COPY (RETURN 1) TO 'HERE/out.csv'", "read-only"),
        ("PROFILE COPY (RETURN 1) TO 'HERE/out.csv'", "read-only"),
        ("/* RETURN */ EXPORT DATABASE 'HERE/out'", "read-only"),
        ("RETURN 1; COPY (RETURN 1) TO 'HERE/out.csv'", "one statement"),
        ("RETURN 1 /* **/ ' */; COPY (RETURN 1) TO \"HERE/out.csv\" //'", "Parser exception"),
        ("UNWIND [1] AS n load/**/from 'HERE/in.csv' RETURN *", "read-only"),
        ("WITH 1 AS n LOAD WITH HEADERS (a STRING) FROM 'HERE/in.csv' RETURN *", "read-only"),
        ("CALL read_csv_serial('HERE/in.csv') RETURN *", "read-only"),
        ("CALL `read_csv_serial`('HERE/in.csv') RETURN *", "read-only"),
        ("CALL threads = 1", "read-only"),
        ("ATTACH 'HERE/other.lbug' AS other (dbtype lbug)", "read-only"),
        ("LOAD EXTENSION 'HERE/in.csv'", "read-only"),
        ("INSTALL nothing FROM 'HERE/'", "read-only"),
    ],
)
@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_cypher_refuses_all_but_reading_the_graph(built, tmp_path, query, message):
    (tmp_path / "in.csv").write_text("a\nb\n")
    result = built["ladybug"].kg("cypher", query.replace("HERE", tmp_path.as_posix()))
    assert result.exit_code == 2 and message in result.stderr
    assert [file.name for file in tmp_path.iterdir()] == ["in.csv"]
