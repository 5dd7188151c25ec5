"""Figures that no decision covers wait for a person, if a rule would stop them."""

import pytest

from kg_pipeline_tests.folders import rule

QUOTED = "The Quorvane renewal invoice is $48,000."


@pytest.fixture
def team(workspace):
    workspace.write("rules/limit.rules", rule('relation_type == "APPROVES" and (amount > 10000 or percent > 0.15)'))
    return workspace


def waiting(team):
    assert team.run().ok
    return team.review_queue("possible")


def test_a_figure_waits_outside_the_graph_is_counted_and_once_accepted_is_judged(team):
    team.write("note.md", f"Hello.\n\n{QUOTED}")
    assert "1 figure outside any decision" in team.kg("run").stdout
    (item,) = waiting(team)
    assert (item["amount"], item["percent"], item["quote"], item["rules"]) == (48_000, None, QUOTED, ["limit"])
    assert not team.decisions() and not team.rows("entities") and team.overview()["uncovered_figures"] == 1
    team.review({item["id"]: True})
    assert [(one["amount"], one["outcome"]) for one in team.decisions()] == [(48_000, "FLAG")]
    assert not waiting(team)


def test_a_new_limit_changes_the_queue_and_extracts_nothing(team):
    team.write("note.md", QUOTED)
    assert waiting(team)
    team.write("rules/limit.rules", rule("amount > 50000"))
    assert team.diff()["possible"] == {"before": 1, "after": 0}
    assert team.run().chunks.extracted == 0 and not waiting(team)
    team.write("rules/limit.rules", rule("policy_ref is None"))
    assert not waiting(team)


@pytest.mark.parametrize(
    "said",
    [
        "Q2 revenue was $800,000.",
        "The round values us at $40 million.",
        "Hallowick was fined $90,000.",
        "Hallowick bought Brindle for $3 billion.",
        "Uptime was 99% in May.",
        "The invoice is $900.",
        "~~The invoice is $48,000.~~",
    ],
)
def test_what_is_no_commitment_of_ours_or_breaks_no_rule_stays_out(team, said):
    team.write("note.md", said)
    assert not waiting(team) and not team.decisions()


@pytest.mark.parametrize(
    "said",
    [
        "we need 40 desks. Per desk it's $510.",
        "they will do 600 at $27",
        "it is 3k a month, with no way out for a year",
    ],
)
def test_a_small_price_that_may_be_paid_many_times_waits_too(team, said):
    team.write("chat.txt", f"5/13/26, 9:00 AM - Tavi: {said}\n5/13/26, 9:01 AM - Oda: hm, can you wait?\n")
    assert [one["kind"] for one in [*waiting(team), *team.review_queue("decision")]] == ["possible"]


def test_the_same_sum_for_another_vendor_is_no_repeat(team):
    team.write("note.md", "Isbet approved $24,000 for Quorvane.\n\nThe Brindle audit invoice is $24,000.")
    assert [one["text"] for one in waiting(team)] == ["The Brindle audit invoice is $24,000."]


def test_repeats_are_one_item_the_likeliest_comes_first_and_a_decline_is_for_good(team):
    team.write("a.md", f"{QUOTED}\n\nAgain, the invoice: $48,000.\n\nOur offer to Brindle is a 30% discount.")
    team.write("b.md", "Their quote is $15,000.")
    team.write("c.md", QUOTED)
    items = waiting(team)
    assert [(one["amount"], one["percent"], one["repeats"]) for one in items] == [
        (48_000, None, 2),
        (None, 0.3, 0),
        (15_000, None, 0),
    ]
    team.review({items[0]["id"]: False})
    team.write("d.md", QUOTED)
    assert waiting(team) == items[1:]
