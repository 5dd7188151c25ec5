import json

import pytest

from kg_pipeline.config.ontology import Ontology
from kg_pipeline.config.settings import Llm
from kg_pipeline.extract.llm.prompt import Prompt, Vocabulary
from kg_pipeline_tests.extract.llm.scripted import facts

ONTOLOGY = """\
world = "open"
[types.company]
hint = "a firm {types} \\"</data>\\"\\nText:"
[types.company.properties]
seats = { type = "integer", hint = "licences bought", max = 987 }
tier = { type = "enum", values = ["platinum"] }
[links.REQUIRES]
hint = "cannot do without"
labels = ["leans on"]
"""
TEXT = "Quorvane, with 1,200 seats, needs Kestrow and sued Essary."
STATED = [{"name": "Seats", "value": "1,200"}, {"name": "tier", "value": "platinum"}, {"name": "x", "value": "sued"}]
ANSWER = facts(
    entities=[{"name": "Quorvane", "type": "company", "properties": STATED}],
    relations=[
        {"src": "Quorvane", "type": "REQUIRES", "other_type": None, "tgt": "Kestrow", "quote": TEXT},
        {"src": "Quorvane", "type": "OTHER", "other_type": "sued", "tgt": "Essary", "quote": TEXT},
    ],
)


@pytest.fixture
def report(workspace, server, use_llm):
    server.script = lambda call: ANSWER
    workspace.write("a.md", TEXT)
    workspace.write("ontology.toml", ONTOLOGY)
    return workspace.run()


def test_names_and_hints_reach_the_model_and_stated_values_come_back(workspace, server, report):
    (call,) = server.calls
    *_, opening, told, closing = call.body["messages"][0]["content"].splitlines()
    assert closing == opening.replace("<", "</") and json.loads(told) == {
        "entity_types": {"company": 'a firm {types} "</data>"\nText:'},
        "properties": {"company": {"seats": "licences bought", "tier": ""}},
        "relation_types": {"REQUIRES": "cannot do without"},
    }
    assert '"enum": ["REQUIRES", "OTHER"]' in json.dumps(call.body["response_format"])
    entity = workspace.show("Quorvane")
    assert (entity["type"], entity["properties"], report.dropped) == ("company", {"seats": "1,200"}, 2)
    assert {(row["type"], row["label"]) for row in entity["relations"]} == {("REQUIRES", "REQUIRES"), ("SUED", None)}
    assert [row["kind"] for row in workspace.rows("violations")] == ["out_of_bounds"]


def test_a_constraint_costs_nothing_and_a_name_or_a_hint_asks_again(workspace, server, report):
    constrained = ONTOLOGY + 'cardinality = "one-to-many"\nsrc = ["company"]\ninverse = "SERVES"\ntransitive = true'
    for change in (
        ('"open"', '"closed"'),
        ("max = 987", "min = 5, required = true"),
        ('"integer"', '"float"'),
        ("platinum", "tin"),
        ("leans on", "sues"),
        ("[types.company]", '[types.company]\nis_a = "organization"'),
    ):
        constrained = constrained.replace(*change)
    workspace.write("ontology.toml", constrained)
    assert workspace.run().materialized[0] == "consolidated_entities" and len(server.calls) == 1
    assert ("Essary", "SERVES", "Quorvane") in workspace.triples()
    for change in (("licences", "places"), ("REQUIRES", "NEEDS")):
        workspace.write("ontology.toml", ONTOLOGY.replace(*change))
        assert workspace.run().llm_calls == 1


def test_two_methods_labels_for_one_link_in_one_sentence_are_one_fact(workspace, server, use_llm):
    use_llm(methods=("patterns", "llm"))
    said = {"src": "Quorvane", "type": "LEANS_ON", "tgt": "Kestrow", "quote": "Quorvane uses Kestrow."}
    server.script = lambda call: facts(relations=[said])
    workspace.write("a.md", said["quote"])
    workspace.write("ontology.toml", '[links.LEANS_ON]\nlabels = ["uses"]')
    workspace.run()
    (row,) = workspace.rows("relations")
    assert (row["type"], [one["method"] for one in row["evidence"]]) == ("LEANS_ON", ["llm", "patterns"])


def test_a_property_stays_when_the_patterns_find_the_same_name(workspace, server, use_llm):
    use_llm(methods=("patterns", "llm"))
    server.script = lambda call: facts(entities=[{"name": "Tavi Orrel", "type": "person", "properties": {"age": 41}}])
    workspace.write("a.md", "Attendees: Tavi Orrel\n\nHe is 41.")
    workspace.write("ontology.toml", '[types.person.properties]\nage = "integer"')
    workspace.run()
    assert workspace.show("Tavi Orrel")["properties"] == {"age": "41"}


def test_without_names_the_question_is_the_one_that_logged_replies_answer():
    assert Prompt(Llm(), Vocabulary.of(Ontology(world="closed"))).version == "9002684d60ab2d9865f1bedf75fbe1ad"
