import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kg_pipeline_tests.extract.reading import found_in

SHIP = "ship the beta on time"


def decisions(text):
    return [(row["src"], row["relation_type"], row["polarity"], row["tgt"]) for row in found_in(text, "decisions")]


@pytest.mark.parametrize(
    "minutes",
    [
        f"RESOLVED: {SHIP}",
        f"RESOLVED, that we {SHIP}",
        f"Resolution 4.2: {SHIP}",
        f"> ***Resolution #3: {SHIP}***\n{{: #resolution3 .resolution}}",
        f"- **Decision:** {SHIP}",
        f"* **Decision**: {SHIP}",
        f"DECISION - {SHIP}",
        f"✅ Agreed — {SHIP}",
        f"[DECISION] {SHIP}",
        f"### Decision: {SHIP}",
        f"It took a while. Decided: {SHIP}",
        f"18:02:11 <tavi> #agreed {SHIP}",
        f"[18:02] <@tavi> #ACCEPTED {SHIP}",
        f"2026-05-12 18:02:11 <@tavi:chat.example> !agreed {SHIP}",
        f"  * AGREED: {SHIP}  (tavi, 18:02:11)",
        f"<scribe> RESOLUTION: {SHIP}",
        f"## Decisions\n\n- {SHIP}",
        f"#### Conclusion/Resolution\n\n* {SHIP}",
        f"## 4. Key decisions made\n\n1. {SHIP}",
        f"Decisions:\n- {SHIP}",
        f"**Decisions**\n\n- {SHIP}\n\nThen we had lunch.",
        f"DECISIONS\n• {SHIP}",
        f"- Decisions\n  - {SHIP}\n- Lunch was good",
        f"Decision\n--------\n\n{SHIP}",
        f"## Decision Outcome\n\n{SHIP}\n\nThis is because\nof the fair.\n\n## Consequences\n\nMore work for us.",
        f"| Decision | Owner |\n|---|---|\n| {SHIP} | |",
    ],
)
def test_a_decision_is_found_under_any_spelling_of_its_convention(minutes):
    (decision,) = found_in(minutes, "decisions")
    assert (decision["relation_type"], decision["polarity"]) == ("DECIDES", "affirmed")
    assert SHIP in decision["text"] and SHIP in decision["quote"] and "18:02" not in decision["text"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Isbet approved the budget.", ("Isbet", "APPROVES", "affirmed", "budget")),
        ("Yesterday Isbet Marlune okayed Quorvane's renewal.", ("Isbet Marlune", "APPROVES", "affirmed", "Quorvane")),
        ("Isbet, our CFO, has signed off on 20% for Quorvane.", ("Isbet", "APPROVES", "affirmed", "Quorvane")),
        ("Isbet gave the go-ahead for Redfinch.", ("Isbet", "APPROVES", "affirmed", "Redfinch")),
        ("A discount for Quorvane was approved by Isbet.", ("Isbet", "APPROVES", "affirmed", "Quorvane")),
        ("The board approved the merger with Hallowick.", ("board", "APPROVES", "affirmed", "Hallowick")),
        ("Travel budget approved.", (None, "APPROVES", "affirmed", "Travel budget")),
        ("Tavi: I approve the plan.", ("Tavi", "APPROVES", "affirmed", "plan")),
        ("We did not approve the discount.", (None, "APPROVES", "denied", "discount")),
        ("Isbet hasn't approved the discount.", ("Isbet", "APPROVES", "denied", "discount")),
        ("The discount was not approved.", (None, "APPROVES", "denied", "discount")),
        ("Nobody approved the discount.", (None, "APPROVES", "denied", "discount")),
        ("We decided not to approve the discount for Quorvane.", (None, "APPROVES", "denied", "Quorvane")),
        ("Can you approve 20%?", (None, "APPROVES", "proposed", None)),
        ("If Isbet approves the discount, we sign.", ("Isbet", "APPROVES", "proposed", "discount")),
        ("Tavi requested approval for a discount for Quorvane.", ("Tavi", "APPROVES", "proposed", "Quorvane")),
        ("Isbet turned down the offer from Hallowick.", ("Isbet", "REJECTS", "denied", "Hallowick")),
        ("We agreed to move the launch.", (None, "DECIDES", "affirmed", None)),
        ("It was decided that we adopt Redfinch.", (None, "DECIDES", "affirmed", "Redfinch")),
        ("We decided against a rewrite.", (None, "DECIDES", "denied", None)),
        ("Odalys refunded $450 to Marrowgate.", ("Odalys", "REFUNDS", "affirmed", "Marrowgate")),
        ("Tavi escalated the outage to Isbet.", ("Tavi", "ESCALATES", "affirmed", "Isbet")),
        ("We postponed the audit.", (None, "DEFERS", "affirmed", "audit")),
        ("#agreed we'll approve another $500 for stickers", (None, "APPROVES", "affirmed", None)),
        ("RESOLVED: do not approve the plan", (None, "APPROVES", "denied", "plan")),
        ("<tavi> #rejected a second office", (None, "REJECTS", "denied", None)),
        ("PROPOSED: close the beta", (None, "DECIDES", "proposed", None)),
        (
            "Tavi moved to approve the minutes. Seconded by Isbet. Motion carried.",
            ("Tavi", "APPROVES", "affirmed", "minutes"),
        ),
        ("Motion: buy a boat.\n\nThe motion failed.", (None, "DECIDES", "denied", None)),
        ("## Status\n\nProposed\n\n## Decision\n\nWe will rewrite it.", (None, "DECIDES", "proposed", None)),
        ("## Decision\n\nWe will not touch it.\n\nWe will rewrite it.", (None, "DECIDES", "affirmed", None)),
        ("## Decision\n\nWe will not rewrite it. It works.", (None, "DECIDES", "denied", None)),
        ("Status: rejected\n\n## Decision\n\nWe will rewrite it.", (None, "DECIDES", "denied", None)),
    ],
)
def test_a_sentence_gives_its_parties_its_act_and_its_polarity(text, expected):
    assert decisions(text) == [expected]


