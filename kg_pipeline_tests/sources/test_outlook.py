from dataclasses import replace
from datetime import UTC, datetime

import compressed_rtf
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kg_pipeline.sources.formats import mail as eml
from kg_pipeline.sources.formats import mail_outlook, mail_rtf
from kg_pipeline_tests.sources.files import read_with
from kg_pipeline_tests.sources.outlook import compound_file, message
from kg_pipeline_tests.sources.writers import SPEAKER, mail, with_attachments

CLASS, SUBJECT, HEADERS, FLAGS, BODY, RTF, HTML, DATA, NAME = (
    0x1A,
    0x37,
    0x7D,
    0xE07,
    0x1000,
    0x1009,
    0x1013,
    0x3701,
    0x3707,
)
USUAL = {SUBJECT: "Plan", 0x42: SPEAKER, 0x65: "/O=FIRM/CN=TAVI", 0x5D02: "tavi@example.com"}
USUAL |= {0x39: datetime(2026, 5, 12, 9, 30, tzinfo=UTC)}
STRUCK = "<p>Approved <s>$900</s> €500.</p>"


def msg(properties, **more):
    return compound_file(message(USUAL | properties, **more))


def read(content):
    return read_with(mail_outlook, content, "a")[0]


def read_eml(content):
    return [replace(one, format="email") if one.id == "a" else one for one in read_with(eml, content, "a")[0]]


def packed(rtf):
    return compressed_rtf.compress(rtf.encode("ascii"), compressed=True)


def test_a_reply_with_an_attachment_reads_as_its_eml():
    body = "Olé, approved.\r\n\r\nFrom: Isbet\r\nSent: Monday\r\nTo: Tavi\r\nSubject: Plan\r\n\r\nMay I spend $900?"
    headers = {"To": '"Marlune, Isbet" <i@example.com>', "Cc": "o@example.com", "Message_ID": "<2@x>"}
    expected = read_eml(
        with_attachments({"térms.txt": "Yes."}, body, subject="RE: Plan", In_Reply_To="<1@x>", **headers)
    )
    recipients = [
        {0xC15: 1, 0x3001: "Marlune, Isbet", 0x39FE: "i@example.com"},
        {0xC15: 2, 0x3001: "o@example.com", 0x3003: "o@example.com"},
        {0xC15: 3, 0x3001: "Blind Copy"},
    ]
    properties = {SUBJECT: "RE: Plan", BODY: body, 0x1035: "<2@x>", 0x1042: "<1@x>"}
    found = read(msg(properties, recipients=recipients, attachments=[{NAME: "térms.txt", DATA: b"Yes."}]))
    assert found == expected and len(found) == 2 and found[0].turns[0]["answers"] == "<1@x>"


@pytest.mark.parametrize(
    "body",
    [
        {HTML: STRUCK.encode("cp1252"), 0x3FDE: 1252},
        {HTML: STRUCK, BODY: "Approved $900 €500."},
        {RTF: packed(r"{\rtf1\ansi{\fonttbl{\f0 Arial;}}Approved {\strike $900} \'80500.{\v  And $7.}\par}")},
        {
            BODY: "Approved $900 €500.",
            RTF: packed(
                r"{\rtf1\ansi\ansicpg1252\fromhtml1{\*\htmltag64 <p>}\htmlrtf {\b 1.\htmlrtf0 Approved "
                r"{\*\mhtmltag84 <b>}{\*\htmltag84 <s>}$900{\*\htmltag92 </s>} \u8364?500.\htmlrtf\par}\htmlrtf0}"
            ),
        },
    ],
)
def test_every_kind_of_body_keeps_its_marks(body):
    [document] = read(msg(body))
    assert [document] == read_eml(mail(markup=STRUCK)["a.eml"])
    assert "€500" in document.text and "$7" not in document.text


