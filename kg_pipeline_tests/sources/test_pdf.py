from concurrent.futures import ThreadPoolExecutor

import pytest

from kg_pipeline.sources import pdf
from kg_pipeline.sources.decoding import UnreadableError
from kg_pipeline_tests.sources.files import PICTURE, pdf_of, printed, read_with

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
    assert "pages 2–3, 5 have no text layer" in source.warnings[0].reason


LOCK = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'11' * 32}> /U <{'22' * 32}> >> /ID [<33> <33>]"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (pdf_of(PICTURE), "OCR"),
        (pdf_of(f"{PICTURE} {printed('Scanned by Velmora')}"), "OCR"),
        (pdf_of(SENTENCE, trailer=LOCK), "encrypted"),
        (pdf_of(SENTENCE)[:90], "damaged"),
        (b"<html>Sign in</html>", "no PDF"),
    ],
    ids=["scan", "stamped scan", "encrypted", "cut", "web page"],
)
def test_what_cannot_be_read_fails_with_its_cause(content, cause):
    with pytest.raises(UnreadableError, match=cause):
        read_with(pdf, content, "board.pdf")


def test_threads_may_read_at_once():
    with ThreadPoolExecutor(4) as threads:
        assert len(set(threads.map(lambda _: read(SENTENCE).text, range(20)))) == 1
