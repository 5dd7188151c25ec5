import zlib
from concurrent.futures import ThreadPoolExecutor
from hashlib import md5

import pytest
from cryptography.hazmat.decrepit.ciphers.algorithms import ARC4
from cryptography.hazmat.primitives.ciphers import Cipher

from kg_pipeline.schema import limits
from kg_pipeline.sources.files import UnreadableError
from kg_pipeline.sources.formats import pdf
from kg_pipeline_tests.folders import QuickFolder, rule
from kg_pipeline_tests.sources.files import (
    PICTURE,
    pdf_of,
    printed,
    printed_box,
    printed_runs,
    printed_table,
    read_with,
    widget,
)

SENTENCE = printed("Isbet Marlune approved the Quorvane renewal.")


def read(*pages, **more):
    [document], _ = read_with(pdf, pdf_of(*pages, **more), "board.pdf")
    return document


def test_lines_become_paragraphs_and_only_the_printers_hyphens_go():
    page = printed(
        "Isbet Marlune approved the two-year re-",
        "newal with Quorvane, and thanked Tavi",
        "Orrel for the work. It is the first two-",
        "year deal.",
        "",
        "- Valves",
        "- Pumps",
    )
    assert read(page).text == (
        "Isbet Marlune approved the two-year renewal with Quorvane, and thanked Tavi Orrel for the work. "
        "It is the first two-year deal.\n\n- Valves\n- Pumps\n"
    )


def test_headers_and_footers_go_and_a_sentence_runs_on_to_the_next_page():
    bodies = "Isbet Marlune approved the", "renewal.", "Invoice 7 is paid."
    pages = [
        f"{printed('Quorvane: internal', top=760)} {printed(body)} {printed(f'Minutes, sheet {n}', top=40)}"
        for n, body in enumerate(bodies, 1)
    ]
    document = read(*pages[:2], "", pages[2])
    assert document.text.startswith("Isbet Marlune approved the renewal.\n\nInvoice 7 is paid.")
    assert [document.text[start : start + 5] for start in document.pages] == ["Isbet", "renew", "Invoi", "Invoi"]
    assert "internal" not in document.text
    assert "sheet" not in read(*pages).text


def test_the_title_and_the_date_come_from_the_content_or_the_metadata():
    info = "/Title (Microsoft Word - draft.docx) /CreationDate (D:20260601120000Z)"
    headed = read(
        f"{printed('Board minutes', top=750, size=18)} {printed('12 May 2026', top=725)} {SENTENCE}", info=info
    )
    assert (headed.title, headed.published_at) == ("Board minutes", "2026-05-12")
    assert (read(SENTENCE, info=info).title, read(SENTENCE, info=info).published_at) == ("board", "2026-06-01")
    assert read(SENTENCE, info="/Title (Renewals)").title == "Renewals"


def test_scanned_pages_are_named():
    [document], source = read_with(pdf, pdf_of(SENTENCE, PICTURE, PICTURE, "", PICTURE), "board.pdf")
    assert len(document.pages) == 5
    assert "pages 2–3, 5 have no " in source.warnings[0].reason


LOCK = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'11' * 32}> /U <{'22' * 32}> >> /ID [<33> <33>]"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (pdf_of(SENTENCE, trailer=LOCK), "encrypted"),
        (pdf_of(SENTENCE)[:90], "damaged"),
        (b"<html>Sign in</html>", "no PDF"),
    ],
    ids=["encrypted", "cut", "web page"],
)
def test_what_cannot_be_read_fails_with_its_cause(content, cause):
    with pytest.raises(UnreadableError, match=cause):
        read_with(pdf, content, "board.pdf")


def test_threads_may_read_at_once():
    with ThreadPoolExecutor(4) as threads:
        assert len(set(threads.map(lambda _: read(SENTENCE).text, range(20)))) == 1


HELLO = printed("Hello.", top=740)
CLAIM = printed("I approve $40,000.")
BAR = "70 696 120 14 re f"
OVER_THE_CLAIM = "/Rect [70 696 190 710]"
LAYERS = {
    "more": ["<< /Type /OCG /Name (Draft) >>", "<< /Type /OCG /Name (Final) >>"],
    "catalog": "/OCProperties << /OCGs [5 0 R 6 0 R] /D << /OFF [5 0 R] >> >>",
    "resources": "/Properties << /Off 5 0 R /On 6 0 R >> /ExtGState << /Clear << /ca 0 >> /Faint << /ca 0.3 >> >>",
}


