"""A workspace on a disk that refuses every write."""

import errno
import os
from contextlib import contextmanager

import pytest

from kg_pipeline_tests.folders import rule
from kg_pipeline_tests.store.disks import watched

DEAL = '{"src": "Isbet", "tgt": "Quorvane", "relation_type": "APPROVES", "percent": 0.4}'


@pytest.fixture
def notes(workspace):
    workspace.write("a.md", "Kestrow uses Redfinch.\n\nIsbet Marlune approved a 25% discount for Quorvane.")
    workspace.write("b.md", "Tavi works at Hallowick.")
    workspace.write("rules/a.rules", rule("percent > 0.2"))
    workspace.run()
    return workspace


@contextmanager
def read_only(notes):
    """Permissions would not hold for root."""

    def refuse(point):
        if " /" in point:
            raise OSError(errno.EROFS, os.strerror(errno.EROFS), point.partition(" ")[2])

    with watched(notes.path, refuse, locks_too=True):
        yield


def test_questions_exports_backups_and_a_check_of_the_log_all_work(notes, tmp_path):
    commands = [["status"], ["decisions"], ["search", "Kestrow"], ["show", "Kestrow"], ["run", "--dry-run"]]
    commands += [["export", "--out", str(tmp_path / "out")], ["backup", str(tmp_path / "backup")], ["verify"]]
    with read_only(notes):
        assert {command[0]: notes.kg(*command).exit_code for command in commands} == {one[0]: 0 for one in commands}
        assert notes.verify() == {"ok": True, "problems": [], "not_replayed": None}


def test_a_write_says_why_it_cannot_be_made_and_loses_nothing(notes):
    notes.delete("b.md")
    before = notes.stored()
    commands = [["run"], ["rebuild"], ["emit"], ["compact"], ["purge", "b.md", "--yes"], ["merge", "Tavi", "Kestrow"]]
    with read_only(notes):
        for result in (notes.kg(*command, input=DEAL) for command in commands):
            assert result.exit_code == 2 and "Read-only file system" in result.stderr
    assert notes.stored() == before
    assert notes.run().ok and notes.exported() == notes.exported_afresh()
