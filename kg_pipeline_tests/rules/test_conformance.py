import json

import pytest

import kg_pipeline.rules.conformance as conformance
from kg_pipeline_tests.folders import marked
from kg_pipeline_tests.manual import blocks

ONTOLOGY = """
[types.Customer]
is_a = "organization"
[types.Customer.properties]
tier = { type = "enum", values = ["gold"], required = true }
seats = { type = "integer", min = 1 }
since = "date"
[links.SERVES]
src = ["person"]
tgt = ["customer"]
cardinality = "one-to-many"
inverse = "SERVED_BY"
"""
ALWAYS = {
    ("missing_property", "tier", "bare"),
    ("not_in_enum", "tier", "odd"),
    ("out_of_bounds", "seats", "odd"),
    ("unreadable_value", "since", "odd"),
    ("wrong_type", "SERVES", "town"),
    ("cardinality", "SERVES", "one"),
    ("cardinality", "SERVES", "two"),
}
IF_CLOSED = {
    ("undeclared_type", "location", "town"),
    ("undeclared_type", "ship", "ship"),
    ("undeclared_link", "SAILS", "ship"),
    ("undeclared_property", "colour", "odd"),
}


def line(name, text, label=None, **properties):
    document = {"id": name, "relations": [{"src": 0, "type": label, "tgt": 1}] if label else []} | marked(text)
    document["mentions"][-1]["properties"] = properties
    return document


@pytest.fixture
def accounts(workspace):
    workspace.write_lines(
        "accounts.jsonl",
        line("good", "[Isbet|person] has [Quorvane|customer].", "serves", tier="Gold", seats="12", id=7),
        line("vague", "[Redfinch|organization] has [Kestrow].", "served by") | {"metadata": {"tags": ["sales"]}},
        line("bare", "[Essary|customer]"),
        line("odd", "[Hallowick|customer]", tier="tin", seats=0, since="soon", colour="red"),
        line("town", "[Tavi|person] has [Lisbon|location].", "serves"),
        line("one", "[Tavi|person] has [Marrowgate|organization].", "serves"),
        line("two", "[Oren|person] has [Marrowgate|organization].", "serves"),
        line("ship", "[Oren|person] sails [Petrel|ship].", "SAILS"),
    )
    workspace.write("ontology.toml", ONTOLOGY)
    return workspace


def violated(rows):
    return {(row["kind"], row["name"], row["document"]) for row in rows}


def test_an_open_world_reports_and_a_closed_one_also_keeps_misfits_out_of_the_edges(accounts):
    assert "7 violations" in accounts.kg("run").stdout
    assert violated(accounts.rows("violations")) == ALWAYS
    assert accounts.to_networkx().number_of_edges() == accounts.table("relations").height == 12

    accounts.write("ontology.toml", 'world = "closed"' + ONTOLOGY)
    stored, checked = accounts.stored(), accounts.kg("ontology", "check", "--json")
    assert checked.exit_code == 1 and violated(json.loads(checked.stdout)["violations"]) == ALWAYS | IF_CLOSED
    assert accounts.stored() == stored

    assert accounts.run().ok and "11 violations; 4 relations left out" in accounts.kg("status").stdout
    assert accounts.table("relations").filter(method="manual").height == 6
    kept = sorted(kind for *_, kind in accounts.to_networkx().edges(data="type"))
    assert kept == ["SERVED_BY", "SERVED_BY", "SERVES", "SERVES", "TAGGED"]
    [source] = accounts.ask("Petrel", k=1)["evidence"]
    assert source["document"] == "ship" and source["facts"] == []
    assert accounts.exported() == accounts.exported_afresh()


def test_check_needs_a_valid_file_but_no_graph(workspace):
    for text, code, said in ((None, 2, "has no ontology.toml"), ("[link.A]", 2, ":1:"), ("", 0, "no documents")):
        if text is not None:
            workspace.write("ontology.toml", text)
        result = workspace.kg("ontology", "check")
        assert result.exit_code == code and said in result.output
    assert not (workspace.path / ".kg").exists()


def test_retracting_a_premise_of_the_manuals_example_removes_what_was_inferred(workspace):
    workspace.write("ontology.toml", blocks("docs/ontology.md", "toml")[0])
    workspace.write("notes.md", blocks("docs/ontology.md", "markdown")[0])
    workspace.run()
    assert not any("Hallowick" in event["what"] for event in workspace.timeline("Quorvane"))
    assert ("Quorvane", "PART_OF", "Hallowick") in workspace.triples()
    workspace.retract_fact("Essary", "PART_OF", "Hallowick")
    assert ("Quorvane", "PART_OF", "Hallowick") not in workspace.triples()


def test_a_capped_closure_is_a_warning(workspace, monkeypatch):
    monkeypatch.setattr(conformance, "MOST_CHAINS", 0)
    workspace.write("ontology.toml", "[links.PART_OF]\ntransitive = true")
    workspace.write("notes.md", "Quorvane is part of Essary. Essary is part of Hallowick.")
    (warning,) = workspace.run().warnings
    assert "PART_OF implies more" in warning.reason and warning.reason in workspace.kg("ontology", "check").stdout


def test_judgements_go_through_the_links_and_an_inferred_edge_is_not_retracted(workspace):
    workspace.write("2024-01-05.md", "Isbet Marlune manages Quorvane. Tavi Orrel manages Essary.")
    workspace.run()
    workspace.retract_fact("Isbet Marlune", "MANAGES", "Quorvane")
    workspace.write("ontology.toml", '[links.SERVES]\nlabels = ["manages"]\ninverse = "SERVED_BY"')
    assert not workspace.run().skipped
    workspace.assert_fact("Quorvane", "served by", "Tavi Orrel")
    assert {fact for fact in workspace.triples() if fact[1] == "SERVES"} == {
        ("Tavi Orrel", "SERVES", "Essary"),
        ("Tavi Orrel", "SERVES", "Quorvane"),
    }
    assert "is inferred" in workspace.kg("retract", "Essary", "SERVED_BY", "Tavi Orrel").output
    assert not workspace.search("Essary", among="entities", as_of="2020")


def test_a_newer_value_that_a_closed_world_leaves_out_does_not_close_the_older(workspace):
    older = line("older", "[Isbet|person] has [Quorvane|organization].", "serves")
    newer = line("newer", "[Lisbon|location] has [Quorvane|organization].", "serves")
    workspace.write_lines("accounts.jsonl", older | {"date": "2026-01-05"}, newer | {"date": "2026-05-12"})
    workspace.write("ontology.toml", 'world = "closed"' + ONTOLOGY)
    assert workspace.run().ok
    kept = workspace.table("relations").filter(document="older")
    assert kept.select("stated_at", "valid_until").rows() == [("2026-01-05", None)]
