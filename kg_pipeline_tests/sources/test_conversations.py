"""Conversations that stand in a text. `test_text_model.py` has their layouts."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kg_pipeline.sources.chunks import chunks_of
from kg_pipeline.sources.formats.markdown import read_note
from kg_pipeline_tests.extract.reading import found_in


def note(text, warnings=None):
    return read_note("a.md", "markdown", text, [] if warnings is None else warnings)


def turns(text):
    return [(turn["speaker"], text[turn["words"] : turn["end"]]) for turn in note(text).turns]


def chat(*days):
    return "\n".join(f"{day}, 9:02 PM - Oda Brenlow: I'll send it tomorrow" for day in days)


@pytest.mark.parametrize(
    ("text", "days"),
    [
        (chat("5/6/26", "5/13/26"), ["2026-05-06", "2026-05-13"]),
        (chat("05/06/2026", "13/06/2026"), ["2026-06-05", "2026-06-13"]),
        (chat("05.06.26"), ["2026-06-05"]),
        (chat("5/9/26", "6/2/26"), ["2026-05-09", "2026-06-02"]),
        ("Date: 2026-06-05\n" + chat("5/6/26", "7/6/26"), ["2026-06-05", "2026-06-07"]),
        (chat("2026-05-06"), ["2026-05-06"]),
    ],
)
def test_the_whole_chat_settles_the_order_of_day_and_month(text, days):
    document = note(text, warnings := [])
    assert [turn["at"] for turn in document.turns] == [f"{day}T21:02:00" for day in days]
    assert document.published_at[:10] == days[0] and not warnings


def test_a_chat_that_does_not_settle_it_has_no_days_and_says_why():
    document = note(chat("5/6/26", "5/7/26"), warnings := [])
    assert [turn["at"] for turn in document.turns] == ["21:02:00"] * 2 and document.published_at is None
    assert "day or the month first" in warnings[0].reason


def test_each_line_of_a_chat_dates_its_own_facts(workspace):
    workspace.write("chat.txt", chat("5/6/26") + "\n5/13/26, 9:00 AM - Tavi Orrel: I approved $500 for Quorvane")
    workspace.run()
    (decision,) = workspace.decisions()
    assert (decision["decided_at"], decision["approved_by"], decision["approved_via"]) == (
        "2026-05-13",
        "Tavi Orrel",
        "whatsapp",
    )


def test_a_message_runs_to_the_next_and_a_name_inside_it_is_no_speaker():
    text = "5/13/26, 9:02 - Oda: One\nTavi: approved\n\nTwo\n5/13/26, 9:03 - Oda left\n5/13/26, 9:04 - +1 555 0100: Hi"
    assert turns(text) == [("Oda", "One\nTavi: approved\n\nTwo"), ("+1 555 0100", "Hi")]


def test_slack_names_a_speaker_once_for_several_messages():
    text = "Oda Brenlow  9:14 AM\nCan we?\n9:15\nToday?\n\nTavi Orrel  9:16 AM\nFriday\n"
    assert turns(text) == [("Oda Brenlow", "Can we?"), ("Oda Brenlow", "Today?"), ("Tavi Orrel", "Friday")]


def test_the_note_around_a_conversation_is_still_a_note():
    text = (
        "# Call\n\nPresent: Oda Brenlow, Tavi Orrel\n\n[9:14 AM] Oda Brenlow\nI approved $500.\n\n"
        "I approved $900 myself.\n\n## Action items\n\nTavi: send the quote\nOda: book a room\n"
    )
    assert [one["approved_by"] for one in found_in(text, "decisions")] == ["Oda Brenlow", None]
    assert [(one["owner"], one["title"]) for one in found_in(text, "records") if "status" in one] == [
        ("Tavi", "Send the quote"),
        ("Oda", "Book a room"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "Vendor: Quorvane\nStatus: can we pay?\nVendor: Kestrow\nStatus: we did",
        "Written by Oda Brenlow\nMay 12, 2026 10:00\n\nWe approved $5,000.",
        "Question: Can I pay?\nAnswer: You can.\nQuestion: When?\nAnswer: Today.",
        "Quorvane: valves and pumps\nKestrow: cables\nHallowick: freight",
        "09:00 Oda Brenlow: Welcome\n09:30 Tavi Orrel: The budget",
        "Oda Brenlow 9:00\nWelcome\n\nTavi Orrel 9:30\nThe budget",
        "2026-05-12 09:00:01 - worker: started\n2026-05-12 09:00:02 - queue: empty",
        "```\nOda: Can you?\nTavi: Sure.\n```",
        "<!--\nOda: Can you?\nTavi: Sure.\n-->",
    ],
)
def test_fields_agendas_logs_and_code_are_no_conversations(text):
    assert note(text).turns == [] and note(text).via is None


LINES = st.sampled_from(
    [
        *("Oda: Can you send it to", "Tavi: Mm-hm.", "Oda: 40 people?", "[9:14 AM] Tavi Orrel", "9:15", "", "# Title"),
        *("5/13/26, 9:02 AM - Oda: yes ~no~", "<tavi> ok", "> I approved", "```", "<s>", "</s>", "We agreed. " * 90),
        *("<blockquote>I did", "</blockquote>", "Action items:", "\tindented"),
    ]
)


@given(st.lists(LINES, max_size=20).map("\n".join))
def test_turns_are_in_order_and_what_is_shown_of_a_text_keeps_its_offsets(text):
    document = note(text)
    places = [at for turn in document.turns for at in (turn["start"], turn["words"], turn["end"])]
    assert places == sorted(places)
    for chunk in chunks_of(document):
        pairs = zip(chunk.text, text[chunk.start : chunk.end], strict=True)
        assert all(shown in (written, " ", "\n", ">") for shown, written in pairs)
    for mention in found_in(document, "mentions"):
        assert mention["start"] is None or mention["quote"].split() == mention["name"].split()


@pytest.mark.parametrize("layout", ["[9:{} AM] {}", "{1}  9:{0} AM"])
@pytest.mark.parametrize("who", ["Oda Price", "Finance Team", "oda brenlow"])
def test_an_unusual_name_in_a_chats_layout_starts_a_turn_of_its_own(layout, who):
    objection = "That is too much, I object.\nsee you at 10:30"
    text = f"{layout.format(14, 'Tavi Orrel')}\n{objection}\n{layout.format(16, who)}\nI approve $40,000."
    assert turns(text) == [("Tavi Orrel", objection), (who, "I approve $40,000.")]


ZOOM_CHAT = (
    "09:14:02 From Oda Brenlow to Everyone:\n\tI approved $500 for Quorvane.\n"
    "09:15:02 From Oda Brenlow to Tavi Orrel(Direct Message):\n\tI approved $900 for Lilacfern.\n\tlilacfern again\n"
    "09:16:02\t From  Tavi Orrel  to  Oda Brenlow (Privately) : lilacfern\n"
    "09:17:02 From Tavi Orrel to Everyone:\n\tI approved $700 for Kestrow.\n"
)


def test_direct_messages_of_a_zoom_chat_are_left_out_and_can_be_purged_from_an_older_log(workspace, monkeypatch):
    workspace.write("chat.txt", ZOOM_CHAT)
    with monkeypatch.context() as earlier:
        earlier.setattr("kg_pipeline.sources.formats.markdown.without_direct_messages", lambda text: (text, 0))
        assert workspace.run().ok and len(workspace.decisions()) == 3
    workspace.write("chat.txt", ZOOM_CHAT + "\n")
    report = workspace.run()
    assert sorted(one["amount"] for one in workspace.decisions()) == [500, 700]
    assert "direct messages" in report.skipped[0].reason and "kg purge chat.txt" in report.warnings[0].reason
    workspace.purge("chat.txt")
    assert "lilacfern" not in "".join(workspace._log().read("documents")["text"]).lower()
    assert not workspace.run().warnings and len(workspace.decisions()) == 2


@pytest.mark.parametrize("words", ['Isbet never wrote "{}".', 'Who wrote this? "{}"', 'The scam mail said "{}."'])
def test_a_quotation_that_is_denied_or_questioned_is_no_decision(words):
    assert not found_in(f"Oda: Can you see it?\nTavi: {words.format('I approved $400 for Quorvane')}", "decisions")
