import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kg_pipeline import KgError
from kg_pipeline.config.ontology import parse_ontology
from kg_pipeline.review.ontology_drafts import survey, written
from kg_pipeline.schema.tables import table
from kg_pipeline_tests.extract.llm.scripted import error
from kg_pipeline_tests.folders import marked


def drafted(entities, relations=()):
    """From entities as (type, properties), and relations as (index, label, index)."""
    nodes = [{"id": str(n), "type": kind, "properties": json.dumps(own)} for n, (kind, own) in enumerate(entities)]
    edges = [{"src": str(src), "type": label, "tgt": str(tgt), "method": "manual"} for src, label, tgt in relations]
    return parse_ontology(written(survey(table("entities", nodes), table("relations", edges))), "ontology.toml")


def test_properties_get_their_types_from_their_values():
    rows = [
        {"seats": n, "score": n / 2, "paid": True, "since": f"2026-01-0{n + 1}", "tier": "ab"[n % 2], "city": f"c{n}"}
        for n in range(6)
    ]
    rows[0] |= {"rare": "x", "not a name": 1, "class": 1, "nested": {"a": 1}}
    found = drafted([("Customer", row) for row in rows]).types["customer"].properties
    assert {name: one.type for name, one in found.items()} == {
        **{"seats": "integer", "score": "float", "paid": "boolean", "since": "date"},
        **{"tier": "enum", "city": "string", "rare": "string"},
    }
    assert found["tier"].values == ["a", "b"] and found["tier"].required and not found["rare"].required


def test_a_property_has_one_type_everywhere():
    types = drafted([("a", {"size": 1}), ("b", {"size": 1.5})]).types
    assert types["a"].properties["size"].type == types["b"].properties["size"].type == "float"


def test_inflections_are_one_link_with_the_ends_seen():
    relations = [(0, "SUPPLIES", 1), (1, "SUPPLIES", 0), (2, "supplied", 1), (1, "SUPPLIED_BY", 0), (3, "NAMES", 0)]
    found = drafted([("vendor", {}), ("vendor", {}), ("person", {}), ("document", {})], relations)
    assert set(found.types) == {"vendor", "person"} and set(found.links) == {"SUPPLIES", "SUPPLIED_BY", "NAMES"}
    link = found.links["SUPPLIES"]
    assert (link.src, link.tgt, link.labels) == (["person", "vendor"], ["vendor"], ["supplied"])
    assert found.links["NAMES"].src == []


@pytest.mark.parametrize(
    ("label", "pairs", "cardinality"),
    [
        ("IN", [(n, 99) for n in range(3)], "many-to-many"),
        ("IN", [(n, 99) for n in range(10)], "many-to-one"),
        ("IN", [(99, n) for n in range(10)], "one-to-many"),
        ("IN", [(0, 98), *((n, 99) for n in range(10))], "many-to-many"),
        ("IN", [(n, n + 50) for n in range(10)], "many-to-many"),
        ("IN", [(n, n + 50) for n in range(30)], "one-to-one"),
        ("REPORTS_TO", [(0, 1)], "many-to-one"),
    ],
)
def test_cardinality_needs_evidence(label, pairs, cardinality):
    found = drafted([("thing", {})] * 100, [(src, label, tgt) for src, tgt in pairs])
    assert found.links[label].cardinality == cardinality


NAMES = st.text(st.sampled_from("aAßé1_ .\"'\\\n\r\t\x00\x7f\x1b\u2028[]#=😀"), min_size=1, max_size=4)


@settings(max_examples=60)
@given(st.lists(st.tuples(NAMES, NAMES, NAMES, NAMES), min_size=1, max_size=3))
def test_a_draft_parses_whatever_names_hold(rows):
    entities = [(kind, {name: value, "tier": value}) for kind, name, value, _ in rows] * 3
    drafted(entities, [(0, row[3], n) for n, row in enumerate(rows)])


@pytest.fixture
def graph(workspace):
    text = marked("[Isbet|person] and [Tavi|person] are at [Quorvane|organization]. #staff")
    relations = [{"src": 0, "type": "WORKS_AT", "tgt": 2}, {"src": 1, "type": "ON_STAFF_OF", "tgt": 2}]
    workspace.write_lines("a.jsonl", {"id": "a", "relations": relations, "metadata": {"tags": ["x"]}} | text)
    assert workspace.run().ok


def advice(*, kind="person", same=("ON_STAFF_OF",)):
    links = [{"name": "WORKS_AT", "hint": 'Has a "job"\nthere', "synonyms": list(same)}]
    return {"types": [{"name": kind, "hint": "A human"}], "links": links}


def test_with_no_llm_the_draft_is_printed_and_saved_only_when_asked(workspace, graph):
    text, file = workspace.kg("ontology", "draft").stdout, workspace.path / "ontology.toml"
    found = parse_ontology(text, "draft")
    assert set(found.types) == {"person", "organization"} and set(found.links) == {"WORKS_AT", "ON_STAFF_OF"}
    assert "# 2 entities" in text and not file.exists()
    assert workspace.kg("ontology", "draft", "--save").exit_code == 0 and file.read_text() == text
    assert workspace.run().ok
    file.write_text("# mine\n")
    assert workspace.kg("ontology", "draft", "--save").exit_code == 2
    with pytest.raises(KgError, match="already"):
        workspace.save_ontology(text)
    assert file.read_text() == "# mine\n"


@pytest.mark.parametrize(
    ("first", "told"),
    [(advice(kind="robot"), "robot"), (advice(same=["HIRED"]), "HIRED"), ({"types": "no"}, '"types"')],
)
def test_an_llm_adds_hints_and_groups_labels_but_invents_nothing(workspace, model, graph, first, told):
    model.says(first, advice())
    draft = workspace.draft_ontology()
    found = parse_ontology(draft["text"], "draft")
    assert told in model.calls[1].last and "Grouped by the model" in draft["text"]
    assert found.types["person"].hint == "A human" and set(found.types) == {"person", "organization"}
    assert {name: link.labels for name, link in found.links.items()} == {"WORKS_AT": ["ON_STAFF_OF"]}


@pytest.mark.parametrize("said", [error(401), advice(kind="robot")])
def test_a_failing_llm_is_reported_and_can_be_skipped(workspace, model, graph, said):
    model.says(said)
    result = workspace.kg("ontology", "draft", "--save")
    assert result.exit_code == 2 and "--no-llm" in result.stderr and not (workspace.path / "ontology.toml").exists()
    model.says(said)
    assert workspace.kg("ontology", "draft", "--no-llm").exit_code == 0 and not model.calls


def test_a_draft_needs_a_graph(workspace):
    assert "kg run" in workspace.kg("ontology", "draft").stderr
    workspace.run()
    assert "no entities" in workspace.kg("ontology", "draft").stderr
