import json

import pytest

from kg_pipeline.config.ontology import parse_ontology
from kg_pipeline.config.settings import Llm
from kg_pipeline.extract.extractor import turns_shown
from kg_pipeline.extract.llm.answers import validate
from kg_pipeline.extract.llm.grounding import ground
from kg_pipeline.extract.llm.pieces import Piece, halves
from kg_pipeline.extract.llm.prompt import Prompt, Question, Vocabulary
from kg_pipeline.extract.patterns import Patterns
from kg_pipeline.resolve.findings import Sighting
from kg_pipeline.resolve.records import resolve_records
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.findings import Findings
from kg_pipeline.sources.chunks import chunks_of
from kg_pipeline_tests.extract.reading import call

RISKS = """\
[records.Risk]
hint = "what could go wrong"
identity = "ticket"
fields = { ticket = "string", cost = { type = "money", max = 9000 }, review = "date" }
"""
ONTOLOGY = parse_ontology(RISKS, "ontology.toml")


def resolved(document, found=None, places=()):
    found = found or Patterns().extract(Patterns().view(document, chunks_of(document)[0]))
    people = {one.name: {"id": one.name, "name": one.name, "type": "person"} for one in found.mentions}
    ends = [Sighting("call", one.name, one.type, entity=people[one.name]) for one in found.mentions]
    where = {"document": "call", "method": "patterns", "model": "m", "date": None}
    rows = [
        row | where | {"owner": None if row["owner"] is None else ends[row["owner"]]}
        for row in sorted(found.as_event()["records"], key=lambda row: row["start"])
    ]
    documents = {"call": {"text": document.text, "published_at": "2026-05-12"}}
    seen = {("call", name) for name in places}
    return [row | json.loads(row["fields"]) for row in resolve_records(rows, documents, ONTOLOGY, seen)]


def answered(question, *records):
    found = Findings()
    ground(validate({"records": list(records)}), question.text, 0, "", found, Vocabulary.of(ONTOLOGY), question.turns)
    return found


def asked(document):
    return Question(document.text, turns=turns_shown(chunks_of(document)[0].turns))


def test_a_task_said_twice_is_one_with_the_later_date():
    said = (
        ("Isbet", "I'll send the quote by Thursday."),
        ("Tavi", "I'll send the quote."),
        ("Isbet", "I'll send the quote on Friday."),
    )
    found = [(one["owner"], one["due"], len(one["evidence"])) for one in resolved(call(*said))]
    assert found == [("Isbet", "2026-05-15", 2), ("Tavi", None, 1)]


@pytest.mark.parametrize(
    ("later", "status"),
    [("I sent the quote.", "done"), ("Actually, scratch that.", "cancelled"), ("I sent the invoice.", "open")],
)
def test_later_words_change_a_status(later, status):
    (task,) = resolved(call(("Isbet", "I'll send the quote by Friday."), ("Isbet", later)))
    assert task["status"] == status


@pytest.mark.parametrize("places", [["Lisbon"], []])
def test_an_event_said_twice_is_one_and_is_where_its_name_says(places):
    said = ("Isbet", "an upcoming event is the Lisbon fair next week"), ("Tavi", "The Lisbon fair is on 20 May.")
    (event,) = resolved(call(*said), places=places)
    assert (event["when"], event["where"]) == ("2026-05-20", next(iter(places), None))


def test_own_records_are_grounded_typed_and_one_by_their_identity():
    first, second = "R-7 is the late parts, at $5,000, review Friday.", "So r-7 is up to $8,000."
    document = call(("Isbet", first), ("Tavi", second))
    found = answered(
        asked(document),
        {
            "class": "Risk",
            "title": "Parts",
            "quote": first,
            "fields": {"ticket": "R-7", "cost": "$5,000", "review": "Friday"},
        },
        {
            "class": "risk",
            "title": "Late",
            "quote": second,
            "fields": {"ticket": "r-7", "cost": "$8,000", "review": "June"},
        },
        {"class": "Worry", "title": "Parts", "quote": first},
    )
    (risk,) = resolved(document, found)
    assert (risk["class"], risk["cost"], risk["review"], len(risk["evidence"])) == ("Risk", 8000, "2026-05-15", 2)
    assert found.dropped == 2


def test_the_model_takes_speakers_from_turns_also_in_half_a_chunk():
    mine, pasted = "I'll send the quote.", "Bob: will book the room."
    question = asked(call(("t.orrel", f"That was a long week for all of us here, I know.\n\n{mine}\n{pasted}")))
    for one in (question, halves(Piece(question))[1].question):
        items = [
            {"class": "Task", "title": "Do", "owner": who, "quote": quote}
            for who, quote in (("I", mine), ("Bob", pasted))
        ]
        found = answered(one, *items)
        assert [record.owner for record in found.records] == [0, None]
        assert [(mention.name, mention.type) for mention in found.mentions] == [("t.orrel", "person")]
        assert '["t.orrel"]' in Prompt(Llm(), Vocabulary()).messages(one)[1]["content"]


def test_only_names_and_hints_reach_the_model():
    def version(text):
        return Prompt(Llm(), Vocabulary.of(parse_ontology(text, "ontology.toml"))).version

    assert version(RISKS) == version(RISKS.replace('= "ticket"', '= "title"').replace('"date"', '"text"'))
    assert version(RISKS) != version(RISKS.replace("wrong", "badly"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('= "ticket"', '= "tiket"', ':3: identity .* Did you mean "ticket"'),
        ("identity", "identiy", ':3: .* Did you mean "identity"'),
        ("Risk", "task", ':1: the class "Task" is built in'),
        ("what could go wrong", "", ":1: .* needs a hint"),
        ('"date"', '"enum"', ':4: field "review" is an enum'),
        ("review", "owner", ':4: field "owner" has a name'),
    ],
)
def test_a_mistake_in_a_class_is_named_with_its_line(old, new, message):
    with pytest.raises(KgError, match=message):
        parse_ontology(RISKS.replace(old, new), "ontology.toml")


def test_records_are_listed_and_linked_to_their_call(workspace):
    workspace.write("2026-05-12 call.md", "Isbet: I'll send the quote by Friday. The workshop is on 3 June in Essary.")
    workspace.write("ontology.toml", RISKS)
    assert "only an LLM finds records of Risk" in workspace.run().warnings[0].reason
    task, event = workspace.records(document="2026-05-12 call.md")
    assert workspace.records("event") == [event] and workspace.records("Risk") == workspace.records(as_of="2025") == []
    graph = workspace.to_networkx()
    ends = {kind: graph.nodes[end]["type"] for _, end, kind in graph.out_edges(task["id"], data="type")}
    assert ends == {"RECORDED_IN": "document", "OWNED_BY": "person"}
    assert "Event Workshop (when: 2026-06-03, where: Essary)" in workspace.kg("records").stdout
    with pytest.raises(KgError, match=r'unknown record class "Risc". Did you mean "Risk"'):
        workspace.records("Risc")
