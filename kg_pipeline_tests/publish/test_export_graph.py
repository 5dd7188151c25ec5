import csv
import json
import re
import tempfile
from pathlib import Path

import networkx as nx
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from kg_pipeline import KgError, Progress
from kg_pipeline.publish.exports import contents, formats, neo4j
from kg_pipeline.publish.exports.contents import to_networkx
from kg_pipeline.schema.tables import table
from kg_pipeline_tests.folders import QuickFolder, rule
from kg_pipeline_tests.manual import blocks
from kg_pipeline_tests.publish.export_readers import PREFIXES, READERS, of_networkx, rdf_store, read_cypher

AWKWARD = [
    "bell\x07Hall",
    "R&D <East>",
    'O\'Tarn "North", Ltd\\',
    "=1+1",
    "tick`}) DELETE x //",
    "two\r\nlines; one;\nname",
    "written \\u0027 \\u0022 out",
    "𝔄stral 🦉 ]]>",
]
LOST = {"graphml": "[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", "neo4j": "\x1f"}
FOLLOW_UP = 'rule "audit"\nwhen\n    amount > 50\nthen\n    emit_followup_edge("AUDITS")\nend\n'


def pair(name, src, tgt, day="2024-03-01", **facts):
    mentions = [{"start": 0, "end": len(src)}, {"start": len(src) + 5, "end": len(src) + 5 + len(tgt)}]
    ends = {"src": 0, "tgt": 1}
    listed = {kind: [ends | fact] for kind, fact in facts.items()}
    return {"id": name, "text": f"{src} and {tgt}", "published_at": day, "mentions": mentions, **listed}


def approval(tgt, **terms):
    span = {"start": 0, "end": len(f"Isbet and {tgt}")}
    return pair(f"deal {tgt}", "Isbet", tgt, decisions={"relation_type": "APPROVED", **span, **terms})


@pytest.fixture(scope="module")
def notes(tmp_path_factory):
    notes = QuickFolder(tmp_path_factory.mktemp("notes"))
    notes.write_lines(
        "facts.jsonl",
        *(pair(name, name, "Kestrow", relations={"type": "co-funds", "confidence": 1e-7}) for name in AWKWARD),
        pair("old", "Tavi", "Essary", "2020-01-01", relations={"type": "WORKS_AT"}),
        pair("left", "Tavi", "Essary", "2022-01-01", relations={"type": "WORKS_AT", "ended": True}),
        pair("soon", "Oren", "Essary", relations={"type": "WORKS_AT", "valid_from": "2030-01-01"}),
        approval("Passing", amount=60, currency="EUR", supporting_sentences=["One; two.", 'Say "three".']),
        approval("Flagged", amount=200),
        approval("Rejected", amount=1e22, decision_trace="lilacfern"),
        approval("Denied", polarity="denied"),
        approval("Proposed", polarity="proposed"),
        approval("Lapsing", valid_until="2024-06-30"),
    )
    notes.write("2024-05-12 call.md", "Isbet: I'll send the quote by Friday.\n\nRESOLVED: ship it\n")
    notes.write(
        "rules/a.rules", rule("amount > 100") + rule("amount > 900", "reject").replace("limit", "cap") + FOLLOW_UP
    )
    assert notes.run().ok
    return notes


def as_held(format, graph):
    """The graph with U+FFFD where the docs say so: in GraphML outside lists, and for Neo4j inside them."""

    def held(value):
        if format == "neo4j" and isinstance(value, list):
            return sorted(re.sub(LOST[format], "\ufffd", item) for item in value)
        if format == "graphml" and isinstance(value, list):
            return sorted(re.sub("[\ufffe\uffff]", "\ufffd", item) for item in value)
        return re.sub(LOST[format], "\ufffd", value) if format == "graphml" and isinstance(value, str) else value

    return tuple(
        {key: {k: held(v) for k, v in row.items()} for key, row in rows.items()} for rows in of_networkx(graph)
    )


def graph_of(**rows):
    tables = {name: table(name, rows.get(name, [])) for name in (*contents.NEEDS, "edges", "records")}
    return contents.graph_of(
        tables | {name: tables[name].select(use or pl.all()) for name, use in contents.NEEDS.items()}
    )


def read_back(graph, format):
    with tempfile.TemporaryDirectory() as folder:
        formats.write_graph(graph, format, Path(folder, "out"), Path(folder), Progress())
        return READERS[format](Path(folder, "out"))


