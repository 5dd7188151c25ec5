import pytest

from kg_pipeline_tests.extract.reading import found_in

ISBET = "Isbet Marlune"


def decisions(text):
    return [(row["polarity"], row["approved_by"], row["quantitative_data"]) for row in found_in(text, "decisions")]


@pytest.mark.parametrize(
    "form",
    [
        f"Amount: $15,000\nPurpose: new pumps\nApproved by: {ISBET}",
        f"Approved by: {ISBET}\n\nVendor: Quorvane Supply Group\n\nTotal ($): 15,000",
        f"Amount: $15,000\n\nKeep a copy of this form.\n\n**Authorised by:**\n\n{ISBET}",
        f"- Amount requested: $20,000\n- Approved amount: $15,000\n- Approver: {ISBET}",
        f"| Amount | $15,000 |\n| --- | --- |\n| Approved by | {ISBET} |",
        f"Approved by: {ISBET}\nAmount: $15,000\nTotal: 12 laptops",
        f"Approved by: {ISBET}\nValue: High\nCost: $15,000",
        f"| Amount: $15,000 | Approved by: {ISBET} |",
        f"Amount: $15,000\n- [x] Approved\n- [ ] Rejected\nApprover: {ISBET}",
    ],
)
def test_a_forms_fields_make_one_approval_in_any_order(form):
    assert decisions(form) == [("affirmed", ISBET, "$15,000")]


@pytest.mark.parametrize(
    ("verdict", "polarity"),
    [
        ("Decision: ☐ Approved ☒ Rejected", "denied"),
        ("Approved: No", "denied"),
        ("Status: Declined", "denied"),
        ("Status: Pending", "proposed"),
        ("Status: Not yet approved", "proposed"),
        ("☐ Approved ☐ Rejected", "proposed"),
    ],
)
def test_a_form_that_names_its_approver_is_only_what_its_verdict_says(verdict, polarity):
    assert decisions(f"Amount: $15,000\nApprover: {ISBET}\n{verdict}") == [(polarity, None, "$15,000")]


@pytest.mark.parametrize("blank", ["Approved by:\nDate:", "Approved by: ________", "Approved by: N/A", "Approved: ☐"])
def test_a_form_that_is_not_signed_approves_nothing(blank):
    assert decisions(f"Amount: $15,000\n{blank}") == []


def test_two_forms_keep_their_own_amounts():
    forms = f"Amount: $500\nApproved by: {ISBET}\n\nAmount: 9,000\nCurrency: EUR\nApproved by: Tavi Orrel"
    assert decisions(forms) == [("affirmed", ISBET, "$500"), ("affirmed", "Tavi Orrel", "9,000 EUR")]


def test_the_amount_of_another_decision_is_not_the_forms():
    text = f"Approved by: {ISBET}\n\nTavi Orrel rejected the quote.\n\nAmount: $15,000"
    assert ("affirmed", ISBET, None) in decisions(text)


def test_no_one_of_several_amounts_passes_for_the_forms():
    assert decisions(f"Approved by: {ISBET}\nTax amount: $50\nOrder amount: $40,000")[0][2] == "$50; $40,000"


def test_a_name_beside_a_status_approves_unless_that_is_open():
    assert decisions(f"Amount: $500\nStatus: Complete\nApproved by: {ISBET}") == [("affirmed", ISBET, "$500")]
    assert decisions(f"Amount: $500\nStatus: On hold\nApproved by: {ISBET}") == [("proposed", None, "$500")]
