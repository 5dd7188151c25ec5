from email.message import EmailMessage

import pytest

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
    mail.add_attachment("Not read.", filename="quote.txt")
    reading = read_files({"a.eml": mail.as_bytes()})
    document = reading.documents["a.eml"]
    assert (document.text, document.title) == ("Renée Marlune: Olé, we ship.\n\nSoon.", "Café")
    assert [notice.place for notice in reading.skipped] == ["a.eml (quote.txt)"]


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
