import random
import zlib

import pytest

from kg_pipeline.sources.files import UnreadableError, decode

TEXT = "Zoë Ardévane works at Quorvane.\n“Yes” – €5.\n"

HEAD = "From: Tavi <t@example.com>\nContent-Type: text/plain; charset={}\n\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_any_ordinary_encoding_gives_the_same_text(encoding, line_end):
    assert decode(TEXT.replace("\n", line_end).encode(encoding)) == TEXT


def test_a_stray_byte_in_utf8_is_named_and_not_misread():
    with pytest.raises(UnreadableError) as caught:
        decode(TEXT.encode() + b"caf\xe9 ok")
    assert caught.value.line == 3


@pytest.mark.parametrize("words", ["João", "Niccolò", "Muñoz", "it’s", "£2,000", "Straße", "à la", "Færøerne", "20°"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_few_accents_are_not_taken_for_another_code_page(words, encoding):
    for text in f"name,role\n{words},CFO\n", "Tavi approved it.\n" * 20_000 + f"So did {words}.":
        assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize("text", ["", "\x1b[31mno\x1b[0m", "<tavi> \x02yes\x02 \x0304no\x03", "C++ +AGE-", "→ ✓ ok"])
def test_codes_and_symbols_are_text(text):
    assert decode(text.encode()) == text


@pytest.mark.parametrize(
    "content",
    [
        random.Random(0).randbytes(2000),
        zlib.compress(TEXT.encode() * 9),
        b"%PDF-1.4\n1 0 obj\n<<>>\nendobj",
        b"\0" * 500,
        TEXT.encode("utf-16")[:-1],
        "Иван Петров утвердил бюджет.".encode("cp1251"),
        "田中さんは来期の予算を承認しました。".encode("shift_jis"),
    ],
    ids=["noise", "packed", "pdf", "zeros", "cut short", "cyrillic", "japanese"],
)
def test_what_would_be_misread_is_refused(content):
    with pytest.raises(UnreadableError):
        decode(content)


@pytest.mark.parametrize(
    ("label", "encoding", "text"),
    [
        ("windows-1251", "cp1251", "Бюджет утверждён."),
        ("iso-8859-2", "iso-8859-2", "Wiśniewski zatwierdził."),
        ("iso-2022-jp", "iso-2022-jp", "承認します。"),
        ("iso-8859-1", "cp1252", "“Olé” – €5."),
        ("iso-8859-1", "utf-8", "Olé."),
        ("utf-8", "cp1252", "Olé."),
    ],
)
def test_a_mail_is_read_by_its_label_unless_its_bytes_say_otherwise(read_files, label, encoding, text):
    [document] = read_files({"a.eml": (HEAD.format(label) + text).encode(encoding)}).documents.values()
    assert document.text == f"Tavi: {text}"
