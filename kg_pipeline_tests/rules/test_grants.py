import polars as pl
import pytest

from kg_pipeline.rules.facts import act_of, acts_of
from kg_pipeline.schema.tables import table
from kg_pipeline_tests.folders import CHAT_RULE

FLAGGED = [
    "We agreed to a 40% discount",
    "we decided to give them 40% off",
    "We agreed on a 40% discount so that they do not cancel the deal.",
    "We settled on 40% for Quorvane.",
    "Decision: 40% off for Quorvane",
    "We decided to drop the price by 40%.",
    "We agreed to lower the fee by 40%.",
    "We decided to put them on a 40% discount.",
    "We decided to review the contract and give a 40% discount.",
    "We agreed to a 40% discount, as the list price is too high.",
    "We agreed to a 40% discount for Quorvane, whose project is on hold.",
    "We agreed to a 40% discount: no strings attached.",
    "We agreed to waive 40% of the fee.",
    "Isbet Marlune agreed to their request for 40%.",
]
PASSED = [
    "We agreed not to give a 40% discount.",
    "We decided against a 40% discount.",
    "We decided to postpone the 40% discount.",
    "We agreed to hold off on the 40% discount.",
    "We agreed to put the 40% discount on hold.",
    "We agreed to revisit the 40% discount next week.",
    "We decided to cancel the 40% discount.",
    "We agreed that a 40% discount is too much.",
    "Decision: no 40% discount for Quorvane",
    "We decided to turn the 40% discount down.",
    "We decided to raise prices by 40%.",
    "PROPOSED: a 40% discount",
    "We decided to roll out to 40% of users.",
    "We decided to cut the build time by 40%.",
]


def test_an_agreement_to_grant_in_slack_is_an_approval_and_a_refusal_or_deferral_is_none(workspace):
    messages = [{"type": "message", "user": "U1", "text": text} for text in FLAGGED + PASSED]
    workspace.write_lines("slack/users.json", [{"id": "U1", "name": "tavi", "real_name": "Tavi Orrel"}])
    workspace.write_lines("slack/channels.json", [{"id": "C1", "name": "sales"}])
    stamped = [message | {"ts": f"{1778580000 + 60 * n}.000100"} for n, message in enumerate(messages)]
    workspace.write_lines("slack/sales/2026-05-12.json", stamped)
    workspace.write("rules/a.rules", CHAT_RULE)
    workspace.run()
    outcomes = {decision["quote"].rstrip("."): decision["outcome"] for decision in workspace.decisions()}
    assert outcomes == {text.rstrip("."): "FLAG" if text in FLAGGED else "PASS" for text in FLAGGED + PASSED}
    emit = {"src": "Isbet", "tgt": "Quorvane", "percent": 0.4, "approved_via": "slack"}
    labels = ("DECIDES", "AGREED", "DECIDED_TO_DEFER", "DECIDED_AGAINST")
    answers = [workspace.emit(emit | {"relation_type": label})["outcome"] for label in labels]
    assert answers == ["FLAG", "FLAG", "PASS", "PASS"]


def test_a_choice_that_grants_nothing_is_no_approval(gate):
    row = gate.audit("sim(relation_type, APPROVAL) > 0.4", relation_type="DECIDES", text="We chose Redfinch.")
    assert row["score"] == 0


@pytest.mark.parametrize("numbers", [{}, {"percent": 0.4}, {"unreadable": ["amount"]}])
def test_one_decision_is_read_as_a_table_of_them_is(numbers):
    labels = ("DECIDES", "AGREED_ON", "REJECTS", None)
    rows = [{"relation_type": label, "text": text} | numbers for label in labels for text in [*FLAGGED, *PASSED, None]]
    assert acts_of(table("statements", rows)).cast(pl.String).to_list() == list(map(act_of, rows))
