import json

import pytest

from kg_pipeline.sources.files import UnreadableError
from kg_pipeline.sources.formats import roster
from kg_pipeline_tests.sources.files import read_with, stated

STAFF = "Name,Job Title,Cost Centre\nIsbet Marlune,CFO,Tørvik\nTavi Orrel,Sales lead,\n"


def read(content):
    return read_with(roster, content, "staff.csv")


def described(content):
    return {name: (one.type, json.loads(one.properties or "{}")) for name, one in stated(*read(content)[0])[0].items()}


@pytest.mark.parametrize(
    "content",
    [
        STAFF,
        *(STAFF.replace(",", delimiter) for delimiter in (";", "\t", "|", ", ")),
        "sep=~\n" + STAFF.replace(",", "~"),
        "Staff, May 2026\n\n" + STAFF.replace("\n", "\n,,\n"),
        "Company,Quorvane\n" + STAFF,
        "Who,,Money\n" + STAFF,
        STAFF.replace("\n", "\r\n").encode("utf-16"),
        STAFF.encode("utf-8-sig"),
        f"```csv\n{STAFF}```\n",
        STAFF.replace("Sales lead", '"Sales\nlead"'),
        STAFF.replace("Name,Job Title,Cost Centre", "FULL NAME,title,costCentre"),
        "Last name,First name,Role,cost_centre\nMarlune,Isbet,CFO,Tørvik\nOrrel,Tavi,Sales lead,N/A",
    ],
)
def test_a_row_is_an_entity_with_properties_however_the_file_was_saved(content):
    assert described(content) == {
        "Isbet Marlune": ("person", {"role": "CFO", "cost_centre": "Tørvik"}),
        "Tavi Orrel": ("person", {"role": "Sales lead"}),
    }


def test_columns_give_types_ids_aliases_and_relations():
    documents, _ = read(
        "id,name,type,aliases,reports to,company\n"
        "E1,Isbet Marlune,,Izzy; IM,,Quorvane\nE2,Tavi Orrel,,,E1,\nC1,Quorvane,Company,,,\n"
    )
    mentions, relations = stated(*documents)
    assert relations == {
        ("manual", "Isbet Marlune", "WORKS_AT", "Quorvane"),
        ("manual", "Tavi Orrel", "REPORTS_TO", "Isbet Marlune"),
    }
    assert documents[0].text[mentions["IM"].start : mentions["IM"].end] == "IM"
    assert mentions["IM"].same_as == "Isbet Marlune"
    assert stated(documents[2])[0]["Quorvane"].type == "organization"


def test_row_numbers_do_not_merge_entities_of_different_files():
    assert described("id,name\n1,Quorvane\n")["Quorvane"][1] == {"roster_id": "1"}
    assert [one.id for one in read("id,name\n1,Tavi\n2,Tavi\n")[0]] == ["staff.csv#tavi (1)", "staff.csv#tavi (2)"]


def test_rows_that_disagree_give_both_values_so_that_no_rule_trusts_either():
    twice = STAFF + "Tavi Orrel,CFO,\n"
    assert described(twice)["Tavi Orrel"][1] == {"role": ["Sales lead", "CFO"]}
    assert "line 3" in read(twice)[1].warnings[0].reason


def test_editing_or_moving_a_row_changes_no_other_document():
    edited = STAFF.replace("Isbet Marlune,CFO", "Oda Brenn,CTO,\nIsbet Marlune,CEO")
    before, after = ({one.version for one in read(text)[0]} for text in (STAFF, edited))
    assert len(before & after) == 1


def test_ragged_and_nameless_rows_are_named_by_line():
    documents, source = read('name,role\n"Isbet\nMarlune",CFO\nOrrel, Tavi,CTO\nOda Brenn\n,CEO\n')
    assert [one.title for one in documents] == ["Isbet Marlune", "Oda Brenn"]
    assert [one.place for one in source.failed] == ["staff.csv:4"]
    assert [one.place for one in source.warnings] == ["staff.csv:5", "staff.csv:6"]


def test_an_unclosed_quote_fails_with_its_line():
    with pytest.raises(UnreadableError, match="never closes") as raised:
        read(STAFF.replace("CFO", '"CFO'))
    assert raised.value.line == 2


@pytest.mark.parametrize("content", ["date,customer,amount\n2026-05-12,Quorvane,7\n", "day,kind\n1,x\nmember,y\n"])
def test_a_table_with_no_name_column_is_skipped(content):
    documents, source = read(content)
    assert not documents
    assert "no name column" in source.skipped[0].reason