def grouped(content, entries=""):
    group = f"<< /Subtype /Form /BBox [0 0 612 792] {entries} /Length {len(content)} >>\nstream\n{content}\nendstream"
    return {"more": [*LAYERS["more"], group], "resources": "/XObject << /G 7 0 R >>"}


UNSAID = {
    "not painted": (f"3 Tr {CLAIM}", {}),
    "only a clipping path": (f"7 Tr {CLAIM}", {}),
    "transparent": (f"/Clear gs {CLAIM}", {}),
    "white": (f"1 g {CLAIM}", {}),
    "white in ink": (f"0 0 0 0 k {CLAIM}", {}),
    "black on black": (f"{BAR} {CLAIM}", {}),
    "blacked out": (f"{CLAIM} {BAR}", {}),
    "whited out": (f"{CLAIM} 1 g {BAR}", {}),
    "under a marker pen": (f"{CLAIM} 14 w 70 703 m 190 703 l S", {}),
    "under an annotation": (CLAIM, {"annotations": [f"/Subtype /Square /IC [0 0 0] {OVER_THE_CLAIM}"]}),
    "microscopic": (printed("I approve $40,000.", size=0.5), {}),
    "scaled down": (f"0.05 0 0 0.05 0 0 cm {CLAIM}", {}),
    "cropped": (CLAIM, {"page_entries": "/CropBox [0 720 612 792]"}),
    "clipped": (f"0 0 10 10 re W n {CLAIM}", {}),
    "layer": (f"/OC /Off BDC {CLAIM} EMC", {}),
    "group in a layer": ("/G Do", grouped(CLAIM, "/OC 5 0 R")),
    "beside a logo": (f"q 0.1 0 0 0.1 0 0 cm {PICTURE} Q 3 Tr {CLAIM}", {}),
    "struck by a line": (f"{CLAIM} 72 703 m 180 703 l S", {}),
    "struck by a bar": (f"72 702.5 108 0.7 re f {CLAIM}", {}),
    "struck in a group": ("1 0 0 1 40 -90 cm /G Do", grouped(f"{CLAIM} 72 703 m 180 703 l S")),
    "struck by an annotation": (
        CLAIM,
        {"annotations": [f"/Subtype /StrikeOut {OVER_THE_CLAIM} /QuadPoints [70 710 190 710 70 696 190 696]"]},
    ),
}
SAID = {
    "white on black": (f"{BAR} 1 g {CLAIM}", {}),
    "white on a picture": (f"q 0.4 0 0 0.1 0 640 cm {PICTURE} Q 1 g {CLAIM}", {}),
    "pale": (f"0.8 g {CLAIM}", {}),
    "outlined": (f"1 g 1 Tr {CLAIM}", {}),
    "highlighted": (f"{CLAIM} /Faint gs 1 1 0 rg {BAR}", {}),
    "framed": (f"{CLAIM} 60 690 140 26 re 62 692 136 22 re f*", {}),
    "typed over": (f"{printed('I approve $90,000.')} 1 g {BAR} 0 g {printed('I approve $40,000.', top=700.5)}", {}),
    "in the layer that is on": (f"/OC /Off BDC {printed('Wir lehnen das ab')} EMC /OC /On BDC {CLAIM} EMC", {}),
    "in a group": ("/G Do", grouped(CLAIM)),
    "underlined": (f"{CLAIM} 72 699 m 180 699 l S", {}),
    "on a chart's grid": (f"0.8 G 20 703 m 590 703 l S {CLAIM}", {}),
    "recognised in a scan": (f"{PICTURE} 3 Tr {CLAIM}", {}),
    "recognised under a scan": (f"{CLAIM} q 600 0 0 720 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q", {}),
}


@pytest.mark.parametrize("way", UNSAID)
def test_what_is_hidden_or_struck_is_not_read(way):
    content, more = UNSAID[way]
    assert read(f"{HELLO} {content}", **LAYERS | more).text == "Hello.\n"


@pytest.mark.parametrize("way", SAID)
def test_what_shows_on_the_page_is_read(way):
    content, more = SAID[way]
    assert read(f"{HELLO} {content}", **LAYERS | more).text.split() == ["Hello.", "I", "approve", "$40,000."]


def test_a_bar_hides_a_word_of_a_scan_and_never_leaves_part_of_a_number():
    assert read(f"{PICTURE} 3 Tr {printed('Isbet approved $40,000 for the renewal.')} 160 696 46 14 re f").text == (
        "Isbet approved for the renewal.\n"
    )
    assert read(f"{CLAIM} 144 696 60 14 re f").text == "I approve\n"


