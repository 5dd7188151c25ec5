from pathlib import Path

import pytest

from kg_pipeline import Progress
from kg_pipeline.extract.ner import Names
from kg_pipeline.extract.structure import Structure
from kg_pipeline_tests.extract.reading import found_in, triples


def named(text, kind, extractor=None):
    return [row["name"] for row in found_in(text, "mentions", extractor) if kind in (None, row["type"])]


@pytest.mark.parametrize(
    "text",
    [
        "**Present:** Isbet Marlune, Tavi Orrel (Quorvane, remote)",
        "Attendees: Isbet Marlune and Tavi Orrel.",
        "## Participants\n\n* [Isbet Marlune](https://example.com) (she/her)\n* Tavi Orrel, Quorvane",
        "Present:\nIsbet Marlune\nTavi Orrel\n\nWe began late.\n\nRegrets: Joren Pellick",
    ],
)
def test_attendees_attended_their_meeting(text):
    assert triples(text) == [("Isbet Marlune", "ATTENDED", None), ("Tavi Orrel", "ATTENDED", None)]


@pytest.mark.parametrize(
    ("line", "speakers"),
    [
        ("Isbet Marlune: that is all for now", ["Isbet Marlune"]),
        ("> *Isbet Marlune:* +1", ["Isbet Marlune"]),
        ("[10:32] Isbet Marlune (Sales): yes", ["Isbet Marlune"]),
        ('Isbet said, "Fine."', ["Isbet"]),
        ("10:32:01 <tavi_o> isbet: yes", ["tavi_o"]),
        ("Note: we should be careful", []),
        ("Next meeting: we will see", []),
        ("Budget: 500", []),
        ("Installation: you need a key", []),
    ],
)
def test_a_speaker_is_a_person_and_a_label_is_not(line, speakers):
    assert named(line, "person") == speakers


def test_identifiers_are_code_and_keywords_are_not():
    text = "Call `post_entry()` or ledger.close() on RetryPolicy, see max_wait; "
    text += "not `true`, `a + b` or https://x.example/a_b."
    assert named(text, "code") == ["post_entry", "ledger.close", "RetryPolicy", "max_wait"]


def test_hashtags_and_links_are_relations_but_not_in_code_or_as_bot_commands():
    text = "#launch [[Plan#Dates|the plan]] [x](../a%20b.md#top) [y](https://example.com/#z) "
    text += "{: #anchor} `#no` #12 #fff ![[a.png]]\n<t> #info hi"
    assert triples(text, Structure()) == [
        (None, "TAGGED", "launch"),
        (None, "LINKS_TO", "Plan"),
        (None, "LINKS_TO", "a.png"),
        (None, "LINKS_TO", "../a b.md"),
        (None, "LINKS_TO", "https://example.com/"),
    ]


def test_the_model_reads_prose_and_no_name_runs_across_items():
    names = Names("kg-names", Path(), Progress())
    names.prepare()
    text = "We met **Isbet Marlune**'s team in [Lisbon](https://example.com/Paris).\n\n"
    text += "- Tavi Orrel\n- Joren Pellick\n\n```\nLondon\n```"
    assert named(text, None, names) == ["Isbet Marlune", "Lisbon", "Tavi Orrel", "Joren Pellick"]


def test_things_that_differ_only_in_their_number_are_two_entities(workspace):
    name = "Northern Essary Maritime Safety Board Inspection Order"
    workspace.configure(methods=["patterns", "ner"])
    workspace.write("a.md", f"{name} 7741 is open. {name} 7742 is closed.")
    assert workspace.run().ok
    assert sorted(one for one in workspace.names().values() if "Inspection" in one) == [f"{name} 7741", f"{name} 7742"]
