import pytest

from kg_pipeline_tests.extract.reading import found_in


@pytest.mark.parametrize(
    "minutes",
    [
        "Tavi will send the quote by Friday.",
        "Tavi: I'll send the quote by Friday.",
        "- Tavi to send the quote by Friday",
        "Tavi, please send the quote by Friday.",
        "ACTION: Tavi to send the quote by Friday",
        "Action item - Tavi will send the quote by Friday",
        "ACTION-12: Tavi to send the quote by Friday",
        "ACTION Tavi: send the quote by Friday",
        "[NEW] ACTION: Tavi to send the quote by Friday",
        "> ***Action #1: send the quote by Friday (Tavi)***",
        "**AI:** Tavi to send the quote by Friday",
        "TODO(Tavi): send the quote by Friday",
        "18:02:11 <isbet> #action tavi to send the quote by Friday",
        "<isbet> #action tavi send the quote by Friday",
        "TODO: Send the quote - Owner: Tavi - Due: Friday",
        "TODO: Send the quote (Tavi, Friday)",
        "- [ ] @tavi send the quote by Friday",
        "- [ ] Send the quote @tavi by Friday",
        "## Action items\n\n- Tavi: send the quote by Friday",
        "## Next steps\n\n1. Send the quote - Tavi, due Friday",
        "Action Items:\n* Send the quote (owner: Tavi, due: Friday)",
        "## Action items\n\n- Tavi\n  - send the quote by Friday",
        "| Who | Action | Due |\n|---|---|---|\n| Tavi | Send the quote | Friday |",
    ],
)
def test_a_task_has_its_owner_and_its_date_under_any_convention(minutes):
    (task,) = found_in(minutes, "records")
    assert (task["owner"].casefold(), task["due"], task["status"]) == ("tavi", "Friday", "open")
    assert task["title"].startswith("Send the quote")


@pytest.mark.parametrize(
    "text",
    [
        "Tavi will not send the quote.",
        "Maybe Tavi will send the quote.",
        "Will Tavi send the quote?",
        "* Kestrow 4.4 to remove the old flags",
        "Tavi will be away on Friday.",
        "Tavi: I'll share my screen.",
        "Tavi: Let me share my screen.",
        "We asked about Tavi to check the facts.",
        "AI: Hello, how can I help?",
        "Action items: none",
        "| Action | Shortcut |\n|---|---|\n| Save the file | S |",
    ],
)
def test_talk_is_no_task(text):
    assert found_in(text, "records") == []


def test_a_ticked_box_is_done_and_a_verb_is_no_owner():
    (task,) = found_in("- [x] Talk to the bank", "records")
    assert (task["owner"], task["title"], task["status"]) == (None, "Talk to the bank", "done")


def test_each_owner_has_the_task():
    assert [task["owner"] for task in found_in("ACTION: Tavi and Isbet to book a room", "records")] == ["Tavi", "Isbet"]


def test_a_comment_under_a_task_is_no_task():
    assert len(found_in("## Actions\n\n- Tavi to book a room\n  - Isbet: I tried last week", "records")) == 1


def test_a_task_that_ends_in_a_link_has_the_links_words():
    (task,) = found_in("* Tavi to review the fix in [#14](https://example.com/issues/14)", "records")
    assert task["title"] == "Review the fix in #14"