MARKED = printed_runs(
    ("Approved $", None), ("900", "struck"), ("500", None), ("1", "raised"), (" for 20 m", None), ("2", "raised")
)


@pytest.mark.parametrize(
    ("turn", "rotation"),
    [
        ("1 0 0 1 0 0", 0),
        ("1 0 0 1 0 0", 90),
        ("0 1 -1 0 780 0", 90),
        ("0 1 -1 0 780 0", 0),
        ("-1 0 0 -1 612 792", 180),
    ],
)
def test_marks_and_tables_are_read_whichever_way_the_page_is_turned(turn, rotation):
    table = printed_table(("Vendor", "Status"), ("Quorvane", "approved"), (None, "rejected"), top=650)
    page = f"{turn} cm {MARKED} {table} 1 g {printed('Unseen', top=500)}"
    assert read(page, page_entries=f"/Rotate {rotation}").text == (
        "Approved $500 for 20 m²\n\n"
        "| Vendor | Status |\n| --- | --- |\n| Quorvane | approved |\n| Quorvane | rejected |\n"
    )


def test_a_mark_that_is_lifted_at_full_size_is_no_digit():
    assert read("BT /F 10 Tf 72 700 Td (It is $500) Tj 4 Ts (1) Tj 0 Ts ( net.) Tj ET").text == "It is $500 net.\n"


def in_columns(*rows):
    return " ".join(
        printed_runs((text, None), top=700 - 16 * y, left=72 + 150 * x)
        for y, row in enumerate(rows)
        for x, text in enumerate(row)
    )


@pytest.mark.parametrize(
    "rules",
    ["", "68 650 450 62 re 68 696 m 518 696 l 218 650 m 218 712 l 368 650 m 368 712 l S"],
    ids=["none", "invoice"],
)
def test_rows_with_no_rules_between_them_stay_apart(rules):
    rows = ("Vendor", "Status", "Amount"), ("Quorvane", "approved", "$4,000"), ("Hallowick", "", "$9,000")
    assert read(f"{in_columns(*rows)} {rules}").text.splitlines()[2:] == [
        "| Quorvane | approved | $4,000 |",
        "| Hallowick |  | $9,000 |",
    ]


def test_a_row_of_two_cells_does_not_run_on_from_the_one_above():
    assert read(in_columns(("approved", "$4,000"), ("rejected", "$9,000"))).text == "approved $4,000\nrejected $9,000\n"


@pytest.mark.parametrize("repeated", [[], [("Vendor", "Status")]], ids=["once", "header repeated"])
def test_a_table_goes_on_over_the_page(repeated):
    first, second = printed_table(("Vendor", "Status"), ("Quorvane", "approved")), ("Hallowick", "rejected")
    text = read(first, printed_table(*repeated, second)).text
    assert text == "| Vendor | Status |\n| --- | --- |\n| Quorvane | approved |\n| Hallowick | rejected |\n"


def typed(value, name="Text1", **place):
    return widget(f"/FT /Tx /T ({name}) /V ({value})", **place)


