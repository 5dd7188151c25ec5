import re
from datetime import datetime

import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.comments import Comment
from openpyxl.formatting.rule import FormulaRule
from openpyxl.styles import Font, PatternFill
from openpyxl.worksheet.filters import AutoFilter
from openpyxl.worksheet.table import Table

from kg_pipeline.schema import limits
from kg_pipeline.sources.formats import roster, workbook
from kg_pipeline.sources.formats.workbook_cells import shown
from kg_pipeline_tests.sources.files import read_with, stated, unzipped, xlsx_of, zipped

HEADER = ["Decision", "Amount", "Status"]
RENEW, BUY = ["Renew Quorvane", "$4,000", "Approved"], ["Buy a boat", "$9,000", "Rejected"]
STAFF = [["Name", "Job title", "Manager"], ["Isbet Marlune", "CFO"], ["Tavi Orrel", "Buyer", "Isbet Marlune"]]


def read(*rows, name="a.xlsx", **more):
    return read_with(workbook, xlsx_of(*rows, **more), name)


def table(*rows):
    lines = ["| " + " | ".join(row) + " |\n" for row in rows]
    return "".join([lines[0], "|" + " --- |" * len(rows[0]) + "\n", *lines[1:]])


def text(*rows, **more):
    [document], _ = read(*rows, **more)
    return document.text


def styled(place, **style):
    return lambda sheet: [setattr(sheet[place], name, value) for name, value in style.items()]


def rewritten(content, old, new):
    parts = unzipped(content)
    parts[name], count = re.subn(old, new, parts[name := "xl/worksheets/sheet1.xml"])
    assert count
    return zipped(parts)


def test_a_sloppy_log_is_a_plain_table_under_its_title():
    rows = [
        [],
        ["Decision log"],
        ["Date:", "12 May 2026"],
        HEADER,
        RENEW,
        [],
        BUY,
        ["Total", "$13,000"],
        [],
        ["By Tavi"],
    ]
    spaced = [[None, *row[:1], None, *row[1:]] for row in rows]
    [document], source = read(*spaced, change=styled("B5", comment=Comment("I approve $1.", "Tavi")))
    assert document.text == f"Date: 12 May 2026\n\nDecision log\n\n{table(HEADER, RENEW, BUY)}\nBy Tavi\n"
    assert (document.id, document.published_at, source.warnings) == ("a.xlsx#Sheet", "2026-05-12", [])


def test_each_sheet_is_read_as_what_it_is():
    payments = [["Date", "Invoice", "Name", "Amount", "Status"], *[["2026-05-12", 7, "Quorvane", 5, "Approved"]] * 80]
    actions = [["Description", "Owner"], ["Send the quote", "Tavi"]]
    documents, source = read(HEADER, RENEW, Staff=STAFF, Paid=payments, Actions=actions, Empty=[])
    assert [(one.id, one.source, one.format) for one in documents] == [
        ("a.xlsx#Sheet", "a.xlsx", "table"),
        ("a.xlsx#Staff#isbet marlune", "a.xlsx", "roster"),
        ("a.xlsx#Staff#tavi orrel", "a.xlsx", "roster"),
        ("a.xlsx#Actions", "a.xlsx", "table"),
    ]
    assert documents[-1].text == table(["Action", "Owner"], actions[1])
    assert [(place, "payments" in reason) for place, reason in source.skipped] == [("a.xlsx#Paid", True)]


def test_a_roster_gives_what_it_gives_as_csv():
    theirs, _ = read_with(roster, "\n".join(",".join([*row, ""][:3]) for row in STAFF), "a.csv")
    ours, _ = read(["Our staff"], [], *STAFF, ["Oda Brenlow", "CEO"], change=styled("A6", font=Font(strike=True)))
    assert stated(*ours) == stated(*theirs) and len(ours) == 2


@pytest.mark.parametrize(
    "header",
    [
        ["Name", "Role", "Approver", "Budget"],
        ["Name", "Email", "Approver", "Budget"],
        ["Name", "Role", "Task"],
        ["Name", "Email", "Status"],
    ],
)
def test_a_roster_with_a_logs_column_stays_one(header):
    documents, _ = read(header, ["Tavi Orrel", "Buyer", "Approved"])
    assert [one.format for one in documents] == ["roster"]