@pytest.mark.parametrize("as_of", [None, "2021"])
@pytest.mark.parametrize("format", READERS)
def test_an_independent_reader_finds_the_graph_of_to_networkx(notes, tmp_path, format, as_of):
    notes.export(tmp_path / "out", format=format, as_of=as_of)
    assert READERS[format](tmp_path / "out") == as_held(format, notes.to_networkx(as_of=as_of))


def test_the_graph_has_the_awkward_names_and_each_edges_evidence(notes):
    nodes, edges = of_networkx(notes.to_networkx())
    quotes = {edge["quote"] for edge in edges.values() if edge["type"] == "co-funds"}
    assert quotes == {f"{name} and Kestrow" for name in AWKWARD}
    assert {" ".join(name.split()) for name in AWKWARD} <= {" ".join(node["name"].split()) for node in nodes.values()}
    (flagged,) = (edge for edge in edges.values() if edge["needs_review"] and edge["kind"] == "decision")
    evidence = {"document": "deal Flagged", "start": 0, "quote": "Isbet and Flagged", "method": "manual"}
    assert flagged.items() >= (evidence | {"amount": 200, "outcome": "FLAG"}).items()
    assert {edge["kind"] for edge in edges.values()} == {"relation", "decision", "record"}


def test_plain_csv_has_every_awkward_name_as_text(notes, tmp_path):
    notes.export(tmp_path, format="csv")
    with (tmp_path / "mentions.csv").open(newline="", encoding="utf-8") as file:
        texts = [row["text"] for row in csv.DictReader(file, strict=True)]
    assert len(texts) == notes.table("mentions").height
    assert {"'=1+1" if name == "=1+1" else name for name in AWKWARD} <= set(texts)
    assert pl.read_csv(tmp_path / "relations.csv")["type"].to_list().count("co-funds") == len(AWKWARD)


@pytest.mark.parametrize("format", READERS)
@settings(max_examples=8)
@given(
    st.lists(
        st.text(st.characters(codec="utf-8") | st.sampled_from("\\\"'`;,\n\r<&u0"), min_size=1),
        min_size=1,
        max_size=4,
        unique=True,
    )
)
@example(["".join(map(chr, range(0xA1))) + "\u2028\ufffe\uffff", " \\\\u0022 ", "-a.", "a`\\u0060"])
def test_any_name_type_or_document_comes_back(format, names):
    span = {"start": 0, "end": 999, "kind": "relation", "polarity": "affirmed", "needs_review": False}
    graph = graph_of(
        entities=[{"id": f"e{n}", "name": name, "type": name, "aliases": names} for n, name in enumerate(names)],
        documents=[{"id": name, "text": name} for name in names],
        relations=[{"id": f"r{n}", "method": "llm", "model": name, "confidence": 1e22} for n, name in enumerate(names)],
        edges=[
            {"id": f"r{n}", "src": "e0", "tgt": f"e{n}", "type": f"{n}{name}", "document": name, **span}
            for n, name in enumerate(names)
        ],
    )
    assert read_back(graph, format) == as_held(format, to_networkx(graph))


@pytest.mark.parametrize("format", READERS)
def test_a_party_that_is_null_or_unknown_is_a_node_that_says_so(format):
    decision = {"kind": "decision", "type": "APPROVED", "polarity": "affirmed", "needs_review": False}
    graph = graph_of(edges=[{"id": "d1", "tgt": "e-gone", **decision}, {"id": "d2", "tgt": "e-gone", **decision}])
    nodes, edges = read_back(graph, format)
    assert (nodes, edges) == of_networkx(to_networkx(graph))
    assert [node["type"] for node in nodes.values()] == ["unknown"] * 3


@pytest.mark.parametrize("format", READERS)
def test_an_empty_graph_loads(format):
    assert read_back(graph_of(), format) == ({}, {})


def test_cypher_in_small_batches_run_twice_loads_the_graph_once(notes, tmp_path, monkeypatch):
    monkeypatch.setattr(neo4j, "_ROWS", 3)
    monkeypatch.setattr(contents, "_BATCH", 7)
    (path,) = notes.export(tmp_path / "graph.cypher")
    assert max(len(rows.splitlines()) for rows in re.findall(r"UNWIND \[\n(.*?)\n\]", path.read_text(), re.DOTALL)) == 3
    assert "\\u0027" not in path.read_text()
    assert read_cypher(path, times=2) == of_networkx(notes.to_networkx())