FORMS = {
    "beside": (printed("Amount: ________________________"), [typed("$15,000", left=118)], "Amount: $15,000"),
    "with no colon": (printed("Amount"), [typed("$15,000")], "Amount: $15,000"),
    "under": (printed("Amount"), [typed("$15,000", left=72, top=686)], "Amount: $15,000"),
    "two in a row": (
        in_columns(("Approved by:", "", "Amount:")),
        [typed("", left=150), typed("$15,000", "Text2", left=420)],
        "Approved by:\nAmount: $15,000",
    ),
    "in a sentence": (
        printed("I approve ________ for it."),
        [typed("$15", left=130, width=50)],
        "I approve $15 for it.",
    ),
    "by name": ("", [typed("Isbet", "form[0].approved_by[0]")], "Approved by: Isbet"),
    "by tooltip": ("", [typed("Isbet") + " /TU (Approver)"], "Approver: Isbet"),
    "on a scan": (f"{PICTURE} 3 Tr {printed('Amount:')}", [typed("$15,000")], "Amount: $15,000"),
    "choice": (
        printed("Status:"),
        [widget("/FT /Ch /Ff 131072 /T (S) /V (2) /Opt [[(1) (Approved)] [(2) (Rejected)]]")],
        "Status: Rejected",
    ),
    "boxes": (
        printed("Order valves", "Test pumps"),
        [printed_box(True), printed_box(False, top=688, name="Other")],
        "- [x] Order valves\n- [ ] Test pumps",
    ),
    "hidden": (printed("Amount:"), [typed("$15,000") + " /F 2"], "Amount:"),
    "password": (printed("PIN:"), [typed("1234") + " /Ff 8192"], "PIN:"),
    "typed on": (printed("Amount:"), ["/Subtype /FreeText /Rect [120 697 200 709] /Contents ($15)"], "Amount: $15"),
    "in cells": (
        printed_table(("Vendor", "Amount"), ("", "")),
        [typed("Quorvane", left=74, top=667, width=140), typed("$15", "Text2", left=224, top=667, width=140)],
        "| Vendor | Amount |\n| --- | --- |\n| Quorvane | $15 |",
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_forms_fields_are_read_with_their_labels(form):
    page, annotations, text = FORMS[form]
    assert read(page, annotations=annotations).text == f"{text}\n"


def test_radio_buttons_show_the_choice_that_their_group_holds():
    group = "<< /FT /Btn /Ff 32768 /T (Verdict) /V /No /Kids [6 0 R 7 0 R] >>"
    buttons = [
        widget(f"/Parent 5 0 R /AS /{state} /AP << /N << /{option} 4 0 R >> >>", left, width=12)
        for option, state, left in (("Yes", "Off", 206), ("No", "No", 356))
    ]
    page = in_columns(("Decision:", "Approved", "Rejected"))
    assert read(page, annotations=buttons, more=[group]).text == "Decision: ☐ Approved ☒ Rejected\n"


def test_a_filled_form_is_judged_by_its_amount(tmp_path):
    workspace = QuickFolder(tmp_path)
    workspace.write("rules/limit.rules", rule("amount > 10000"))
    labels = printed("Amount:", "", "Vendor:", "", "Approved by:")
    fields = [
        typed(value, top=top, name=top) for value, top in (("15,000", 700), ("Quorvane", 676), ("Isbet Marlune", 652))
    ]
    workspace.write("filled.pdf", pdf_of(labels, annotations=fields))
    workspace.write("unsigned.pdf", pdf_of(labels, annotations=fields[:2]))
    workspace.run()
    [decision] = workspace.decisions()
    assert [decision[key] for key in ("outcome", "approved_by", "tgt_name", "amount")] == [
        "FLAG",
        "Isbet Marlune",
        "Quorvane",
        15000,
    ]


def test_an_encrypted_stream_that_unpacks_to_too_much_is_refused(monkeypatch):
    def rc4(key, data):
        return Cipher(ARC4(key), None).encryptor().update(data)

    # The standard security handler's revision 2, with the empty password.
    padding = bytes.fromhex("28BF4E5E4E758A4164004E56FFFA01082E2E00B6D0683E802F0CA9FE6453697A")
    key = md5(padding + b"\x11" * 32 + (-4).to_bytes(4, "little", signed=True) + b"\x33").digest()[:5]
    packed = rc4(md5(key + b"\x06\0\0\0\0").digest()[:10], zlib.compress(f"{SENTENCE:2000}".encode()))
    content = pdf_of("#" * len(packed), trailer=LOCK.replace("22" * 32, rc4(key, padding).hex()))
    content = content.replace(b">>\nstream\n" + b"#" * len(packed), b"/Filter /FlateDecode >>\nstream\n" + packed)
    assert read_with(pdf, content, "board.pdf")[0][0].text.startswith("Isbet")
    monkeypatch.setattr(limits, "LARGEST_PDF_STREAM", 1000)
    with pytest.raises(UnreadableError, match="unpacks to"):
        read_with(pdf, content, "board.pdf")


def test_a_bitmap_font_is_as_large_as_its_own_matrix_makes_it():
    said, glyph = "Isbet approved $40,000.", "50 0 0 0 40 60 d1 0 0 40 60 re f"
    names = {code: f"/uni{code:04X}" for code in range(32, 127)}
    drawn = " ".join(f"{name} {7 if code == 32 else 6} 0 R" for code, name in names.items())
    font = (
        "<< /Type /Font /Subtype /Type3 /FontBBox [0 0 50 80] /FontMatrix [1 0 0 1 0 0] /FirstChar 32 /LastChar 126 "
        f"/Widths [{'50 ' * 95}] /Encoding << /Differences [32 {' '.join(names.values())}] >> "
        f"/CharProcs << {drawn} >> >>"
    )
    streams = [f"<< /Length {len(one)} >>\nstream\n{one}\nendstream" for one in (glyph, "50 0 d0")]
    content = pdf_of(f"BT /G 0.12 Tf 72 700 Td ({said}) Tj ET", more=[font, *streams]).replace(b"/F 3 0 R", b"/G 5 0 R")
    [document], _ = read_with(pdf, content, "board.pdf")
    assert document.text.strip() == said
