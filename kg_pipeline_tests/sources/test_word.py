import pytest

from kg_pipeline.model import limits
from kg_pipeline.sources import word
from kg_pipeline.sources.decoding import UnreadableError
from kg_pipeline_tests.sources.files import docx_of, paragraph, read_with, run

OLD = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"


def read(*blocks, **more):
    [document], _ = read_with(word, docx_of(*blocks, **more), "board.docx")
    return document


def test_headings_lists_and_tables_become_markdown():
    rows = "".join(
        f"<w:tr><w:tc>{paragraph(a)}</w:tc><w:tc>{paragraph(b)}</w:tc></w:tr>"
        for a, b in (("Owner", "Task"), ("Tavi", "Order valves"))
    )
    document = read(
        paragraph("Board minutes", "Title"),
        paragraph("Date: 12 May 2026"),
        paragraph("Decisions", "Heading2"),
        paragraph("Renew Quorvane", "ListBullet"),
        f"<w:tbl>{rows}</w:tbl>",
    )
    assert (document.title, document.published_at) == ("Board minutes", "2026-05-12")
    assert document.text.endswith(
        "## Decisions\n\n- Renew Quorvane\n\n| Owner | Task |\n| --- | --- |\n| Tavi | Order valves |\n"
    )


def test_tracked_changes_read_as_accepted():
    changes = (
        f"<w:moveFrom>{run('Today ')}</w:moveFrom>{run('Isbet approved ')}"
        f"<w:del><w:r><w:delText>30%</w:delText></w:r></w:del><w:ins>{run('10%')}</w:ins>"
        f"<w:moveTo>{run(' today')}</w:moveTo>"
    )
    assert read(paragraph(changes)).text == "Isbet approved 10% today\n"


def test_the_properties_give_a_title_and_a_date():
    document = read(paragraph("Hello."), core="<title>Plan</title><created>2026-05-12T09:00:00Z</created>")
    assert (document.title, document.published_at) == ("Plan", "2026-05-12")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (OLD, "old .doc"),
        (OLD + "EncryptedPackage".encode("utf-16-le"), "password"),
        (b"{\\rtf1 Hello}", "Rich Text"),
        (docx_of(paragraph("Hello."))[:-30], "damaged"),
        (docx_of("<w:p>"), "damaged"),
        (docx_of(paragraph("x" * 20_000)), "the limit is"),
    ],
    ids=["old", "password", "rtf", "cut", "bad xml", "huge"],
)
def test_what_cannot_be_read_fails_with_its_cause(content, cause, monkeypatch):
    monkeypatch.setattr(limits, "LARGEST_WORD_XML", 10_000)
    with pytest.raises(UnreadableError, match=cause):
        read_with(word, content, "board.docx")


def test_a_lock_file_is_skipped():
    documents, source = read_with(word, b"\x05Isbet", "minutes/~$board.docx")
    assert not documents
    assert "lock file" in source.skipped[0].reason
