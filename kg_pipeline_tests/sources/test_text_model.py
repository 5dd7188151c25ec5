"""One suite of cases, against every reader that can express them."""

import pytest

from kg_pipeline.text.quantities import read_quantities
from kg_pipeline_tests.extract.reading import found_in
from kg_pipeline_tests.folders import rule
from kg_pipeline_tests.sources.writers import BOXES, CALLS, CHATS, QUOTES, RUNS, SPEAKER, TABLES

ISBET = "Isbet Marlune"
APPROVAL = "I approve $40,000."


@pytest.fixture
def read(read_files):
    def the_document(files):
        reading = read_files(files)
        assert not reading.failed and not reading.warnings
        (document,) = reading.documents.values()
        return document

    return the_document


def amounts(document):
    return [read_quantities(one["text"]).amount for one in found_in(document, "decisions")]


def tasks(document):
    return [(one["owner"], one["title"], one["status"]) for one in found_in(document, "records") if "status" in one]


def having(*marks):
    return [(name, mark) for name, (known, _) in RUNS.items() for mark in marks if mark in known]


@pytest.mark.parametrize(("format", "mark"), having("struck", "hidden"))
def test_what_is_struck_or_hidden_is_no_fact_and_the_rest_is(read, format, mark):
    runs = [("Isbet approved $300. ", None), (APPROVAL, mark), (" That is all.", None)]
    assert amounts(read(RUNS[format][1](runs))) == [300]


@pytest.mark.parametrize(("format", "mark"), having("struck"))
def test_a_struck_amount_gives_way_to_its_correction(read, format, mark):
    assert amounts(read(RUNS[format][1]([("We approved ", None), ("$400", mark), (" $40,000.", None)]))) == [40000]


@pytest.mark.parametrize(("format", "mark"), having("raised"))
def test_a_note_mark_is_no_digit(read, format, mark):
    assert amounts(read(RUNS[format][1]([("Isbet approved $500", None), ("1", mark), (" for travel.", None)]))) == [500]


@pytest.mark.parametrize("format", TABLES)
def test_a_cell_that_spans_rows_leaves_the_others_under_their_headings(read, format):
    rows = [["Customer", "Status", "Amount"], ["Quorvane", "Approved", "$4,000"], [None, "Rejected", "$9,000"]]
    document = read(TABLES[format](rows))
    found = [(one["tgt"], one["polarity"]) for one in found_in(document, "decisions")]
    assert (found, amounts(document)) == ([("Quorvane", "affirmed"), ("Quorvane", "denied")], [4000, 9000])


@pytest.mark.parametrize("format", TABLES)
def test_one_owner_over_two_actions_has_both(read, format):
    rows = [["Owner", "Action", "Due"], [ISBET, "Send the quote", "19 May 2026"], [None, "Book a room", "20 May 2026"]]
    assert tasks(read(TABLES[format](rows))) == [(ISBET, "Send the quote", "open"), (ISBET, "Book a room", "open")]


@pytest.mark.parametrize("format", TABLES)
def test_a_column_of_dates_is_not_the_documents_date(read, format):
    document = read(TABLES[format]([["Date", "Agenda", "Notes"], ["Soon", "Budget", "None"]]))
    assert document.published_at in (None, "2026-05-12T09:30:00+00:00")


@pytest.mark.parametrize("is_ticked", [True, False])
@pytest.mark.parametrize("format", BOXES)
def test_a_box_says_whether_its_task_is_done(read, format, is_ticked):
    document = read(BOXES[format](is_ticked, "Renew the domain"))
    assert tasks(document) == [(None, "Renew the domain", "done" if is_ticked else "open")]


@pytest.mark.parametrize("format", QUOTES)
def test_what_a_speaker_quotes_is_not_theirs(read, format):
    document = read(QUOTES[format]("I approved $40,000 and I'll send the quote by Friday", "who wrote this?"))
    assert [one for one in found_in(document, "decisions") if SPEAKER in (one["src"], one["approved_by"])] == []
    assert [one for one in tasks(document) if one[0] == SPEAKER] == []


CALL = [
    (ISBET, "Can you review the contract by Monday?"),
    (SPEAKER, "Sure."),
    (ISBET, "I'll book the venue tomorrow. Scratch that."),
    (SPEAKER, "I'll send the quote by Friday."),
    (ISBET, "I approved a 20% discount for Quorvane."),
    (SPEAKER, "Thanks. I sent the quote."),
]


@pytest.mark.parametrize("write", [*CALLS.values(), *CHATS.values()], ids=[*CALLS, *CHATS])
def test_a_conversation_is_read_alike_in_any_layout(read, write):
    document = read(write(CALL))
    assert [turn["speaker"] for turn in document.turns] == [who for who, _ in CALL]
    assert tasks(document) == [
        (SPEAKER, "Review the contract by Monday", "open"),
        (ISBET, "Book the venue tomorrow", "cancelled"),
        (SPEAKER, "Send the quote by Friday", "open"),
    ]
    assert [(one["approved_by"], one["text"]) for one in found_in(document, "decisions")] == [CALL[4]]


@pytest.mark.parametrize("interruption", ["Mm-hm.", "Yeah, right.", "Sorry, which customer was that?"])
@pytest.mark.parametrize("format", CALLS)
def test_an_interrupted_sentence_keeps_its_end(read, format, interruption):
    turns = [(ISBET, "I approved a discount for Quorvane of"), (SPEAKER, interruption), (ISBET, "40 percent.")]
    (decision,) = found_in(read(CALLS[format](turns)), "decisions")
    assert (decision["approved_by"], read_quantities(decision["text"]).percent) == (ISBET, 0.4)


@pytest.mark.parametrize("label", [f"{ISBET} (Unverified)", f"{ISBET} (Guest)", f"{ISBET} (she/her)", "Marlune, Isbet"])
@pytest.mark.parametrize("write", [CALLS["vtt"], CALLS["txt"], CALLS["turns"], CHATS["teams"]])
def test_what_a_program_adds_to_a_name_makes_no_second_person(read, write, label):
    document = read(write([(label, "Shall we?"), (SPEAKER, "Yes."), (ISBET, "Thanks.")]))
    assert [turn["speaker"] for turn in document.turns] == [ISBET, SPEAKER, ISBET]


def test_a_call_gives_the_same_graph_whatever_its_ending(workspace):
    def graph(format):
        for name in ("a.vtt", "a.txt", "a.md"):
            (workspace.path / name).unlink(missing_ok=True)
        ((name, content),) = CALLS[format](CALL).items()
        workspace.write(name, content)
        assert workspace.run().ok
        decisions = [(one["approved_by"], one["approved_via"], one["outcome"]) for one in workspace.decisions()]
        records = [(one["title"], one["fields"]["status"], one["quote"].split()) for one in workspace.tasks()]
        return decisions, sorted(records), workspace.triples()

    workspace.write("rules/a.rules", rule("percent > 0.15"))
    first = graph("vtt")
    assert first[0] == [(ISBET, "meeting", "FLAG")] and {one[1] for one in first[1]} == {"open", "cancelled", "done"}
    assert graph("txt") == graph("md") == first
