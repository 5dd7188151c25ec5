"""Topics, and how the decisions on one follow each other."""

import pytest

from kg_pipeline import KgError
from kg_pipeline_tests.folders import rule

CHOSE = "We chose Postgres for billing."


def told(workspace, *notes):
    for day, words in enumerate(notes, 1):
        workspace.write(f"{day}.md", f"---\ndate: 2026-05-0{day}\n---\n{words}")
    assert workspace.run().ok
    return workspace.decisions()


@pytest.mark.parametrize(
    ("earlier", "later", "link"),
    [
        (CHOSE, "Decision: billing will not use Postgres.", "reverses"),
        ("Decision: billing will use Postgres.", "Decision: billing moves to SQLite.", "reverses"),
        (CHOSE, "We decided to use SQLite for billing instead of Postgres.", "reverses"),
        ("RESOLVED: include EIP-8141 in the release.", "RESOLVED: drop EIP 8141 from the release.", "reverses"),
        ("Decision: we drop the Android app.", "Decision: we will not drop the Android app.", "reverses"),
        ("Decision: the launch is on 3 June.", "Decision: the launch moves to 10 June.", "amends"),
        ("# Mugs\n\nAGREED: we spend $500.", "# Mugs\n\nAGREED: make it $650, not $500, and Tavi orders.", "amends"),
        (CHOSE, "Decision: billing will use Postgres.", "restates"),
        ("PROPOSED: billing will use Postgres.", CHOSE, "settles"),
        (CHOSE, "Decision: billing will use Stripe.", None),
        (CHOSE, "Decision: billing moves to weekly invoices.", None),
        (CHOSE, "Decision: billing will not use Redis.", None),
        (CHOSE, "Decision: search will not use Postgres.", None),
        ("RESOLVED: include EIP-8141.", "RESOLVED: drop EIP-8142.", None),
        ("Isbet approved $4,000 for Quorvane.", "Isbet rejected $9,000 for Quorvane.", None),
        ("Isbet approved $4,000 for Quorvane.", "Isbet approved $5,000 for Quorvane.", None),
    ],
)
def test_a_later_decision_is_linked_only_where_the_words_say_so(workspace, earlier, later, link):
    first, second = told(workspace, earlier, later)
    links = {name: second[name] for name in ("reverses", "amends", "restates", "settles") if second[name]}
    assert links == ({link: first["id"]} if link else {})
    assert first["superseded_by"] == (second["id"] if link not in (None, "restates") else None)


def test_undated_notes_have_no_order(workspace):
    workspace.write("a.md", CHOSE)
    workspace.write("b.md", "Decision: billing will not use Postgres.")
    assert workspace.run().ok and not any(one["reverses"] for one in workspace.decisions())


def test_a_topic_leads_with_what_stands_and_a_rule_flags_the_reversal_whose_decline_restores_the_first(workspace):
    workspace.write("rules/a.rules", rule('reverses is not None and topic == "billing"'))
    later = "Decision: billing moves to SQLite because hosting is cheaper.\n\n- [ ] Tavi to migrate the billing data"
    first, second = told(workspace, CHOSE, later)
    assert (first["outcome"], second["outcome"]) == ("PASS", "FLAG")
    assert workspace.decisions(current=True) == workspace.show("billing")["current"] == [second]
    assert [one["id"] for one in workspace.decisions(current=True, as_of="2026-05-01")] == [first["id"]]
    shown = workspace.kg("show", "billing").stdout
    places = [
        shown.index(words) for words in ("Stands now", "SQLite", "why: hosting", "How it got", "Postgres", "Tavi")
    ]
    assert places == sorted(places) and "DECIDES" not in shown
    workspace.review({second["id"]: False})
    assert [one["id"] for one in workspace.show("billing")["current"]] == [first["id"]]


def test_a_rejected_step_in_between_leaves_the_first_superseded_by_the_last(workspace):
    workspace.write("rules/a.rules", rule('"Oracle" in text', "reject"))
    first, _, last = told(workspace, CHOSE, "Decision: billing moves to Oracle.", "Decision: billing moves to SQLite.")
    assert first["superseded_by"] == last["id"]


