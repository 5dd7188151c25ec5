import polars as pl
import pytest

from kg_pipeline.publish.exports.formats import for_users
from kg_pipeline.rules.policy import load_policy
from kg_pipeline.schema.tables import SCHEMAS
from kg_pipeline_tests.folders import CHAT_RULE

SPENDING = """
rule "large"
when amount > 100
then flag("Large")
end
rule "huge"
when amount > 1000
then reject("Huge")
end
rule "urgent" priority 1
when False
then flag("Never")
end
"""


def test_a_deep_discount_is_flagged_in_chat_and_passes_by_email(gate):
    tables = gate.judge(
        CHAT_RULE, {"percent": 0.25, "approved_via": "slack"}, {"percent": 0.25, "approved_via": "email"}
    )
    assert tables["decisions"].select("outcome", "needs_review").rows() == [("FLAG", True), ("PASS", False)]
    assert tables["audit"].row(0, named=True) == {
        "decision": "d-0",
        "rule": "deep discounts in chat go to finance",
        "outcome": "FLAG",
        "reason": "Discount above 15% agreed in chat",
        "matched_concept": "APPROVAL",
        "score": 1.0,
        "threshold": 0.4,
        "model_id": gate.embedder.id,
        "matched_by": "phrase",
        "fired": True,
    }
    assert tables["audit"]["reason"][1] is None


def test_the_most_severe_outcome_wins_and_names_its_policy(gate):
    decisions = gate.judge(SPENDING, {"amount": 5000}, {"amount": 5}, {"amount": 500})["decisions"]
    assert decisions.select("outcome", "needs_review").rows() == [("REJECT", False), ("PASS", False), ("FLAG", True)]
    assert set(decisions["policy"]) == {load_policy({"any": SPENDING}, {}).version}


def test_the_audit_keeps_the_order_of_decisions_then_priority_then_name(gate):
    audit = for_users("audit", gate.judge(SPENDING, {"id": "z", "amount": 500}, {"id": "a", "amount": 5000})["audit"])
    assert set(audit.dtypes) == {pl.String, pl.Float64, pl.Boolean}
    assert audit.select("decision", "rule", "outcome").rows() == [
        ("z", "urgent", "PASS"),
        ("z", "huge", "PASS"),
        ("z", "large", "FLAG"),
        ("a", "urgent", "PASS"),
        ("a", "huge", "REJECT"),
        ("a", "large", "FLAG"),
    ]
    assert audit.select("matched_concept", "score", "threshold", "model_id", "matched_by").count().row(0) == (0,) * 5


@pytest.mark.parametrize("rules", ["", "# None yet.", CHAT_RULE + SPENDING])
@pytest.mark.parametrize("count", [0, 2])
def test_the_tables_keep_their_schemas_with_no_rules_or_no_decisions(gate, rules, count):
    tables = gate.judge(rules, *[{}] * count)
    assert {name: dict(frame.schema) for name, frame in tables.items()} == {
        name: SCHEMAS[name] for name in ("decisions", "audit")
    }
    assert tables["decisions"]["outcome"].to_list() == ["PASS"] * count
    assert tables["audit"].height == count * rules.count("when")


@pytest.mark.parametrize(
    ("condition", "decision"),
    [
        ('src == "Isbet Marlune" and src_type == "person"', {}),
        ('tgt == "Quorvane" and tgt_type == "organization"', {}),
        ("tgt is None and tgt_type is None", {"tgt": None}),
        ("confidence == 0.6 and confidence_score == 0.6", {"confidence_score": 0.6}),
        ("evidence_count == 2", {"supporting_sentences": ["One.", "Two."]}),
        ("evidence_count == 0", {}),
        ('decided_at <= "2026-05-12"', {"decided_at": "2026-05-12T09:30:00"}),
        ('polarity == "denied"', {"relation_type": "NOT_APPROVED", "polarity": None}),
        ('"a.*#" in text and "a.*" not in document', {"text": "a.*#1", "document": "abc"}),
        ("amount / 10 == 0.3", {"amount": 3}),
        (" + ".join(["amount"] * 25) + " == 25", {"amount": 1}),
        (f"amount in {list(range(300))}", {"amount": 299}),
    ],
)
def test_a_rule_reads_the_decision(gate, condition, decision):
    assert gate.audit(condition, **decision)["outcome"] == "REJECT"


@pytest.mark.parametrize(
    ("decided_at", "valid_from", "valid_until", "outcome"),
    [
        ("2001-05-12", "2001-05-12", "2001-05-12", "PASS"),
        ("2001-05-12", None, "2001-05-11", "REJECT"),
        ("2001-05-12", "2001-05-13", None, "REJECT"),
        (None, None, None, "PASS"),
        (None, None, "2001-05-11", "FLAG"),
    ],
)
def test_is_active_is_judged_on_the_day_of_the_decision(gate, decided_at, valid_from, valid_until, outcome):
    row = gate.audit("not is_active", decided_at=decided_at, valid_from=valid_from, valid_until=valid_until)
    assert row["outcome"] == outcome