@pytest.mark.parametrize(
    ("rtf", "text"),
    [
        (r"{\rtf1\ansicpg1252{\fonttbl{\f1\fswiss\fcharset204 Arial;}}{\f1 \'c4\'e0} \'e9}", "Да é"),
        (r"{\rtf1\ansicpg28591 {\headerl x}caf\'e9}", "café"),
        (
            r"{\rtf1{\colortbl;\red255\green255\blue255;}a{\cf1 b}{\fs2 c}}",
            "a<span hidden>b</span><span hidden>c</span>",
        ),
        (
            r"{\rtf1\intbl a\par b\cell c\cell\row d\cell\row\pard}",
            "<table><tr><td>a b</td><td>c</td></tr><tr><td>d</td></tr></table><br>",
        ),
        (r"{\rtf1\ansicpg932 \'83e\'83X}", "テス"),
        (r"{\rtf1 \u-10179?\u-8704?\uc0\u233 a <b>\{}", "😀éa &lt;b&gt;{"),
        (r"{\rtf1 a{\pict\bin2 }}}{\field{\*\fldinst LINK}{\fldrslt b}}\strike c\strike0 d\par}", "ab<s>c</s>d<br>"),
    ],
)
def test_rich_text_is_decoded(rtf, text):
    assert mail_rtf.html_of(rtf.encode()) == text


@settings(max_examples=100, deadline=None)
@given(st.lists(st.sampled_from(["{", "}", "\\", "\\'", "e9", "\\u-1", "\\uc9", "\\bin-4 ", "\\*", "\\v ", "<", "\n"])))
def test_no_rich_text_becomes_markup_of_its_own(pieces):
    markup = mail_rtf.html_of("".join(pieces).encode())
    assert "<" not in markup.replace("<span hidden>", "").replace("</span>", "").replace("<br>", "")


def test_the_headers_that_it_came_with_have_the_senders_time_zone():
    headers = "Microsoft Mail Internet Headers Version 2.0\r\nDate: Tue, 12 May 2026\r\n 02:30:00 -0700\r\n"
    headers += "Content-Type: application/ms-tnef\r\n\r\n"
    [document] = read(msg({HEADERS: headers, BODY: ("Одобрено $900.".encode("cp1251"),), 0x3FFD: 1251}))
    assert (document.published_at, document.text) == ("2026-05-12T02:30:00-07:00", f"{SPEAKER}: Одобрено $900.")


def test_an_embedded_mail_is_an_attachment_and_a_logo_is_none():
    inner = message(USUAL | {BODY: "I agree."}, attachments=[{NAME: "b.txt", DATA: b"Yes."}], header=24)
    sealed = message(USUAL | {CLASS: "IPM.Note.SMIME"}, header=24)
    logo = {NAME: "logo.png", DATA: b"x", 0x3712: "logo"}
    attachments = [{0x3001: "Plan v1.2", DATA: inner}, logo, {0x3001: "Secret", DATA: sealed}]
    found, source = read_with(mail_outlook, msg({HTML: 'See.<img src="cid:logo">'}, attachments=attachments), "a")
    assert [(one.id, one.text) for one in found[1:]] == [
        ("a#Plan v1.2.eml", "I agree."),
        ("a#Plan v1.2.eml#b.txt", "Yes."),
    ]
    assert not source.skipped and ["Secret" in one.reason for one in source.warnings] == [True]


def test_a_signed_mail_is_read_and_an_answer_to_an_invitation_says_nothing():
    signed = b"Content-Type: multipart/signed; boundary=b\r\n\r\n--b\r\n\r\nAgreed.\r\n--b--\r\n"
    [document] = read(msg({CLASS: "IPM.Note.SMIME.MultipartSigned"}, attachments=[{DATA: signed}]))
    assert document.text == f"{SPEAKER}: Agreed."
    assert not read(msg({CLASS: "IPM.Schedule.Meeting.Resp.Pos", SUBJECT: "Accepted: the $900 laptop"}))


def test_what_is_not_read_is_named(read_files):
    whole = msg({BODY: "Agreed."})
    reading = read_files(
        {
            "cut.msg": whole[:-4000],
            "draft.msg": msg({BODY: "Agreed.", FLAGS: 9}),
            "other.msg": compound_file({"WordDocument": b"x"}),
            "renamed.msg": mail("Agreed.")["a.eml"],
            "robot.msg": "float64 speed\n",
            "rtf.msg": msg({RTF: packed(r"{\rtf1 Agreed.}")[:-3]}),
            "whole.MSG": whole,
        }
    )
    assert list(reading.documents) == ["renamed.msg", "whole.MSG"]
    assert [one.place for one in reading.failed if "from Outlook" in one.reason] == ["cut.msg", "other.msg", "rtf.msg"]
    assert [one.place for one in reading.skipped] == ["draft.msg", "robot.msg"]
    assert [one.place for one in reading.withheld] == ["draft.msg"]