def test_an_open_proposal_is_not_shown_as_passed(workspace):
    told(workspace, "PROPOSED: billing will use Postgres.")
    assert workspace.kg("decisions").stdout.startswith("OPEN  Billing will use Postgres")


def test_a_person_adds_and_removes_links(workspace):
    first, second, third = (
        one["id"]
        for one in told(workspace, CHOSE, "Decision: billing will not use Postgres.", "Decision: buy a ledger.")
    )
    workspace.retract_fact(second, "REVERSES", first)
    assert len(workspace.decisions(current=True)) == 3
    assert workspace.kg("assert", third, "amends", first).exit_code == 0
    assert workspace.rebuild().ok and workspace.decisions()[0]["superseded_by"] == third
    for link, message in (((first, "REVERSES", third), "later decision first"), ((third, "LIKES", first), "reverses")):
        with pytest.raises(KgError, match=message):
            workspace.assert_fact(*link)
    workspace.undo()
    assert len(workspace.decisions(current=True)) == 3


@pytest.mark.parametrize(
    ("text", "topic"),
    [
        ("RESOLVED: follow rfc9110 here.", "RFC 9110"),
        ("RESOLVED: close OPS-412.", "OPS-412"),
        ("RESOLVED: merge https://github.com/kestrow/app/pull/57.", "kestrow/app#57"),
        ("See kestrow/app#57.\n\nRESOLVED: close #57.", "kestrow/app#57"),
        ("RESOLVED: close #1113.", "#1113"),
        ("We looked at EIP-8141 and EIP-8142.\n\nRESOLVED: 8141 is in.", "EIP-8141"),
        ("## Office move\n\nRESOLVED: do it.", "Office move"),
        ("Tavi: Should we take EIP-8141?\nOda: I like it.\nIsbet: We decided to do it.", "EIP-8141"),
        ("# Weekly meeting\n\nRESOLVED: do it.", None),
    ],
)
def test_a_topic_comes_from_the_sentence_the_talk_before_or_the_heading_and_never_from_the_file(workspace, text, topic):
    assert told(workspace, text)[-1]["topic_name"] == topic


def test_a_teams_own_wordings_are_decisions_at_no_extraction(workspace):
    assert not told(
        workspace, "EIP-8141 is CFI'd.\n\nEIP-8142 is DFI.\n\nShould EIP-8143 be CFI?\n\nTavi spoke about CFI."
    )
    workspace.configure('wordings = {APPROVES = ["CFI"], REJECTS = ["DFI"]}')
    assert workspace.run().chunks.extracted == 0
    assert [(one["topic_name"], one["relation_type"], one["polarity"]) for one in workspace.decisions()] == [
        ("EIP-8141", "APPROVES", "affirmed"),
        ("EIP-8142", "REJECTS", "denied"),
        ("EIP-8143", "APPROVES", "proposed"),
    ]


def test_a_call_that_is_only_named_transcript_takes_its_folders_name(workspace):
    for name in ("Pricing review/transcript.vtt", "standup/2026-05-12/Transcript.vtt", "calls/budget.vtt"):
        workspace.write(name, "WEBVTT\n\n00:01.000 --> 00:04.000\nTavi: Hello.\n")
    assert workspace.run().ok
    assert {one["title"] for one in workspace.documents()} == {"Pricing review", "standup 2026-05-12", "budget"}


def test_a_search_for_a_vote_puts_the_decision_above_the_attendance(workspace):
    told(
        workspace,
        "Present (may vote): Tavi Orrel\n\nCannot vote: Oda Brenlow",
        "RESOLVED: after a vote, billing and its old reports move to SQLite.",
    )
    assert workspace.search("vote result")[0]["document"] == "2.md"


def test_a_quote_that_starts_inside_bold_text_has_no_stray_stars(workspace):
    told(workspace, "**Action Item:** Tavi to renew the domain")
    assert [one["quote"] for one in workspace.tasks()] == ["Action Item: Tavi to renew the domain"]


def test_words_that_name_no_entity_lead_to_the_standing_decisions_that_have_them(workspace):
    _, second = told(workspace, CHOSE, "Decision: billing moves to SQLite before the audit starts.")
    with pytest.raises(KgError, match=f"No entity.* stand:\n  {second['id']}  2026-05-02  Billing moves"):
        workspace.show("audit starts")