@pytest.mark.parametrize(
    "text",
    [
        "Approved vendors are listed below.",
        "The promise is rejected with an error.",
        "The parser rejected the input.",
        "We should decide that next week.",
        "I agreed with Tavi.",
        "Decision: none",
        "Sales declined 20% in March.",
        "Tavi declined to comment.",
        "The name resolved to 10.0.0.1.",
        "Tavi moved to Lisbon.",
        "%% Isbet approved the budget. %%",
        "## Decision drivers\n\n- Cost of the licence",
        "<tavi> #agreed buy a boat\n<tavi> #undo",
        "```\nRESOLVED: ship it\n```",
    ],
)
def test_talk_about_deciding_is_no_decision(text):
    assert decisions(text) == []


@pytest.mark.parametrize(
    "text",
    [
        "Isbet: No problem, approved 25% for Quorvane.",
        "Isbet approved 25% for Quorvane; can someone tell sales?",
        "Isbet: Happy to approve 25% for Quorvane.",
        "After Finance refused the plan, Isbet approved 25% for Quorvane.",
        "Isbet approved a discount for Quorvane. The discount is 25%.",
        "Isbet approved a deal for Quorvane.\n- Discount: 25%",
        "Tavi asked for a 25% discount for Quorvane and Isbet approved it.",
        "Isbet approved the following:\n\n- $400 for chairs\n- 25% discount for Quorvane",
        "Isbet pre-approved 25% for Quorvane after they complained by email.",
        "We got approval from Isbet for a 25% discount for Quorvane.",
        "Decision: give Quorvane a 25% discount. Approved by Isbet.",
        "| Customer | Discount | Status | Approver |\n|-|-|-|-|\n| Quorvane | 25% | Approved | Isbet |",
        "Isbet  10:05 AM\nI approved 25% for Quorvane.",
        "[13/05/2026, 10:02:11] Isbet: I approved 25% for Quorvane.",
        "Isbet\xa0approved\xa025%\xa0for\xa0Quorvane.",
        "Isbet moved to approve 25% for Quorvane. Tavi Orrel seconded. The motion carried 4-0.",
    ],
)
def test_an_approval_keeps_its_parties_and_its_number_however_it_is_told(text):
    last = found_in(text, "decisions")[-1]
    assert decisions(text)[-1] == ("Isbet", "APPROVES", "affirmed", "Quorvane")
    assert (last["quantitative_data"], last["approved_via"]) == ("25%", None)


@pytest.mark.parametrize(
    "text",
    [
        "The board voted 3-1 to spend $900 on a fence.",
        "Tavi made a motion to spend $900 on a fence. Motion carried.",
        "Motion by Orrel, seconded by Marlune, to spend $900 on a fence. Motion passed.",
        "It was moved and seconded to spend $900 on a fence. Carried.",
        "Motion to approve $900 for a fence passed with no objections.",
        "MOTION: To spend $900 on a fence.\nMoved: Orrel\nSeconded: Marlune\nCARRIED",
        "Decision: buy the fence\nCost: $900",
        "## Approved\n\n- $900 for a fence",
        "> [!decision] Spend $900 on a fence",
    ],
)
def test_a_motion_that_carried_is_affirmed_with_its_amount(text):
    assert [(row["polarity"], row["quantitative_data"]) for row in found_in(text, "decisions")] == [
        ("affirmed", "$900")
    ]


def test_two_acts_in_one_sentence_keep_their_own_numbers():
    first, second = found_in("Isbet approved 10% for Quorvane but rejected 30% for Hallowick.", "decisions")
    assert (first["src"], first["quantitative_data"], first["polarity"]) == ("Isbet", "10%", "affirmed")
    assert (second["src"], second["quantitative_data"], second["polarity"]) == ("Isbet", "30%", "denied")


def test_the_context_is_kept_as_written():
    text = (
        "On 3 May Isbet approved $500 for Quorvane via email under policy FIN-7 because they renewed. "
        "Effective 1 June, until next March. The weather was fine."
    )
    (decision,) = found_in(text, "decisions")
    assert len(decision["supporting_sentences"]) == 2
    assert (decision["decided_at"], decision["valid_from"], decision["valid_until"]) == (
        "3 May",
        "1 June",
        "next March",
    )
    assert (decision["approved_by"], decision["approved_via"], decision["policy_ref"]) == ("Isbet", "email", "FIN-7")
    assert (decision["decision_trace"], decision["quantitative_data"]) == ("they renewed", "$500")


WORDS = "Isbet|I| will send| approved| not| uses| is a|ACTION:|Decision:|#agreed|Present:|Tasks| by Friday| 25%| and"
MARKS = [
    "\n",
    "\n\n",
    "- ",
    "- [ ] ",
    "  ",
    "| ",
    "**",
    "`",
    "```",
    "[",
    "](a)",
    "[[",
    "]]",
    '"',
    ".",
    ": ",
    "# ",
    "<t> ",
    "@",
    "(",
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*WORDS.split("|"), *MARKS, " "]) | st.text(max_size=2), max_size=25).map("".join))
def test_any_text_gives_facts_with_a_quote_and_never_an_error(text):
    for kind in ("mentions", "relations", "decisions", "records"):
        assert all(row["quote"].strip() and row["start"] >= 0 for row in found_in("." + text, kind))
