import pytest

from kg_pipeline.model.stance import label_words, stance_of


@pytest.mark.parametrize(
    "label", ["GRANTED_APPROVAL", "grantedApproval", " granted-approval ", "ＧＲＡＮＴＥＤ approval"]
)
def test_every_spelling_of_a_label_gives_the_same_words(label):
    assert label_words(label) == "granted approval"


LABELS = {
    "affirmed": "APPROVES DECIDES REFUNDS ESCALATES DEFERS SIGNED_OFF_ON NOTIFIED APPROVED_REQUEST REQUEST_APPROVED "
    "APPROVED_WITHDRAWAL APPROVED_PROPOSED_BUDGET SIGNED_NON_DISCLOSURE RAISED_NO_OBJECTION",
    "denied": "REJECTS NOT_APPROVED didNotApprove DIDN'T_APPROVE DIDNT_APPROVE TURNED_DOWN DENIED_REQUEST "
    "REVOKED_APPROVAL GRANTED_NO_APPROVAL APPROVED_THEN_REVOKED NON_APPROVAL",
    "proposed": "REQUESTED_APPROVAL APPROVAL_PENDING NEEDS_APPROVAL REFUND_REQUEST MAY_APPROVE APPROVED_PENDING_REVIEW",
}


@pytest.mark.parametrize("stance", LABELS)
def test_a_label_tells_its_stance(stance):
    assert [label for label in LABELS[stance].split() if stance_of(label) != stance] == []
