import html
from email.message import EmailMessage

import pytest

from kg_pipeline.text.quantities import read_quantities
from kg_pipeline_tests.extract.reading import found_in
from kg_pipeline_tests.sources.writers import mail

HEAD = "From: Tavi Orlo <tavi@example.com>\nDate: Tue, 12 May 2026 23:30:00 -0700\nSubject: Plan\n"


@pytest.mark.parametrize(
    "body",
    [
        "Agreed.\n\nOn Mon, 11 May 2026, Isbet <i@example.com>\nwrote:\n> Ship it?\n",
        "Am 11.05.2026 schrieb Isbet:\n> Ship it?\n\nAgreed.\n",
        "Agreed.\n\n-----Original Message-----\nFrom: Isbet\nSent: Monday\n\nShip it?",
        "Agreed.\n\n________\nFrom: Isbet\nSent: Monday\nTo: Tavi\nSubject: Plan\n\nShip it?",
        "Agreed.\n-- \nTavi Orlo\nQuorvane",
        "Agreed.\n\nBest regards,\nTavi Orlo\nHead of Sales\n\nSent from my phone",
    ],
)
def test_only_what_the_sender_wrote_is_read(read_files, body):
    document = read_files({"a.eml": f"{HEAD}\n{body}"}).documents["a.eml"]
    assert (document.text, document.title, document.via) == ("Tavi Orlo: Agreed.", "Plan", "email")
    assert document.published_at == document.turns[0]["at"] == "2026-05-12T23:30:00-07:00"


def test_forwarded_text_has_its_own_date_and_is_not_the_senders(read_files):
    body = "See.\n\n----- Forwarded message -----\nFrom: Isbet\nDate: Mon, May 4, 2026 at 9:00 AM\n\nI agree."
    document = read_files({"a.eml": f"{HEAD}\n{body}"}).documents["a.eml"]
    assert document.text == "Tavi Orlo: See.\n\nI agree."
    assert (document.turns[1]["speaker"], document.turns[1]["at"]) == (None, "2026-05-04")


def test_html_mail_with_encoded_headers_and_an_attachment(read_files):
    mail = EmailMessage()
    mail["From"], mail["Subject"] = '"Marlune, Renée" <r@example.com>', "Café"
    html = "<style>p{}</style><p>Olé,\n<b>we</b> ship.</p><p>Soon.</p><blockquote type=cite>Old.</blockquote>"
    mail.set_content(html, subtype="html", charset="latin-1", cte="base64")
    mail.add_attachment("Not read.", filename="quote.ics")
    reading = read_files({"a.eml": mail.as_bytes()})
    document = reading.documents["a.eml"]
    assert (document.text, document.title) == ("Renée Marlune: Olé, we ship.\n\nSoon.", "Café")
    assert [notice.place for notice in reading.skipped] == ["a.eml"] and "quote.ics" in reading.skipped[0].reason


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_mail_saved_by_an_editor_reads_the_same(read_files, encoding):
    content = f"{HEAD}Content-Type: text/plain; charset=x-odd\n\nOlé.".replace("\n", "\r\n").encode(encoding)
    assert read_files({"a.eml": content}).documents["a.eml"].text == "Tavi Orlo: Olé."


def test_a_message_keeps_its_id_wherever_it_stands_in_a_mailbox(read_files):
    first, second = (
        f"From tavi Tue May 12 09:30:00 2026\n{HEAD}{rest}\n\n"
        for rest in ("Message-ID: <1@example.com>\n\nOne.", "\nTwo.\n\n>From now on.\n\nFrom May 2026 too.")
    )
    before = read_files({"a.mbox": second}).documents
    after = read_files({"a.mbox": first + second + first}).documents
    assert len(after) == 2 and all(after[name] == document for name, document in before.items())
    assert next(iter(before.values())).text.endswith("\nFrom now on.\n\nFrom May 2026 too.")


def test_what_is_no_mail_or_is_cut_short_is_named(read_files):
    cut = f"{HEAD}Content-Type: multipart/mixed; boundary=b\n\n--b\n\nHalf"
    failed = read_files({"a.eml": "Just words.", "b.mbox": "Just words.", "c.eml": cut}).failed
    assert [notice.place for notice in failed] == ["a.eml", "b.mbox", "c.eml"]