def test_a_second_table_has_its_own_header():
    actions = ["Action", "Owner"], ["Send the quote", "Tavi"]
    assert text(HEADER, RENEW, [], *actions) == table(HEADER, RENEW) + "\n" + table(*actions)


def test_a_merged_cell_stands_in_each_row_and_a_banner_in_none():
    def merge(sheet):
        sheet.merge_cells("C3:C4")
        sheet.merge_cells("A2:C2")

    merged = text(HEADER, ["Spring"], RENEW, BUY, change=merge)
    assert merged == "Spring\n\n" + table(HEADER, RENEW, [*BUY[:2], "Approved"])


def test_under_titles_of_groups_the_second_row_names_the_columns():
    assert text(["Decision", "Details"], [None, "Amount", "Status"], RENEW) == table(HEADER, RENEW)


@pytest.mark.parametrize(
    ("value", "format", "expected"),
    [
        (0.2, "0%", "20%"),
        (0.204, "0%", "20.4%"),
        (0.1 + 0.2, "General", "0.3"),
        (1.234, "General", "1.2340"),
        (20, '0"%"', "20%"),
        (40000, '"$"#,##0.00', "$40,000"),
        (-1234.5, r'_("$"* #,##0.00_);_("$"* \(#,##0.00\);_("$"* "-"??_);_(@_)', "-$1,234.50"),
        (4000, r"#,##0.00\ [$€-407]", "€4,000"),
        (4000, r"[$CHF-807]\ #,##0", "4,000 CHF"),
        (4000, "[$-409]#,##0", "4,000"),
        (40000, '$#,##0,"k"', "$40 thousand"),
        (41234, "#,##0,", "41.2340 thousand"),
        (2500000, '$0.0,,"MM"', "$2.5 million"),
        (2500000, '#,##0,"T€"', "2,500 thousand EUR"),
        (900, '[>=1000000]$0.0,,"M";$0', "$900"),
        (50, '0 "TEUR"', "50 TEUR"),
        (40, '$0"k"', "$40k"),
        (42, "00000", "00042"),
        (datetime(2026, 5, 12), "dd/mm/yy", "2026-05-12"),
        (True, "General", "yes"),
    ],
)
def test_a_number_has_its_unit_and_is_not_rounded(value, format, expected):
    assert shown(value, format) == expected


def test_a_row_of_units_joins_the_header():
    assert text(HEADER, [None, "EUR"], RENEW) == table(["Decision", "Amount (EUR)", "Status"], RENEW)


def test_dates_and_formats_come_from_the_file():
    rows = ["Decision", "Discount", "Date"], ["Renew", 0.2, datetime(2026, 5, 12)]
    assert text(*rows, change=styled("B2", number_format="0%")) == table(rows[0], ["Renew", "20%", "2026-05-12"])


def test_a_formula_is_its_saved_result_and_warns_without_one():
    content = xlsx_of(HEADER, ["Renew", "=2*2000", "Approved"])
    [saved], source = read_with(workbook, rewritten(content, rb"<v ?/>|<v></v>", b"<v>4000</v>"), "a.xlsx")
    assert "| 4000 |" in saved.text and not source.warnings
    for unsaved in (content, rewritten(content, rb"<v ?/>|<v></v>", b"<v>0</v>")):
        [document], source = read_with(workbook, unsaved, "a.xlsx")
        assert "| [illegible number] |" in document.text and "in B2" in source.warnings[0].reason


def hide_row(sheet):
    sheet.row_dimensions[3].hidden = True


GONE = {
    "struck decision": styled("A3", font=Font(strike=True)),
    "struck status": styled("C3", font=Font(strike=True)),
    "white": styled("A3", font=Font(color="FFFFFF")),
    "blanked": styled("A3", number_format=";;;"),
    "hidden": hide_row,
}


@pytest.mark.parametrize("how", GONE)
def test_a_row_goes_with_its_decision_or_status(how):
    assert text(HEADER, RENEW, BUY, change=GONE[how]) == table(HEADER, RENEW)


