import pytest

from kg_pipeline.sources.formats import web_page
from kg_pipeline.text.numerals import ILLEGIBLE
from kg_pipeline_tests.extract.reading import found_in
from kg_pipeline_tests.folders import rule
from kg_pipeline_tests.sources.files import read_with, xlsx_of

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
        ("Cost $k | Notes", "$40 |", "$40 thousand"),
        ("Amount in k€ | Notes", "40 |", "€40 thousand"),
        ("Amount (kEUR) | Notes", "40 |", "40 thousand EUR"),
        ("Amount (EUR '000) | Notes", "40 |", "40 thousand EUR"),
        ("Amount (EUR) | Notes", "12.5k |", "12.5 thousand EUR"),
        ("Amount ($MM) | Notes", "4 |", "$4 million"),
        ("Cost ($/m) | Notes", "40 |", "$40"),
        ("Amount (EUR, net) | Notes", "40 |", "40 EUR"),
        ("Amount (cents) | Notes", "123,456 |", "1234.56"),
        ("amount_cents | Currency", "50 | EUR", "0.50 EUR"),
        ("Cost (USD cents) | Notes", "4000 |", "40.00 USD"),
        ("Cost (dollars and cents) | Notes", "$40.50 |", "$40.50"),
        ("Amount (cents) | Notes", "12.5 |", ILLEGIBLE),
        ("Amount | Notes", "#REF! |", ILLEGIBLE),
        ("Price | Total", "$40 | #N/A", ILLEGIBLE),
        ("Estimated cost | Notes", "$40 |", "$40"),
        ("Price | Total", "$40 | $400", "$400"),
        ("Budget | Cost", "$9,000 | $40", "$40"),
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
    rows += [["Lease a van", "#REF!", "Approved", ISBET], ["Rent a hall", "=2*2000", "Approved", ISBET]]
    (workspace.path / "a.xlsx").write_bytes(xlsx_of(*rows))
    workspace.write("rules/a.rules", rule("amount > 10000"))
    assert workspace.run().ok
    found = [(one["amount"], one["polarity"], one["approved_by"], one["outcome"]) for one in workspace.decisions()]
    flagged = [(amount, "affirmed", ISBET, "FLAG") for amount in (40000, None, None)]
    assert sorted(found, key=str) == sorted([(9000, "proposed", None, "PASS"), *flagged], key=str)


@pytest.mark.parametrize(
    ("header", "row", "polarity"),
    [
        ("Status", "Approved by legal, pending CFO", "proposed"),
        ("Status", "Approved?", "proposed"),
        ("Status", "Approved, then revoked", "denied"),
        ("Status", "Closed - rejected", "denied"),
        ("Status", "Approved (was rejected)", "affirmed"),
        ("Status", "Approved, awaiting invoice", "affirmed"),
        ("Status", "3. Conditionally approved", "affirmed"),
        ("Status", "Never approved", "proposed"),
        ("Approved", "✅", "affirmed"),
        ("Status | Approved by", f"TBD | {ISBET}", "proposed"),
        ("Status | Finance approval", "Approved | Rejected", "denied"),
        ("Status | Approval", "Open | Approved", "affirmed"),
        ("Status | Approved by", "| Pending", "proposed"),
        ("Approved by", f"Rejected by {ISBET}", "denied"),
        ("Approved by | Result", f"{ISBET} | Rejected", "denied"),
        ("Approved by | Rejected", f"{ISBET} | Yes", "denied"),
        ("Approved by | Rejected", f"{ISBET} | No", "affirmed"),
        ("Approved by | Payment", f"{ISBET} | Pending", "affirmed"),
        ("Approved by | Done", f"{ISBET} | No", "affirmed"),
        ("Action | Owner | Status", f"Send the order | {ISBET} | Pending approval", "proposed"),
    ],
)
def test_a_row_is_a_yes_only_if_no_cell_objects(header, row, polarity):
    assert [one["polarity"] for one in decisions(f"Decision | {header}", f"Renew Quorvane | {row}")] == [polarity]


def test_a_request_whose_decision_waits_is_a_proposal():
    [one] = decisions("Request | Decision", "A boat | Pending legal review")
    assert (one["text"], one["polarity"]) == ("A boat", "proposed")


@pytest.mark.parametrize(
    ("header", "cell", "expected"),
    [("Owner", ISBET, None), ("Approver", "CFO", "CFO"), ("Approver", "Grant Orrel", "Grant Orrel")],
)
def test_the_approver_is_whom_that_column_names(header, cell, expected):
    [one] = decisions(f"Request | Status | {header}", f"A boat | Approved | {cell}")
    assert one["approved_by"] == expected


def test_a_verdicts_word_is_none_in_a_decision_or_in_a_table_of_something_else():
    assert [one["text"] for one in decisions("Decision | Owner", f"Launch postponed | {ISBET}")] == ["Launch postponed"]
    assert not decisions("Code | Meaning | Rejected", "403 | Declined | 12")


def test_a_second_table_has_its_own_columns():
    first = "| Decision | Amount |\n| --- | --- |\n| A van | $900 |\n"
    second = "| Request | Status | Amount |\n| --- | --- | --- |\n| A boat | Rejected | $9,000 |\n"
    found = [(one["polarity"], one["quantitative_data"]) for one in found_in(f"{first}\n{second}", "decisions")]
    assert found == [("affirmed", "$900"), ("denied", "$9,000")]


@pytest.mark.parametrize("title", ["## {}", "**{}**", "{}"])
@pytest.mark.parametrize(
    ("words", "header", "row", "polarity"),
    [
        ("Rejected", "Decision", "Buy a boat", "denied"),
        ("Rejected requests", "Request | Approved by", f"Buy a boat | {ISBET}", "denied"),
        ("Withdrawn", "Decision", "Buy a boat", "denied"),
        ("Pending", "Request", "Buy a boat", "proposed"),
        ("Pending", "Decision | Approved by", f"Buy a boat | {ISBET}", "proposed"),
        ("Proposals", "Request | Status", "Buy a boat | Approved", "affirmed"),
    ],
)
def test_a_title_gives_its_status_to_rows_that_have_none(title, words, header, row, polarity):
    note = f"{title.format(words)}\n\n| {header} | Amount |\n| --- | --- |\n| {row} | $900 |\n"
    assert [(one["polarity"], one["quantitative_data"]) for one in found_in(note, "decisions")] == [(polarity, "$900")]


@pytest.mark.parametrize("form", ["markdown", "html"])
@pytest.mark.parametrize(
    ("row", "amounts"),
    [
        (["~~A boat~~", "$900", "Approved"], []),
        (["A boat", "$900", "~~Approved~~"], []),
        (["A boat", "$900", "~~Pending~~ Approved"], ["$900"]),
        (["A boat", "~~$900~~", "Approved"], [None]),
    ],
)
def test_a_row_goes_with_its_request_or_status(form, row, amounts):
    rows = [["Request", "Amount", "Status", "Approved by"], [*row, ISBET], ["A van", "$5", "Approved", ISBET]]
    if form == "html":
        cells = "".join(f"<tr><td>{'<td>'.join(one)}" for one in rows).replace("~~", "<s>", 1).replace("~~", "</s>")
        [document], _ = read_with(web_page, f"<table>{cells}</table>", "a.html")
        found = found_in(document, "decisions")
    else:
        found = decisions(*map(" | ".join, rows))
    assert [one["quantitative_data"] for one in found] == [*amounts, "$5"]