def said(read_files, files):
    return [
        (one["approved_by"], read_quantities(one["text"]).amount)
        for document in read_files(files).documents.values()
        for one in found_in(document, "decisions")
    ]


@pytest.mark.parametrize(
    ("header", "reason"),
    [
        ("X-Gmail-Labels: Archived,Drafts", "draft"),
        ("x-gmail-labels: spam,Unread", "spam"),
        ("X-Gmail-Labels: =?UTF-8?Q?Papierkorb,Ge=C3=B6ffnet?=", "trash"),
        ("X-Mozilla-Status: 0009", "deleted"),
        ("X-Mozilla-Status2: 00200000", "deleted"),
        ("X-Mozilla-Draft-Info: internal/draft; vcard=0", "draft"),
        ("X-Status: AD", "deleted"),
        ("X-Status: T", "draft"),
        ("X-Unsent: 1", "draft"),
        ("X-Spam-Flag: YES", "spam"),
        ('X-Gmail-Labels: Inbox,Draft contracts,Old/Trash,"Spam, or not"', None),
        ("X-Gmail-Labels: Inbox\nX-Spam-Flag: YES", None),
        ("X-Mozilla-Status: 0013\nStatus: RO\nX-Status: AF\nX-Unsent: 0\nX-Spam-Status: No, score=1", None),
    ],
)
def test_a_draft_spam_or_a_deleted_mail_is_skipped_and_counted(read_files, header, reason):
    message = f"{HEAD}{header}\nMessage-ID: <1@example.com>\n\nI approve $40,000.\n"
    reading = read_files({"a.eml": message, "b.mbox": f"From tavi Tue May 12 09:30:00 2026\n{message}"})
    assert [reason in notice.reason for notice in reading.skipped] == ([True, True] if reason else [])
    assert len(reading.documents) == (0 if reason else 2)


def test_a_mailbox_or_a_folder_of_drafts_is_skipped_by_its_name(read_files):
    message = f"{HEAD}\nI approve $40,000.\n"
    box = f"From tavi Tue May 12 09:30:00 2026\n{message}"
    reading = read_files({"Drafts.mbox": box, "Junk Email/a.eml": message, "Inbox/draft.eml": message})
    assert list(reading.documents) == ["Inbox/draft.eml"]


@pytest.mark.parametrize(
    "above",
    [
        "Fra: Isbet Marlune\nSendt: 11. maj 2026 09:00\nTil: Tavi Orlo\nEmne: Rabat",
        "________\n*Pengirim:* Isbet <i@example.com>\n*Dikirim:* 11 Mei 2026 09.00\n*Kepada:* Tavi\n*Perihal:* Diskon",
        "Saatja: Isbet Marlune\n\nSaadetud: 11. mai 2026\n\nAdressaat: Tavi\n\nTeema: Plan",
        "发件人：Isbet\n发送时间：2026年5月11日 9:00\n收件人：Tavi\n主题：折扣",
        "-----Oprindelig meddelelse-----\nFra: Isbet\nSendt: 11. maj 2026 09:00\nTil: Tavi",
        "Den man. 11. maj 2026 kl. 09.00 skrev Isbet <i@example.com>:",
        "On Mon, May 11, 2026 at 9:00 AM Isbet Marlune\n<i@example.com> wrote:",
    ],
)
@pytest.mark.parametrize("as_html", [False, True])
def test_quoted_mail_is_known_by_its_shape_and_kept_apart(read_files, above, as_html):
    body = f"That is too much.\n\n{above}\n\nI approved 30%."
    files = mail(markup=html.escape(body).replace("\n", "<br>")) if as_html else mail(body)
    (document,) = read_files(files).documents.values()
    assert document.text == "Tavi Orrel: That is too much."
    assert document.turns[0]["quoted"].endswith("I approved 30%.")