@pytest.mark.parametrize(
    "condition",
    ["amount > 5", "amount <= 5", "amount == 5", "amount in [5]", "amount * 2 < 5", "1 / amount > 0", "amount / 0 > 0"],
)
def test_an_absent_value_is_no_violation_and_the_audit_says_so(gate, condition):
    row = gate.audit(condition)
    assert (row["outcome"], row["reason"]) == ("PASS", "Nothing to test: amount is absent")


@pytest.mark.parametrize(
    "condition",
    [
        "amount is None",
        "amount == None",
        "amount != 5",
        "amount == percent",
        "not amount > 5",
        "amount not in [5]",
        "amount in [5, None]",
        '"x" not in policy_ref',
        "None == None",
    ],
)
def test_an_absent_value_is_none_as_in_python(gate, condition):
    assert gate.audit(condition)["outcome"] == "REJECT"


def test_asking_whether_a_value_is_absent_is_a_test(gate):
    assert gate.audit("amount is not None")["reason"] is None


@pytest.mark.parametrize(
    ("condition", "outcome"),
    [
        ("amount > 5", "FLAG"),
        ("not amount > 5", "FLAG"),
        ("amount != 5", "FLAG"),
        ("amount is None", "FLAG"),
        ("amount not in [5]", "FLAG"),
        ("amount * percent > 5", "FLAG"),
        ("amount > 5 and percent > 0.1", "FLAG"),
        ("amount > 5 or percent > 0.9", "FLAG"),
        ("amount > 5 and percent > 0.9", "PASS"),
        ("amount > 5 or percent > 0.1", "REJECT"),
        ("amount > confidence", "PASS"),
        ("amount * confidence > 5", "PASS"),
        ("percent > 0.9", "PASS"),
    ],
)
@pytest.mark.parametrize("leftover", [None, 1])
def test_an_unreadable_value_flags_only_when_the_result_hangs_on_it(gate, condition, outcome, leftover):
    row = gate.audit(condition, amount=leftover, percent=0.5, unreadable=["amount"])
    assert row["outcome"] == outcome
    assert (row["reason"] == "Could not be evaluated: amount is unreadable") == (outcome == "FLAG")


def test_the_audit_blames_only_the_value_that_the_result_hangs_on(gate):
    row = gate.audit('(amount > 5 or src_type == "person") and percent > 0.1', unreadable=["amount", "percent"])
    assert row["reason"] == "Could not be evaluated: percent is unreadable"


@pytest.mark.parametrize(
    ("condition", "decision", "cause"),
    [
        ("amount / percent < 5", {"amount": 1, "percent": 0}, "a division by zero"),
        ("amount / percent > 5", {"amount": 0, "percent": 0}, "a division by zero"),
        ("1 / (1 / amount) > 5", {"amount": 0}, "a division by zero"),
        ("1 / 0 == 1", {}, "a division by zero"),
        ("amount * amount < 5", {"amount": 1e200}, "a number too large to compute"),
        ("amount < 5", {"amount": float("nan")}, "amount is unreadable"),
        ("confidence < 0.5", {"unreadable": ["confidence_score"]}, "confidence is unreadable"),
        ("sim(text, REFUND) > 0.4", {"unreadable": ["text"]}, "text is unreadable"),
        (
            "not is_active",
            {"decided_at": "2026-05-12", "unreadable": ["valid_until"]},
            "is_active needs a date that is missing or unreadable",
        ),
    ],
)
def test_a_rule_that_cannot_be_evaluated_flags_and_says_why(gate, condition, decision, cause):
    row = gate.audit(condition, **decision)
    assert (row["outcome"], row["reason"]) == ("FLAG", f"Could not be evaluated: {cause}")


@pytest.mark.parametrize("verb", ["notify", "open_ticket", "emit_followup_edge"])
def test_a_rule_that_only_acts_fires_and_passes(gate, verb):
    rules = f'rule "r"\nwhen amount > 5\nthen {verb}("AUDIT")\nend'
    tables = gate.judge(rules, {"amount": 9}, {"amount": 1}, {"unreadable": ["amount"]})
    assert tables["decisions"]["outcome"].to_list() == ["PASS", "PASS", "FLAG"]
    assert tables["audit"].select("fired", "outcome", "reason").rows() == [
        (True, "PASS", f"{verb}: AUDIT"),
        (False, "PASS", None),
        (None, "FLAG", "Could not be evaluated: amount is unreadable"),
    ]


def test_each_decision_gets_its_own_list_of_absent_values_however_long(gate):
    names = ["text", "document", "decision_trace", "provenance", "temporal_info", "quantitative_data"]
    names += ["approved_by", "approved_via", "policy_ref", "currency"]
    condition = " or ".join(f'{name} == "x"' for name in names)
    decisions = [dict.fromkeys(names[n:], "y") for n in range(1, 11)]
    reasons = gate.judge(f'rule "r"\nwhen {condition}\nthen flag("x")\nend', *decisions)["audit"]["reason"]
    assert reasons.to_list() == [f"Nothing to test: {' is absent, '.join(names[:n])} is absent" for n in range(1, 11)]


def test_a_guarded_division_is_not_flagged(gate):
    assert gate.audit("percent != 0 and amount / percent > 5", amount=1, percent=0)["outcome"] == "PASS"
