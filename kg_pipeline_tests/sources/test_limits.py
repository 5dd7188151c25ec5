import json
import os
import zlib

import pytest

from kg_pipeline import KgError, Progress
from kg_pipeline.engine.project import Project
from kg_pipeline.schema import limits
from kg_pipeline.sources.chunks import chunks_of
from kg_pipeline_tests.folders import QuickFolder
from kg_pipeline_tests.sources.files import docx_of, pdf_of, printed

HUGE = 10**11
MAIL = "From: Tavi Orlo <tavi@example.com>\nSubject: Plan\n"
FROM = "From tavi Tue May 12 09:30:00 2026\n"


def nested(depth):
    return "[" * depth + "]" * depth


def nested_mail(depth):
    opening = "".join(f"Content-Type: multipart/mixed; boundary=b{n}x\n\n--b{n}x\n" for n in range(depth))
    return f"{MAIL}{opening}\nHello\n" + "".join(f"--b{n}x--\n" for n in reversed(range(depth)))


def test_a_file_past_its_size_is_refused_unread_and_its_document_stays(tmp_path):
    workspace = QuickFolder(tmp_path)
    workspace.write("a.md", "Hello")
    workspace.run()
    os.truncate(tmp_path / "a.md", HUGE)
    workspace.write("b.md", "Hello again")
    report = workspace.run()
    [problem] = report.failures
    assert problem.place == "a.md" and "100,000 MB, and the limit is 20 MB. Split it" in problem.reason
    assert [row["id"] for row in workspace.rows("documents")] == ["a.md", "b.md"]


def test_a_huge_table_fails_only_if_it_is_a_roster(tmp_path, read_files):
    read_files({"staff.csv": "name,role\n" + "Zoë,CFO\n" * 20_000, "sales.csv": "day,sum\n" + "1,é\n" * 30_000})
    for name in ("staff.csv", "sales.csv"):
        os.truncate(tmp_path / name, HUGE)
    found = read_files({})
    assert [one.place for one in found.failed] == ["staff.csv"]
    assert [one.place for one in found.skipped] == ["sales.csv"]


PAST = {
    "deep.md:2": (f"---\na: {nested(101)}\n---\nHello", "more than 100 deep"),
    "long.md:2": ("---\n" + "a: b\n" * 300_000 + "---\nHello", "the limit is 1,000,000"),
    "alias.md:3": ("---\na: &a [x, x]\nb: [*a, *a]\n---\nHello", "aliases"),
    "deep.jsonl:1": (f'{{"id": "a", "text": "b", "c": {nested(100_000)}}}\n', "more than 100 deep"),
    "turns.jsonl:2": (f'{{"speaker": "A", "text": "b"}}\n{nested(100_000)}\n', "more than 100 deep"),
    "id.jsonl:1": (json.dumps({"id": "a" * 5000, "text": "b"}), "the limit is 4,096"),
    "deep.eml": (nested_mail(101), "more than 100 deep"),
    "header.mbox:1": (f"{FROM}To: {'a' * 100_001}\n{MAIL}\nHello\n", "the limit is 100,000"),
    "deep.html:2": ("<p>\n" + "<div>" * 5001, "more than 5,000 deep"),
    "deep.docx": (docx_of("<w:ins>" * 2000 + "</w:ins>" * 2000), "more than 100 deep"),
    "cell.csv:2": (f"name,role\nTavi,{'a' * 140_000}\n", "131,072"),
}


@pytest.mark.parametrize("place", PAST)
def test_a_refusal_names_the_place_and_the_limit_and_stops_nothing_else(read_files, place):
    content, limit = PAST[place]
    found = read_files({place.partition(":")[0]: content, "good.md": "Hello"})
    [failed] = found.failed
    assert failed.place == place and limit in failed.reason
    assert "good.md" in found.documents and found.is_broken(place.partition(":")[0])


def test_nesting_up_to_the_limit_is_read_and_unclosed_tags_are_no_nesting(read_files):
    files = {
        "a.md": f"---\na: {nested(99)}\n---\nHello",
        "a.eml": nested_mail(100),
        "a.html": "<table>" + "<tr><td><font>a<br>" * 2600 + "</table><script>" + "a<b>" * 5001 + "</script>",
    }
    assert read_files(files).documents.keys() == files.keys()


def test_one_document_past_the_limit_of_text_fails_alone(read_files, monkeypatch):
    monkeypatch.setattr(limits, "LONGEST_TEXT", 30)
    monkeypatch.setattr(limits, "LONGEST_JSON_LINE", 100)
    lines = [json.dumps({"id": size, "text": "a" * size}) for size in (31, 30, 200)]
    found = read_files({"a.jsonl": "\n".join(lines), "b.pdf": pdf_of(printed("a" * 31))})
    assert [*found.documents] == ["30"] and found.broken == {"a.jsonl", "b.pdf"}
    assert [one.place for one in found.failed] == ["a.jsonl:1", "a.jsonl:3", "b.pdf"]


def test_a_pdf_that_unpacks_to_too_much_is_refused_unless_that_is_a_picture(read_files, monkeypatch):
    monkeypatch.setattr(limits, "LARGEST_PDF_STREAM", 1000)

    def with_stream(kind):
        start = b"\n9 0 obj\n<< %s /Filter /FlateDecode >>\nstream\r\n" % kind
        return pdf_of(printed("Hello")) + start + zlib.compress(b" " * 1001) + b"\nendstream\nendobj"

    found = read_files({"a.pdf": with_stream(b""), "b.pdf": with_stream(b"/Subtype /Image")})
    assert [*found.documents] == ["b.pdf"] and "unpacks to" in found.failed[0].reason


def test_what_every_chunk_repeats_is_cut_short(read_files):
    words = "Some words. " * 1000
    files = {
        "heading.md": f"# {words}\n\nHello",
        "table.md": f"| {words} |\n" + "| A row |\n" * 400,
        "turns.jsonl": json.dumps({"speaker": words, "text": words}),
    }
    for document in read_files(files).documents.values():
        assert len(document.title) <= limits.LONGEST_TITLE
        for chunk in chunks_of(document):
            assert len(chunk.lead) <= limits.LONGEST_LEAD
            assert all(len(title) <= limits.LONGEST_TITLE for _, title in chunk.headings)


def test_a_table_in_a_header_cell_is_read_once(read_files):
    assert read_files({"a.html": "<table><tr><th>x" * 5}).documents["a.html"].text.count("x") == 5


@pytest.mark.parametrize("name", ["kg.toml", "ontology.toml", "rules/a.rules", ".kgignore"])
def test_a_settings_file_past_its_size_stops_the_run(tmp_path, name):
    workspace = QuickFolder(tmp_path)
    workspace.write(name, "")
    os.truncate(tmp_path / name, HUGE)
    with pytest.raises(KgError, match=f"{name}: .* the limit is 2 MB"):
        workspace.run()


@pytest.mark.parametrize("line", [f"a = {nested(5000)}", "a." * 101 + "a = 1"], ids=["list", "key"])
def test_deep_toml_is_refused_with_its_line(tmp_path, line):
    (tmp_path / "ontology.toml").write_text(f"# Types\n{line}\n")
    with pytest.raises(KgError, match=r"ontology\.toml:2: .* more than 100 deep"):
        Project(tmp_path, Progress())