@pytest.mark.parametrize(
    "own",
    [
        "Vendor: Quorvane\nDate: 12 May 2026 10:00\nAmount: $500\nOwner: Isbet",
        "Who: Isbet\nWhen: 14 May 2026, 10:00\nWhere: Essary",
        "For the meeting on 14 May 2026 at 10:00:",
        "My answer to the request from oda@example.com of Monday:",
        "On 3 May we wrote to Quorvane with these terms:",
        "From: Monday\nUntil: Friday\nReason: family",
        "Venue: Harbour Hall\nWhen: Friday 15 May, 10:00\nHost: Ilse\nRoom: Blue",
    ],
)
def test_the_senders_own_fields_are_not_taken_for_a_quoted_mail(read_files, own):
    files = mail(f"Hello.\n\n{own}\n\nI approve $500.", subject="Re: Plan", In_Reply_To="<0@example.com>")
    assert said(read_files, files) == [("Tavi Orrel", 500)]


def test_a_reply_keeps_what_it_answers(read_files):
    body = "Approved.\n\nOn Mon, 11 May 2026, Isbet <i@example.com> wrote:\n> May I order\n> the rack?\n"
    files = mail(body, Message_ID="<2@example.com>", References="<0@example.com> <1@example.com>")
    (turn,) = read_files(files).documents["a.eml"].turns
    assert (turn["id"], turn["answers"]) == ("<2@example.com>", "<1@example.com>")
    assert turn["quoted"].endswith("wrote:\nMay I order\nthe rack?")


@pytest.mark.parametrize(
    ("prefix", "body", "headers", "found"),
    [
        ("", "See subject.", {}, [("Tavi Orrel", 15000)]),
        ("", "Sent from my phone", {}, [("Tavi Orrel", 15000)]),
        ("", "", {}, [("Tavi Orrel", 15000)]),
        ("", "Approved: $15,000 for Quorvane.", {}, [("Tavi Orrel", 15000)]),
        ("Re: ", "That is too much.", {}, []),
        ("[sales] SV: ", "", {}, []),
        ("", "That is too much.", {"In_Reply_To": "<1@example.com>"}, [(None, 15000)]),
        ("Fwd: ", "--- Forwarded message ---\nFrom: Isbet\n\nSee subject.", {}, [(None, 15000)]),
        ("", "I am away.", {"Auto_Submitted": "auto-replied"}, []),
    ],
)
def test_a_subject_is_read_as_the_words_of_whoever_wrote_it(read_files, prefix, body, headers, found):
    assert said(read_files, mail(body, subject=f"{prefix}Approved: $15,000 for Quorvane", **headers)) == found


@pytest.mark.parametrize(
    "sender",
    ["\"'Ilse Varrow' via Sales Team\"", "Ilse Varrow via Sales", '"Ilse Varrow (via Docs)"', '"Varrow, Ilse [EXT]"'],
)
def test_a_lists_name_is_no_part_of_the_senders(read_files, sender):
    (document,) = read_files(mail("Hello.", From=f"{sender} <sales@example.com>")).documents.values()
    assert document.turns[0]["speaker"] == "Ilse Varrow"


def test_a_journey_in_a_new_mail_is_no_quoted_mail(read_files):
    body = "From: Essary\nTo: Portmeer\nDate: 14 May 2026 10:00\n\nI approve $500."
    assert said(read_files, mail(body)) == [("Tavi Orrel", 500)]


@pytest.mark.parametrize(
    "folder", ["INBOX.Drafts", "[Gmail].Trash", "Drafts.mbox", "Drafts-1", "Junk/2026", "INBOX_Deleted Items"]
)
def test_a_mailbox_is_known_however_its_program_names_the_folder(read_files, folder):
    reading = read_files({f"{folder}/a.eml": mail("I approve $500.")["a.eml"]})
    assert not reading.documents and len(reading.skipped) == 1


@pytest.mark.parametrize(
    "subject",
    ["[EXTERNAL] Approved - $900 for Quorvane", "External: Approved: $900", "Re: Budget - APPROVED $900 for Quorvane"],
)
def test_a_subject_that_the_body_points_to_is_the_senders_whatever_stands_before_it(read_files, subject):
    assert said(read_files, mail("See subject.", subject=subject)) == [("Tavi Orrel", 900)]