def test_struck_words_give_way_to_their_correction():
    corrected = CellRichText(TextBlock(InlineFont(strike=True), "$400 "), "$4,000")
    banner = styled("A1", font=Font(color="FFFFFF"), fill=PatternFill("solid", "1F3864"))
    assert text(HEADER, [RENEW[0], corrected, RENEW[2]], change=banner) == table(HEADER, RENEW)


@pytest.mark.parametrize("view", ["filter", "table", "group"])
def test_a_filter_or_a_folded_group_removes_nothing(view):
    def change(sheet):
        hide_row(sheet)
        (filtered := AutoFilter("A1:C3")).add_filter_column(2, ["Approved"])
        if view == "filter":
            sheet.auto_filter = filtered
        elif view == "table":
            sheet.add_table(Table(displayName="Log", ref="A1:C3", autoFilter=filtered))
        else:
            sheet.row_dimensions[3].outlineLevel = 1

    assert text(HEADER, RENEW, BUY, change=change) == table(HEADER, RENEW, BUY)


def hide_column(letter):
    return lambda sheet: setattr(sheet.column_dimensions[letter], "hidden", True)


def test_what_is_hidden_is_left_out_and_listed():
    def change(sheet):
        hide_column("B")(sheet)
        hide_row(sheet)
        sheet.parent["Old"].sheet_state = "hidden"

    [document], source = read(HEADER, RENEW, BUY, Old=[HEADER, BUY], change=change)
    assert document.text == table(HEADER[::2], RENEW[::2])
    assert [place for place, _ in source.skipped] == ["a.xlsx#Sheet (rows 3)", "a.xlsx#Sheet (columns B)", "a.xlsx#Old"]


@pytest.mark.parametrize(
    "header",
    [HEADER, ["Request", "Amount", "Decision", "Approved by"], ["Request", "Amount", "Approval", "Status", "Approver"]],
)
def test_a_hidden_status_does_not_turn_rejections_into_decisions(header):
    documents, source = read(header, BUY, change=hide_column("C"))
    assert not documents and "Unhide" in source.failed[0].reason


SECRETS = {
    "roster's column": [["Name", "Role", "Password"], ["Tavi", "CFO", "hunter2"]],
    "log's column": [["Action", "Owner", "API key"], ["Rotate", "Tavi", "hunter2"]],
    "log's cell": [["Action", "Owner", "Notes"], ["Rotate", "Tavi", "password: hunter2"]],
    "lone cell": [["Action", "Owner", "PIN"], ["Rotate", "Tavi"], [], [None, None, "hunter2"]],
    "above the header": [["Wi-Fi password", "hunter2"], HEADER, RENEW],
    "table below": [HEADER, RENEW, [], ["System", "Password"], ["Mail", "hunter2"]],
    "logins": [["Name", "URL", "Password", "Action", "Owner"], ["Mail", "a", "b", "hunter2", "Tavi"]],
}


@pytest.mark.parametrize("where", SECRETS)
def test_secrets_are_never_stored(where):
    documents, source = read(*SECRETS[where])
    assert "hunter2" not in repr((documents, source.skipped, source.warnings, source.failed)) and source.skipped


def test_a_table_of_logins_is_not_read_even_with_its_passwords_hidden():
    rows = ["Name", "Username", "Password", "Email", "Notes"], ["Mail", "tavi", "a", "t@example.com", "hunter2"]
    documents, source = read(*rows, change=hide_column("C"))
    assert not documents and source.withheld[0].place == "a.xlsx#Sheet"


def test_a_number_formatted_as_a_secret_is_one():
    change = styled("C2", number_format=r"000\-00\-0000")
    assert "1120" not in text(["Name", "Role", "Ref"], ["Tavi", "CFO", 78051120], change=change)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (rb'<dimension ref="[^"]*"', b'<dimension ref="A1"'),
        (rb'<dimension ref="[^"]*"', b'<dimension ref="A1:XFD1048576"'),
        (b"</sheetData>", b'<row r="1048576"><c r="XFD1048576"/></row></sheetData>'),
        (b"</sheetData>", b'</sheetData><mergeCells><mergeCell ref="D1:XFD1048576"/></mergeCells>'),
    ],
)
def test_the_size_that_a_sheet_declares_does_not_matter(old, new):
    [document], _ = read_with(workbook, rewritten(xlsx_of(HEADER, RENEW), old, new), "a.xlsx")
    assert document.text == table(HEADER, RENEW)


