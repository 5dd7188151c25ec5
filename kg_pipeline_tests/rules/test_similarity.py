import numpy as np
import pytest

from kg_pipeline.text.stance import stems

KEYLESS = ["APPROVES", "REJECTS", "DECIDES", "REFUNDS", "ESCALATES", "DEFERS", "MERGES"]


class Undiscerning:
    """A model to which every text means the same."""

    id = "undiscerning"

    def __init__(self):
        self.seen = []

    def embed(self, texts):
        self.seen += texts
        return np.ones((len(texts), 1), dtype=np.float32)


def rule(call):
    return f'rule "r"\nwhen {call} >= 0.4\nthen flag("why")\nend'


@pytest.mark.parametrize(
    ("concept", "label"), [("APPROVAL", "APPROVES"), ("REFUND", "REFUNDS"), ("ESCALATE", "ESCALATES")]
)
def test_the_keyless_relation_types_match_only_their_own_concept_without_asking_the_model(gate_with, concept, label):
    model = Undiscerning()
    decisions = [
        {"relation_type": name, "polarity": polarity}
        for name in KEYLESS
        for polarity in ("affirmed", "denied", "proposed")
    ]
    audit = gate_with(model).judge(rule(f"sim(relation_type, {concept})"), *decisions)["audit"]
    match = {"relation_type": label, "polarity": "affirmed"}
    assert audit["score"].to_list() == [float(decision == match) for decision in decisions]
    assert model.seen == []


@pytest.mark.parametrize(
    "label", ["GRANTED_APPROVAL", "signsOff", "AUTHORISING", "GIVES_THE_GO_AHEAD", "REFUND_APPROVED"]
)
def test_a_phrase_matches_in_any_spelling_and_inflection(gate, label):
    row = gate.audit("sim(relation_type, APPROVAL) > 0.4", relation_type=label)
    assert (row["outcome"], row["score"], row["matched_by"]) == ("REJECT", 1.0, "phrase")


@pytest.mark.parametrize(
    "forms",
    [
        "approve approves approved approving",
        "defer defers deferred deferring",
        "agree agrees agreed agreeing",
        "ratify ratifies ratified ratifying",
        "cancel cancels cancelled canceled",
        "pass passes passed",
        "need needs needed",
        "use uses used using",
        "add adds added",
        "pay pays paid paying",
    ],
)
def test_inflections_share_a_stem(forms):
    assert len(set(stems(forms))) == 1


def test_different_words_keep_different_stems():
    assert len(set(stems("not noted plan planed us used"))) == 6


@pytest.mark.parametrize(
    ("label", "polarity"),
    [
        ("APPROVES", "denied"),
        ("APPROVES", "proposed"),
        ("NOT_APPROVED", None),
        ("NOT_APPROVED", "affirmed"),
        ("REQUESTED_APPROVAL", None),
    ],
)
def test_a_denied_or_proposed_approval_is_no_approval(gate, label, polarity):
    assert gate.audit("sim(relation_type, APPROVAL) > 0.4", relation_type=label, polarity=polarity)["score"] == 0


def test_a_concept_of_denial_matches_denied_decisions(gate):
    decisions = [{"relation_type": "REJECTS", "polarity": "denied"}, {"relation_type": "APPROVES"}]
    audit = gate.judge(rule("sim(relation_type, REJECTION)"), *decisions, concepts={"REJECTION": ["rejected"]})["audit"]
    assert audit["score"].to_list() == [1.0, 0.0]


def test_a_vector_finds_a_wording_that_no_phrase_lists(gate):
    near, far = gate.judge(
        rule("sim(relation_type, REFUND)"), {"relation_type": "MONEY_WAS_RETURNED"}, {"relation_type": "LIVES_IN"}
    )["audit"].to_dicts()
    assert (near["outcome"], near["matched_by"], far["outcome"]) == ("FLAG", "vector", "PASS")
    assert near["score"] == round(near["score"], 4) < 1


def test_a_text_nearer_to_a_counter_example_scores_nothing(gate):
    row = gate.audit("sim(relation_type, APPROVAL) > 0.4", relation_type="DECIDED_ON")
    assert (row["score"], row["matched_by"]) == (0.0, "vector")


def test_a_workspace_replaces_the_phrases_of_a_built_in_concept(gate):
    def matched(label):
        row = gate.audit("sim(relation_type, APPROVAL) > 0.4", {"APPROVAL": ["decided"]}, relation_type=label)
        return row["score"] == 1

    assert matched("DECIDES")
    assert not matched("APPROVES")


def test_each_distinct_value_is_embedded_once(gate_with):
    model = Undiscerning()
    rules = rule("sim(text, REFUND)") + "\n" + rule("sim(text, REFUND)").replace('"r"', '"s"')
    gate_with(model).judge(rules, *[{"text": "Tides"}] * 5)
    assert model.seen.count("tides") == 1


def test_a_score_does_not_depend_on_the_other_decisions(gate):
    decisions = [{"text": text} for text in ("A reimbursement is due.", None, "", "Return of funds", "Tides")]
    together = gate.judge(rule("sim(text, REFUND)"), *decisions)["audit"]["score"].to_list()
    assert together == [gate.audit("sim(text, REFUND) > 0.4", **decision)["score"] for decision in decisions]


def test_an_absent_text_has_no_score(gate):
    row = gate.audit("sim(decision_trace, REFUND) < 0.4")
    assert (row["outcome"], row["score"], row["reason"]) == ("PASS", None, "Nothing to test: decision_trace is absent")


@pytest.mark.parametrize(
    ("condition", "deciding"),
    [
        ("sim(relation_type, REFUND) > 0.5 or 0.6 < sim(relation_type, APPROVAL)", ("APPROVAL", 1.0, 0.6)),
        ("sim(relation_type, APPROVAL) > 0.6 and sim(relation_type, REFUND) > 0.5", ("REFUND", 0.0, 0.5)),
        ("(sim(relation_type, REFUND) > 0.5 or sim(relation_type, APPROVAL) > 0.6) and False", ("APPROVAL", 1.0, 0.6)),
        ("sim(relation_type, APPROVAL) * 2 > 1", ("APPROVAL", 1.0, None)),
    ],
)
def test_the_audit_shows_the_call_that_decided(gate, condition, deciding):
    row = gate.audit(condition)
    assert (row["matched_concept"], row["score"], row["threshold"]) == deciding
