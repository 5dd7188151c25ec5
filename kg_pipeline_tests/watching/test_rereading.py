import os

import pytest

from kg_pipeline.pipeline import rereading
from kg_pipeline.sources import reading


@pytest.fixture
def parsed(monkeypatch):
    names, read = [], reading.read_documents
    monkeypatch.setattr(reading, "read_documents", lambda some, *rest: names.extend(some.files) or read(some, *rest))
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
    monkeypatch.setattr(rereading, "_COARSEST_CLOCK_NS", 0)
    workspace.write("a.md", "One.")
    workspace.run()
    before = (workspace.path / "a.md").stat()
    workspace.write("a.md", "Two.")
    os.utime(workspace.path / "a.md", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert workspace.run().documents.changed == 1