@pytest.mark.parametrize(
    ("as_of", "true"),
    [
        (None, {"APPROVED Passing", "AUDITS Passing"}),
        ("2021", {"WORKS_AT Essary"}),
        ("2024-04", {"APPROVED Passing", "AUDITS Passing", "APPROVED Lapsing"}),
        ("2031", {"APPROVED Passing", "AUDITS Passing", "WORKS_AT Essary"}),
    ],
)
def test_only_what_holds_is_a_plain_triple(notes, tmp_path, as_of, true):
    (path,) = notes.export(tmp_path / "graph.ttl", as_of=as_of)
    query = "SELECT ?p ?name { ?s ?p [rdfs:label ?name] FILTER regex(str(?p), ':rel:(APPROVED|AUDITS|WORKS_AT)') }"
    assert {f"{p.value.split(':')[-1]} {name.value}" for p, name in rdf_store(path).query(PREFIXES + query)} == true


def test_the_manuals_query_leads_from_a_flagged_decision_to_its_quote(notes, tmp_path):
    (path,) = notes.export(tmp_path / "graph.ttl")
    found = [[term.value for term in row] for row in rdf_store(path).query(blocks("docs/exports.md", "sparql")[0])]
    assert found == [["Isbet", "Isbet and Flagged", "deal Flagged", "manual"]]


def test_a_drawing_shows_which_edges_are_in_doubt(notes, tmp_path):
    graph = nx.read_graphml(*notes.export(tmp_path / "graph.graphml"))
    doubts = {
        "APPROVED",
        "APPROVED (flagged)",
        "APPROVED (denied)",
        "APPROVED (proposed)",
        "APPROVED (until 2024-06-30)",
    }
    assert doubts <= {label for *_, label in graph.edges(data="label")}
    assert all(node["label"] == node["name"] for node in graph.nodes.values())


@pytest.mark.parametrize("format", READERS)
def test_exports_of_one_state_are_identical_lack_the_rejected_and_are_no_source(notes, format):
    def exported():
        return [path.read_bytes() for path in notes.export(notes.path / "out" / format, format=format)]

    first = exported()
    (rejected,) = notes.table("decisions").filter(outcome="REJECT")["id"]
    assert exported() == first and not re.search(f"lilacfern|{rejected}".encode(), b"".join(first))
    report = notes.run()
    assert report.materialized == [] and not report.skipped


def test_a_users_file_is_never_overwritten_even_where_an_export_was(notes, tmp_path):
    (path,) = notes.export(tmp_path / "graph.graphml")
    assert list(tmp_path.iterdir()) == [path]
    nx.write_graphml(nx.read_graphml(path), path)
    (tmp_path / "nodes.csv").write_text("mine")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    for out, format in ((path, None), (tmp_path, "neo4j")):
        with pytest.raises(KgError, match="not from an earlier export"):
            notes.export(out, format=format)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.parametrize("format", READERS)
def test_a_write_that_fails_leaves_the_last_export_whole(notes, tmp_path, monkeypatch, format):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    notes.export(tmp_path / "out", format=format)
    before = {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}
    monkeypatch.setattr(contents.Graph, "edges", full_disk)
    with pytest.raises(KgError, match="cannot be written: No space left"):
        notes.export(tmp_path / "out", format=format, as_of="2021")
    assert {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()} == before


def test_the_command_takes_the_format_from_the_ending_and_says_what_xml_lost(notes, tmp_path):
    result = notes.kg("export", "--out", str(tmp_path / "a.GraphML"), "--json")
    assert json.loads(result.stdout) == {"files": [str(tmp_path / "a.GraphML")]} and "U+FFFD" in result.stderr
    for name in ("RDF", "ttl"):
        assert notes.kg("export", "--format", name, "--out", str(tmp_path / name), "--as-of", "2021").exit_code == 0
        assert 'kg:as_of "2021-12-31"' in (tmp_path / name).read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--format graphlm --out g", 'Did you mean "graphml"'),
        ("--format csv --out g --as-of 2024", "cannot be as of a day"),
        ("--out g.ttl --as-of March", "depends on when"),
        ("--format cypher --out .", "is a folder"),
        ("--format cypher --out g.txt", "End its name in .cypher"),
    ],
)
def test_a_mistake_is_explained_and_nothing_is_written(notes, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    result = notes.kg("export", *arguments.split())
    assert result.exit_code == 2 and message in " ".join(result.stderr.split()) and not list(tmp_path.iterdir())