@pytest.mark.parametrize(
    "header, row, reason",
    [
        ("name,url,username,password,note", "Bank,https://a.example,tavi,x,", "passwords"),
        ('"url","username","password","httpRealm"', "https://a.example,tavi,x,", "no name column"),
        ("folder,type,name,notes,login_uri,login_username,login_password", ",login,Bank,,a,tavi,x", "passwords"),
        ("url,username,password,totp,extra,name,grouping,fav", "a,tavi,x,,,Bank,,0", "passwords"),
        ("Title,Url,Username,Password,OTPAuth", "Bank,a,tavi,x,", "no name column"),
        ("Account;Login Name;Password;Web Site;Comments", "Bank;tavi;x;a;", "passwords"),
        ("type,name,url,email,username,password,note,totp", "login,Bank,a,t@a.example,tavi,x,,", "passwords"),
        ("name,url,username,password,full_name,email,type", "Bank,a,tavi,x,,,password", "passwords"),
        ("Name,Password", "Bank,x", "nothing says"),
        ("Name,Type,SKU,Price,Company", "Valve,part,V1,4,Quorvane", "goods"),
        ("Date,Name,Type,Amount,From Email Address", "2026-05-12,Tavi Orrel,Vendor,4,t@a.example", "payments"),
        ("Account name,Balance", "Savings,4", "nothing says"),
        ("name,type,size", "a.txt,file,4", "nothing says"),
        ("id,name", "1,Red", "nothing says"),
    ],
)
def test_a_table_of_other_things_is_skipped_with_the_reason(header, row, reason):
    documents, source = read_with(roster, f'{header}\n{row}\n"never closed', "export.csv")
    assert not documents and reason in source.skipped[0].reason and source.withheld[0].place == "export.csv"


@pytest.mark.parametrize(
    "name, content",
    [
        ("a.csv", "name,E-mail\nTavi,t@a.example"),
        ("a.csv", "Company name,City\nTavi,Essary"),
        ("a.csv", "name,type,city\nTavi,Organisation,Essary"),
        ("a.csv", "name,type\nTavi,vessel"),
        ("a.csv", "name,type,price,Entity type\nTavi,sloop,4,vessel"),
        ("a.csv", "name,role,username,password\nTavi,CFO,tavi,x"),
        ("Our people 2026.csv", "name,city\nTavi,Essary"),
    ],
)
def test_a_table_that_says_what_it_lists_is_a_roster(name, content):
    assert [one.title for one in read_with(roster, content, name)[0]] == ["Tavi"]


@pytest.mark.parametrize(
    "column, value",
    [
        *((name, "hunter2") for name in ("PASSWORD", "Pass word", "pwd", "Passwort", "Contraseña", "apiKey", "S.S.N.")),
        *((name, "hunter2") for name in ("API-KEY", "Door PIN", "Card #", "cc_number", "I.B.A.N", "2FA", "SS#")),
        *((name, "hunter2") for name in ("Recovery codes", "Slack token", "client_secret", "Social Security No.")),
        ("Notes", "pay to GB82 WEST 1234 5698 7654 32"),
        ("Notes", "000-12-3456"),
        ("", "4111 1111 1111 1111"),
    ],
)
def test_a_secret_is_left_out_and_its_column_is_named(column, value):
    documents, source = read(f"Name,{column},Role\nTavi Orrel,{value},CFO\n")
    assert documents == read("Name,Role\nTavi Orrel,CFO\n")[0]
    assert "secret" in source.skipped[0].reason and value not in str(source.skipped)


def test_a_column_that_only_sounds_like_a_secret_is_kept():
    kept = {"secretary": "Oda", "key_account": "x", "shipping": "x", "phone": "555-010-4477", "vat": "SE123456789001"}
    assert described(f"name,{','.join(kept)}\nTavi,{','.join(kept.values())}")["Tavi"][1] == kept


def test_a_secret_named_in_a_second_row_of_the_header_is_left_out():
    assert described("Name,Role,Portal,\n,,User,Password\nTavi,CFO,t,x\n")["Tavi"][1] == {"role": "CFO", "portal": "t"}


def test_a_short_row_cannot_shift_a_secret_into_another_column():
    documents, source = read("name,role,password\nTavi,hunter2\nOda,CFO,x\n")
    assert [one.title for one in documents] == ["Oda"] and source.failed[0].place == "staff.csv:2"


def test_a_password_in_a_note_or_under_another_name_is_not_stored(read_files):
    table = "Name,Role,Notes,Initial login\nOda Brenlow,CFO,VPN password: hunter2,hunter3\n"
    (document,) = read_files({"staff.csv": table}).documents.values()
    assert "CFO" in document.text and "hunter" not in document.text
