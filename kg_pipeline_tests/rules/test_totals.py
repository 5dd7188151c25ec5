import pytest

from kg_pipeline import KgError
from kg_pipeline_tests.folders import rule


@pytest.fixture
def team(workspace):
    workspace.write("rules/limit.rules", rule("total(tgt, 30) > 10000"))
    return workspace


def approve(team, day, words="Isbet approved $4,000 for Quorvane."):
    team.write(f"2026-{day}.md", f"---\ndate: 2026-{day}\n---\n{words}")


def outcomes(team):
    assert team.run().ok
    return [one["outcome"] for one in team.decisions()]


def test_the_third_approval_for_one_vendor_within_the_period_trips_the_limit(team):
    for day in ("05-01", "05-10", "05-30"):
        approve(team, day)
    assert outcomes(team) == ["PASS", "PASS", "FLAG"]
    (tried,) = team.why(team.decisions()[-1]["id"])["rules"]
    assert (
        tried["values"] == {"total(tgt, 30)": 12_000} and "same target over 30 days is over 10,000" in tried["meaning"]
    )


@pytest.mark.parametrize(
    ("day", "words"),
    [
        ("04-30", "Isbet approved $4,000 for Quorvane."),
        ("05-01", "Isbet approved $4,000 for Hallowick."),
        ("05-01", "Isbet rejected $4,500 for Quorvane."),
        ("05-01", "Can we approve $4,500 for Quorvane?"),
        ("05-01", "Isbet approved €4,000 for Quorvane."),
    ],
)
def test_what_is_older_for_another_refused_only_asked_or_in_another_currency_does_not_count(team, day, words):
    approve(team, day, words)
    for later in ("05-10", "05-30"):
        approve(team, later)
    assert "FLAG" not in outcomes(team)


def test_a_new_order_and_a_payment_add_to_the_first(team):
    approve(team, "05-01", "Isbet approved a $5,000 order from Quorvane.")
    approve(team, "05-02", "Isbet approved a new $4,000 order from Quorvane.")
    approve(team, "05-03", "Paid Quorvane $2,000 for cables.")
    assert outcomes(team) == ["PASS", "PASS", "FLAG"]


def test_an_emit_counts_what_is_published_and_what_was_emitted_since(team):
    approve(team, "05-01")
    assert team.run().ok
    decision = {
        "src": "Agent",
        "relation_type": "APPROVES",
        "tgt": "Quorvane",
        "amount": 4000,
        "decided_at": "2026-05-02",
    }
    assert [team.emit(decision | {"key": key})["outcome"] for key in "ab"] == ["PASS", "FLAG"]
    assert outcomes(team) == ["PASS", "PASS", "FLAG"]


@pytest.mark.parametrize("call", ["total(amount, 30)", "total(tgt)", "total(tgt, 0)", "total(tgt, True)"])
def test_a_wrong_call_is_shown_the_right_one(team, call):
    team.write("rules/limit.rules", rule(f"{call} > 1"))
    with pytest.raises(KgError, match=r"limit.rules:3.*total\(tgt, 30\)"):
        team.run()