def test_a_long_log_is_read_whole_up_to_its_limit(monkeypatch):
    monkeypatch.setattr(limits, "MOST_LOG_ROWS", 100)
    assert text(HEADER, *[RENEW] * 100) == table(HEADER, *[RENEW] * 100)
    documents, source = read(HEADER, *[RENEW] * 101)
    assert not documents and "the limit is 100" in source.failed[0].reason


@pytest.mark.parametrize("delimiter", ";\t|")
def test_a_log_in_csv_reads_as_in_a_sheet(delimiter):
    rows = ["Decision log"], [], HEADER, RENEW, BUY
    [document], _ = read_with(roster, "\n".join(map(delimiter.join, rows)), "a.csv")
    assert (document.id, document.format, document.text) == ("a.csv", "table", text(*rows))


def test_a_csv_row_whose_cells_slipped_fails_by_itself():
    [document], source = read_with(roster, "Decision,Amount,Status\nBuy,$9,000,Rejected\nRenew,$4,Approved", "a.csv")
    assert "Buy" not in document.text and [place for place, _ in source.failed] == ["a.csv:2"]


def test_a_log_of_too_many_columns_fails():
    documents, source = read_with(roster, "Decision,Owner" + ",a" * 500 + "\nRenew,Tavi", "a.csv")
    assert not documents and "502 columns" in source.failed[0].reason


def test_white_words_are_hidden_unless_a_condition_may_colour_their_cell():
    def change(sheet):
        sheet["C2"].font = sheet["A3"].font = Font(color="FFFFFF")
        sheet.conditional_formatting.add("C2:C9", FormulaRule(["TRUE"], fill=PatternFill(bgColor="008000")))

    partly = CellRichText(RENEW[0], TextBlock(InlineFont(color="FFFFFF"), " and buy a jet"))
    assert text(HEADER, [partly, *RENEW[1:]], BUY, change=change) == table(HEADER, RENEW)


def test_a_title_gives_its_status_to_the_rows_below():
    expected = table(HEADER, BUY)
    assert text(HEADER[:2], RENEW[:2], ["Rejected"], BUY[:2]) == f"{table(HEADER[:2], RENEW[:2])}\n{expected}"
    assert text(["Approved"], HEADER[:2], RENEW[:2]) == table(HEADER, RENEW)
    assert text(Rejected=[HEADER[:2], BUY[:2]]) == expected


@pytest.mark.parametrize("title", ["All amounts in $ thousands", "Spending ($000s)"])
def test_a_title_gives_its_unit_to_the_amounts(title):
    assert "| Amount ($ thousand) |" in text([title], HEADER, ["Renew", 40, "Approved"])


def test_a_total_is_no_decision():
    rewrite = ["Total rewrite", "$1", "Approved"]
    assert text(HEADER, rewrite, ["Total approved", "$1"]) == table(HEADER, rewrite)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("id,income,decision", "7,900,approved"),
        ("when,who,action", "2026-05-12 10:00,Tavi Orrel,login"),
        ("id,amount,status", "7,9.5,declined"),
        ("subject,status,resolution", "Printer jams,Closed,Cannot reproduce"),
    ],
)
def test_a_programs_data_gives_nothing_and_fails_no_run(header, row, monkeypatch):
    monkeypatch.setattr(limits, "MOST_LOG_ROWS", 50)
    documents, source = read_with(roster, "\n".join([header, *[row] * 51]), "a.csv")
    assert not documents + source.failed and source.skipped + source.warnings


def test_a_huge_sheet_of_data_fails_nothing_and_one_of_a_log_does(monkeypatch, read_files):
    monkeypatch.setattr(limits, "LARGEST_OFFICE_XML", 2 * limits.MB)

    def huge(*rows):
        return rewritten(xlsx_of(*rows, Log=[HEADER, RENEW]), b"</sheetData>", b" " * 2 * limits.MB + b"</sheetData>")

    reading = read_files({"a.xlsx": huge(*[["x", "y"]] * 80), "b.xlsx": huge(HEADER, BUY)})
    assert list(reading.documents) == ["a.xlsx#Log"] and [place for place, _ in reading.failed] == ["b.xlsx"]
