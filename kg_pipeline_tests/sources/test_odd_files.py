import errno
import os
import unicodedata
from itertools import count
from pathlib import Path

import pytest

from kg_pipeline import KgError, Progress
from kg_pipeline.engine.project import Project
from kg_pipeline.sources import files
from kg_pipeline.sources.documents import read_documents
from kg_pipeline.sources.folders import take_inventory
from kg_pipeline_tests.folders import QuickFolder
from kg_pipeline_tests.sources.files import docx_of, pdf_of, printed

DECOMPOSED = unicodedata.normalize("NFD", "Café")


def reasons(notices):
    return dict(notices)


def test_any_name_in_unicode_is_an_id_all_the_way(tmp_path):
    workspace = QuickFolder(tmp_path)
    names = {"a\nb.md", "-rf.md", "x" * 252 + ".md", f"{DECOMPOSED}.md", "b\\c.md", "folder.md/a.md"}
    for name in names:
        workspace.write(name, "Tavi Orlo approved the budget.")
    assert workspace.run().ok and {row["document"] for row in workspace.rows("decisions")} == names


def test_a_name_that_is_not_unicode_fails_only_if_it_would_be_read(read_files):
    found = read_files({os.fsdecode(name): "Hello" for name in (b"\xe9.md", b"\xe9.gif", b"\xe9/a.md")})
    assert reasons(found.failed).keys() == {"?.md", "?/"} and reasons(found.skipped).keys() == {"?.gif"}


def test_a_path_too_long_for_the_system_stops_nothing_else(tmp_path, read_files, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for _ in range(22):
        Path("x" * 250 + ".md").write_text("Hello")
        Path("d" * 200).mkdir()
        os.chdir("d" * 200)
    found = read_files({"a.md": "Hello"})
    assert "a.md" in found.documents and all("Shorten" in one.reason for one in found.failed) and found.failed


def test_links_and_pipes_are_skipped(tmp_path, tmp_path_factory, read_files):
    (outside := tmp_path_factory.mktemp("outside") / "secret.md").write_text("Hello")
    links = {"a.md": "b.md", "b.md": "a.md", "up": "..", "out.md": outside, "gone.md": "nothing"}
    for name, target in links.items():
        (tmp_path / name).symlink_to(target)
    os.mkfifo(tmp_path / "pipe.md")
    found = read_files({})
    assert not found.documents and not found.failed and "a pipe" in reasons(found.skipped)["pipe.md"]
    assert reasons(found.skipped).keys() == {*links, "pipe.md"}


def test_a_pipe_in_place_of_settings_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "kg.toml")
    with pytest.raises(KgError, match=r"kg\.toml: .*a pipe"):
        Project(tmp_path, Progress())


def test_a_binary_file_is_no_note_and_an_empty_file_no_document(read_files):
    binary = {"a.md": docx_of(), "b.md": pdf_of(printed("Hello")), "c.md": bytes(range(1, 32)) * 9, "d.md": bytes(99)}
    empty = {f"empty.{ending}": "" for ending in ("md", "jsonl", "html", "pdf", "docx", "csv", "vtt", "mbox")}
    found = read_files(binary | empty | {"log.txt": "\x1b[1m<tavi>\x1b[0m \x02ok\x02\x0c\x1a"})
    assert reasons(found.failed).keys() == binary.keys() and reasons(found.skipped) == dict.fromkeys(empty, "empty")


@pytest.mark.parametrize(
    ("versions", "text"),
    [(["second"], "second"), (["one 2", "one 2 3", "one 2 3 4"], "one 2"), (["four", "three", "second"], None)],
    ids=["saved once", "appended to", "never still"],
)
def test_a_file_that_changes_while_it_is_read_is_read_again(tmp_path, read_files, monkeypatch, versions, text):
    pending, stamp_of, calls = [*versions], files.stamp_of, count()

    def meanwhile(found):
        if next(calls) % 2 == 0 and pending:
            (tmp_path / "a.md").write_text(pending.pop(0))
        return stamp_of(found)

    monkeypatch.setattr(files, "stamp_of", meanwhile)
    found = read_files({"a.md": "one"})
    assert found.documents["a.md"].text == text if text else "keeps changing" in found.failed[0].reason


def test_a_file_that_goes_or_turns_into_a_pipe_after_the_listing_removes_nothing(tmp_path, read_files):
    read_files({"a.md": "Hello", "b.md": "Hello"})
    inventory = take_inventory(tmp_path, ["."])
    for path in map(Path, inventory.files.values()):
        path.unlink()
    os.mkfifo(tmp_path / "b.md")
    found = read_documents(inventory, [], {}, {})
    assert found.broken == {"a.md", "b.md"} and "Run again" in found.failed[0].reason


def test_what_may_not_be_read_fails_and_removes_nothing(read_files, monkeypatch):
    def refusing(function):
        def call(path, *rest, **named):
            if "locked" in str(path):
                raise PermissionError(errno.EACCES, "Permission denied", str(path))
            return function(path, *rest, **named)

        return call

    read_files({"locked.md": "Hello", "locked/a.md": "Hello", "open.md": "Hello"})
    # Permissions do not bind root, as which CI runs.
    for name in ("open", "scandir"):
        monkeypatch.setattr(os, name, refusing(getattr(os, name)))
    found = read_files({})
    assert [*found.documents] == ["open.md"] and found.is_broken("locked.md") and found.is_broken("locked/a.md")
    monkeypatch.setattr(os, "stat", refusing(os.stat))
    with pytest.raises(KgError, match=r"Permission denied.*Nothing was removed"):
        read_files({}, sources=["locked"])


def test_a_pattern_matches_however_its_accents_are_composed(read_files):
    found = read_files({".kgignore": f"Café/\n{DECOMPOSED}.md", f"{DECOMPOSED}/a.md": "Hello", "Café.md": "Hello"})
    assert not found.documents


def test_a_line_that_git_passes_over_is_a_mistake_only_in_kgignore(read_files):
    lines = f"{'*' * 12} logs {'*' * 12}\nbuild\\\n*.txt\n"
    assert len(read_files({".gitignore": lines, "a.txt": "Hello", "x" * 60 + ".md": "Hello"}).documents) == 1
    with pytest.raises(KgError, match=r"\.kgignore:2: "):
        read_files({".kgignore": lines})
    with pytest.raises(KgError, match=r"\.kgignore:1: .*the limit is 8"):
        read_files({".kgignore": "*a" * 9})


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.html", "<h2>Kestrow</h3>" * 6000),
        ("a.html", "<style>.Sr{display:none}</style><p>Kestrow</p><p class=sr>Decoy</p>"),
        ("a.mbox", "From a@example.com Tue May 12 09:00:00 2026\rFrom: a@example.com\rSubject: A\r\rKestrow\n"),
    ],
    ids=["mismatched headings", "a class in quirks mode", "old Mac line ends"],
)
def test_sloppy_files_read_as_a_browser_or_a_mail_program_shows_them(read_files, name, content):
    (document,) = read_files({name: content}).documents.values()
    assert "Kestrow" in document.text and "Decoy" not in document.text
