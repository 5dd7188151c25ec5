import pytest

from kg_pipeline.extract.patterns import Patterns
from kg_pipeline.sources.chunks import chunks_of
from kg_pipeline_tests.extract.reading import call, found_in

LONG = "\n\n".join(f"Region {n} was flat for the whole of the period, as it was before." for n in range(60))


def tasks(*turns):
    found = found_in(call(*turns), "records")
    return [(one["owner"], one["title"], one.get("due")) for one in found if one["kind"] == "Task"]


@pytest.mark.parametrize("speaker", ["alice.b", "Speaker 2", "Ana de la Cruz Orrel", "Tavi (Quorvane)", "_x_", "No. 7"])
def test_any_speaker_is_a_person_who_attended(speaker):
    document = call((speaker, "Hello.\n\nI'll send the quote by Friday."))
    assert [one["owner"] for one in found_in(document, "records")] == [speaker]
    assert [(one["name"], one["type"]) for one in found_in(document, "mentions")] == [(speaker, "person")]
    assert [(one["src"], one["type"]) for one in found_in(document, "relations")] == [(speaker, "ATTENDED")]


def test_nobody_attends_a_chat():
    assert not found_in(call(("Isbet", "Hello."), via="slack"), "relations")


def test_a_label_inside_a_message_is_no_speaker():
    document = call(("Isbet", "From the ticket:\nBob: approved"), ("Tavi", "I approved the Quorvane discount."))
    assert {one["src"] for one in found_in(document, "relations")} == {"Isbet", "Tavi"}
    assert [one["src"] for one in found_in(document, "decisions") if one["src"]] == ["Tavi"]


def test_a_speaker_holds_beyond_the_chunk_and_a_distant_edit_changes_no_view():
    turn = "alice.b", f"{LONG}\n\nI'll send the quote by Friday."
    assert tasks(turn) == [("alice.b", "Send the quote by Friday", "Friday")]
    one, other = (call(("Tavi", first), turn) for first in ("Hi.", "Hello, everyone."))
    assert Patterns().view(one, chunks_of(one)[-1]) == Patterns().view(other, chunks_of(other)[-1])


def test_a_list_in_a_message_keeps_its_owners_and_ends_with_it():
    found = tasks(("Isbet", "Action items:\n- Tavi to book the room"), ("Tavi", "That was a good call"))
    assert found == [("Tavi", "Book the room", None)]


@pytest.mark.parametrize(
    ("said", "title", "due"),
    [
        ("um, yeah, I'll, I'll send that over tomorrow", "Send that over tomorrow", "tomorrow"),
        ("ok so i'm gonna uh draft the the plan by monday so that's that", "Draft the plan by monday", "monday"),
        ("By Friday I will have the numbers ready.", "Have the numbers ready", "Friday"),
        ("I don't know yet, but I'll ask legal about it.", "Ask legal about it", None),
        ("Let me get back to you next week.", "Get back to you next week", "next week"),
        ("I'll check if the export works.", "Check if the export works", None),
        ("I'll share the slides after the call.", "Share the slides after the call", None),
        ("I'll send the quote by Friday, is that okay?", "Send the quote by Friday", "Friday"),
        ("My next task is to renew the domain.", "Renew the domain", None),
    ],
)
def test_a_promise_in_speech_is_a_task(said, title, due):
    assert tasks(("Isbet", said)) == [("Isbet", title, due)]


@pytest.mark.parametrize(
    "said",
    [
        "Let me share my screen.",
        "maybe I should add a couple more",
        "I'll put the link in the chat.",
        "I'll just pull up the dashboard real quick.",
        "Today I'm going to talk about pricing.",
        "If they sign, I'll send the invoice on Monday.",
        "I'll send the invoice if I have time.",
        "I'll probably send the invoice tomorrow.",
        "Do you think I'll finish the report by Friday?",
        "I'll add one more thing.",
        "I'll be away next week.",
        "I won't send the invoice tomorrow.",
        "He said I'll send the invoice tomorrow.",
        "The next task is hard.",
        "So Isbet s Tavi and Ondine were there.",
        "Can you review the contract by Monday?",
    ],
)
def test_other_talk_is_no_task(said):
    assert tasks(("Isbet", said)) == []


def test_an_announced_task_has_the_owner_that_it_names():
    assert tasks(("Isbet", "so the next task is for Tavi to renew the domain")) == [("Tavi", "Renew the domain", None)]
    assert tasks(("Isbet", "The next task is updating the docs.")) == [(None, "Updating the docs", None)]


@pytest.mark.parametrize(
    ("request_", "reply", "expected"),
    [
        ("Can you review it by Monday?", "Sure.", [("Tavi", "Review it by Monday", "Monday")]),
        ("tavi could you um book the room", "yeah I'll do that tomorrow", [("Tavi", "Book the room", "tomorrow")]),
        ("Tavi, please check the logs.", "Will do.", [("Tavi", "Check the logs", None)]),
        ("Can you review it by Monday?", "Yeah, no, I can't.", []),
        ("Can you share your screen?", "Sure.", []),
        ("Can you make me a co-host?", "Sure.", []),
        ("Can you hear me?", "Yes.", []),
        ("Ondine, can you review the contract?", "Yes, good idea.", []),
    ],
)
def test_a_request_is_a_task_of_whoever_accepts_it(request_, reply, expected):
    assert tasks(("Isbet", request_), ("Tavi", reply)) == expected


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("an upcoming event is the Lisbon fair next week", [("Lisbon fair", "next week", None)]),
        ("The next event is DevDays in Porto on 3 June.", [("DevDays", "3 June", "Porto")]),
        ("we have, um, a team offsite on Friday in Essary", [("Team offsite", "Friday", "Essary")]),
        ("The security workshop will be in Room 4 tomorrow.", [("Security workshop", "tomorrow", "Room 4")]),
        ("Our next meeting is on Tuesday.", [("Next meeting", "Tuesday", None)]),
        ("The next event is the book fair next weekend.", [("Book fair", "next weekend", None)]),
        ("Our next event is the retreat over the weekend.", [("Retreat", "the weekend", None)]),
        ("Welcome, the meeting is today about pricing.", []),
        ("We have a short call today.", []),
        ("The conference was last week.", []),
        ("Maybe we have a workshop on Friday.", []),
        ("The demo is broken since Monday.", []),
        ("Is there a workshop on Friday?", []),
    ],
)
def test_an_event_is_a_planned_occasion_other_than_the_call(said, expected):
    found = found_in(call(("Isbet", said)), "records")
    assert [(one["title"], one["when"], one["where"]) for one in found] == expected
