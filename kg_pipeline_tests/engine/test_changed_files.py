import os
import tempfile
import time
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from kg_pipeline.engine import caches, hashes, run
from kg_pipeline.engine.stages.source_documents import SOURCE_DOCUMENTS
from kg_pipeline.sources import documents
from kg_pipeline.sources.formats import jsonl
from kg_pipeline.store import files
from kg_pipeline_tests.folders import QuickFolder


@pytest.fixture
def parsed(monkeypatch):
    names, read = [], documents.read_documents
    monkeypatch.setattr(documents, "read_documents", lambda some, *rest: names.extend(some.files) or read(some, *rest))
    return names


def test_only_changed_files_are_read_and_the_others_keep_their_warnings(workspace, parsed):
    workspace.write("a.md", "---\ndate: someday\n---\nOne.")
    workspace.write("talk/general/b.md", "Two.")
    warnings = workspace.run().warnings
    workspace.write("c.md", "Three.")
    report = workspace.run()
    assert parsed[2:] == ["c.md"] and report.documents.unchanged == 2 and warnings and report.warnings == warnings


def test_an_unread_file_still_defends_its_ids_and_inherits_a_rivals(workspace):
    workspace.write_lines("b.jsonl", {"id": "x", "text": "Old."})
    workspace.run()
    workspace.write_lines("a.jsonl", {"id": "x", "text": "New."})
    assert not workspace.run().ok and workspace.rows("documents")[0]["text"] == "Old."
    workspace.delete("b.jsonl")
    assert workspace.run().ok and workspace.rows("documents")[0]["text"] == "New."


def test_an_edit_that_keeps_size_and_time_is_seen(workspace, monkeypatch):
    monkeypatch.setattr(files, "COARSEST_CLOCK_NS", 0)
    workspace.write("a.md", "One.")
    workspace.run()
    before = (workspace.path / "a.md").stat()
    workspace.write("a.md", "Two.")
    os.utime(workspace.path / "a.md", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert workspace.run().documents.changed == 1


def test_a_new_process_opens_no_file_that_cannot_have_changed(workspace, monkeypatch):
    monkeypatch.setattr(files, "COARSEST_CLOCK_NS", 0)
    workspace.write("a.md", "One.")
    workspace.write("b.md", "Two.")
    workspace.run()
    hashed, digest = [], hashes.digest_file
    monkeypatch.setattr(hashes, "digest_file", lambda path: hashed.append(path.name) or digest(path))
    caches.cache_in.cache_clear()
    workspace.write("b.md", "Three.")
    assert workspace.run().documents.changed == 1 and set(hashed) == {"b.md"}


def test_only_the_new_lines_of_a_long_file_are_parsed(workspace, monkeypatch):
    lines = [{"id": f"n{n}", "text": f"Note {n}."} for n in range(5)]
    workspace.write_lines("notes.jsonl", *lines)
    workspace.run()
    parsed, parse = [], jsonl._document
    monkeypatch.setattr(jsonl, "_document", lambda *given: parsed.append(given[2].id) or parse(*given))
    workspace.write_lines("notes.jsonl", {"id": "new", "text": "First."}, *lines[1:])
    counts = workspace.run().documents
    assert parsed == ["new"] and (counts.added, counts.removed, counts.unchanged) == (1, 1, 4)


_LINES = st.sampled_from(
    [
        *({"id": name, "text": text} for name in "abc" for text in ("One.", "Two.")),
        {"id": "a", "text": "One.", "published_at": "someday"},
        {"id": "b", "text": "One.", "metadata": {"tags": ["private"]}},
    ]
)


@settings(max_examples=20)
@example([[{"id": "a", "text": "One."}], [{"id": "a", "text": "One."}] * 2])
@example([[{"id": "a", "text": "One."}], [{"id": "a", "text": "Two."}, {"id": "a", "text": "One."}]])
@given(st.lists(st.lists(_LINES, max_size=4), min_size=2, max_size=4))
def test_a_file_reads_the_same_whatever_lines_it_had_before(versions):
    def read(*contents):
        with tempfile.TemporaryDirectory() as scratch:
            folder = QuickFolder(Path(scratch))
            folder.configure(extraction='skip_tags = ["private"]')
            for lines in contents:
                folder.write_lines("notes.jsonl", *lines)
                receipt = SOURCE_DOCUMENTS.refresh(project := folder._open())
            return receipt.notices, project.log.current("listings").rows()

    assert read(*versions) == read(versions[-1])


def test_a_run_lists_the_files_once_and_the_next_sees_what_changed_after_that(workspace, monkeypatch):
    workspace.write("a.md", "One.")
    workspace.run()
    workspace.write("b.md", "Two.")
    listed, scandir = [], os.scandir

    def listing(folder):
        if folder == workspace.path:
            listed.append(time.time_ns())
        return scandir(folder)

    def materialize(project, names):
        workspace.write("a.md", "Three.")
        run.refresh(project, names)

    monkeypatch.setattr(os, "scandir", listing)
    assert run.run(project := workspace._open(), materialize).documents.added == 1
    assert len(listed) == 1 and project.last(SOURCE_DOCUMENTS.name).details["began"] <= listed[0]
    assert workspace.run().documents.changed == 1


@pytest.mark.parametrize("end", [b"", b'{"digest":{"a.md', b"\0\0\n"])
def test_a_change_adds_to_the_cache_and_the_next_process_makes_up_for_losing_that(workspace, monkeypatch, parsed, end):
    def read():
        parsed.clear()
        return SOURCE_DOCUMENTS.refresh(workspace._open()).counts

    monkeypatch.setattr(caches, "_GROWTH", 3)
    for name in "abcd":
        workspace.write(f"{name}.md", "One.")
    read()
    before = (cache := workspace.path / ".kg/readings.json").read_bytes()
    workspace.write("a.md", "Two.")
    workspace.write("e.md", "New.")
    read()
    assert cache.read_bytes().startswith(before)
    cache.write_bytes(before + end)
    caches.cache_in.cache_clear()
    workspace.write("a.md", "One.")
    workspace.delete("e.md")
    assert (counts := read())["changed"] == counts["removed"] == 1
    assert parsed == ["a.md"] or end.endswith(b"\n")
    caches.cache_in.cache_clear()
    assert read()["unchanged"] == 4 and not parsed
