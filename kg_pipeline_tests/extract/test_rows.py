import pytest

from kg_pipeline_tests.extract.reading import found_in
from kg_pipeline_tests.folders import rule
from kg_pipeline_tests.sources.files import xlsx_of

ISBET = "Isbet Marlune"


def decisions(header, *rows):
    lines = [header, "|".join("-" for _ in header.split("|")), *rows]
    return found_in("\n".join(f"| {line} |" for line in lines), "decisions")


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        ("Approved with conditions", ("APPROVES", "affirmed", ISBET)),
        ("Not approved", ("REJECTS", "denied", None)),
        ("Proposed", ("APPROVES", "proposed", None)),
        ("Pending approval", ("APPROVES", "proposed", None)),
        ("Ask legal", ("APPROVES", "proposed", None)),
        ("", ("APPROVES", "proposed", None)),
        ("On hold", ("DEFERS", "affirmed", None)),
        ("Withdrawn", ("APPROVES", "denied", None)),
    ],
)
def test_a_rows_status_says_what_became_of_it(status, expected):
    [one] = decisions(
        "Decision | Amount | Status | Approver", f"Approve a refund for Quorvane | $900 | {status} | {ISBET}"
    )
    assert (one["relation_type"], one["polarity"], one["approved_by"]) == expected
    assert (one["tgt"], one["quantitative_data"]) == ("Quorvane", "$900")


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        ("Cost (EUR) | Notes", "3000 | 12 seats", "3000 EUR"),
        ("Amount | Currency", "3000 | GBP", "3000 GBP"),
        ("Amount | Approved amount", "$900 | $500", "$500"),
        ("Discount % | Notes", "25 |", "25%"),
        ("Discount | Notes", "0.2 |", "20%"),
        ("Cost ($k) | Notes", "40 |", "$40 thousand"),
    ],
)
def test_a_figure_comes_from_its_column(header, row, expected):
    [one] = decisions(f"Decision | Approved by | {header}", f"Renew Quorvane | {ISBET} | {row}")
    assert (one["quantitative_data"], one["approved_by"]) == (expected, ISBET)


def test_the_decision_may_be_only_the_verdict_on_a_request():
    found = decisions("Request | Decision | Date", "A boat | Declined | 2026-05-12", "A van | Approved | 2026-05-13")
    expected = [("A boat", "denied", "2026-05-12"), ("A van", "affirmed", "2026-05-13")]
    assert [(one["text"], one["polarity"], one["decided_at"]) for one in found] == expected


def test_a_label_decides_only_what_is_listed_under_it():
    assert [one["text"] for one in found_in("Approved\n\n- Laptops, $900", "decisions")] == ["Laptops, $900"]


def test_rules_judge_a_sheet_by_its_amounts(workspace):
    rows = [["Decision log"], ["Kept by Tavi"], ["Decision", "Amount", "Status", "Approved by"]]
    rows += [["Renew Quorvane", 40000, "Approved", ISBET], ["Buy a boat", 9000, "Proposed"]]
    (workspace.path / "a.xlsx").write_bytes(xlsx_of(*rows))
    workspace.write("rules/a.rules", rule("amount > 10000"))
    assert workspace.run().ok
    found = [(one["amount"], one["polarity"], one["approved_by"], one["outcome"]) for one in workspace.decisions()]
    assert sorted(found) == [(9000, "proposed", None, "PASS"), (40000, "affirmed", ISBET, "FLAG")]
