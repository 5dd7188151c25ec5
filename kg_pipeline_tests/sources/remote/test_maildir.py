import os
from contextlib import contextmanager

import pytest

from kg_pipeline.sources.remote.mirror import is_a_path
from kg_pipeline_tests.sources.remote.maildirs import Maildir
from kg_pipeline_tests.sources.remote.polls import connected, contents, fault_of


@pytest.fixture
def box(maildir_service):
    (maildir_service.folder / "new/1.desk").write_bytes(b"one")
    return maildir_service


def listed(box):
    with connected(box.address) as connector:
        return list(connector.entries())


def test_home_and_the_workspace_may_start_a_path(box, monkeypatch):
    monkeypatch.setenv("HOME", str(box.folder.parent))
    assert contents("maildir://~/Maildir") == {"maildir://Maildir/1.desk.eml": b"one"}
    assert contents("maildir://Maildir", box.folder.parent) == {"maildir://Maildir/1.desk.eml": b"one"}


def test_reading_flagging_and_syncing_change_neither_name_nor_version(box):
    before, file = listed(box), box.folder / "new/1.desk"
    for name in ("1.desk:2,", "1.desk:2,RS", "1.desk,U=17:2,S", "1.desk,S=3,W=4;2,F", "1.desk!2,Sa"):
        file = file.rename(box.folder / "cur" / name)
        assert listed(box) == before


def test_what_is_trashed_unsent_junk_or_half_written_is_not_read(box):
    (box.folder / "dovecot-keywords").write_text("0 $Forwarded\n1 $Junk\n")
    (box.folder / ".Trash/cur").mkdir(parents=True)
    for name in ("cur/2:2,ST", "cur/3:2,D", "cur/4:2,Sb", "tmp/5", "cur/.DS_Store", ".Trash/cur/6", "cur/7.TD:2,Sa"):
        (box.folder / name).write_text(name)
    assert list(contents(box.address).values()) == [b"one", b"cur/7.TD:2,Sa"]


def test_each_file_has_a_safe_name_of_its_own(box):
    names = ["2,a", "2,b", "3 x", "3_x", "3?x", ",", "ü" * 120, "4\n"]
    for name in names:
        (box.folder / "cur" / name).write_text(name)
    found = contents(box.address)
    assert len(found) == len(names) + 1
    assert all(is_a_path(name) and name.isprintable() for name in found)


def test_a_rename_that_a_reading_misses_is_no_deletion(box, monkeypatch):
    file, scandir = (box.folder / "new/1.desk").rename(box.folder / "cur/1.desk:2,"), os.scandir
    before, misses = listed(box), ["S", "RS"]

    @contextmanager
    def missing(folder):
        nonlocal file
        is_missed = misses and folder.name == "cur"
        if is_missed:
            file = file.rename(folder / f"1.desk:2,{misses.pop()}")
            os.utime(folder, (len(misses), len(misses)))
        with scandir(folder) as found:
            yield [] if is_missed else found

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", missing)
        assert listed(box) == before
        misses = list("abcdefghijklmnopqrst")
        assert "keeps changing" in str(fault_of(box.address))


def test_mail_that_moves_after_the_listing_is_fetched_and_deleted_mail_is_not(box):
    box.put(2, "Soon gone.")
    with connected(box.address) as connector:
        entries = list(connector.entries())
        (box.folder / "new/1.desk").rename(box.folder / "cur/1.desk:2,S")
        box.delete(2)
        assert [content for _, content in connector.fetch(entries)] == [b"one"]


def test_nothing_in_it_is_changed(box):
    def state():
        return {path: path.stat().st_ctime_ns for path in (box.folder, *box.folder.rglob("*"))}

    before = state()
    assert contents(box.address) and state() == before


def test_links_and_pipes_are_not_followed(box, tmp_path):
    (tmp_path / "private").write_text("private")
    (box.folder / "cur/2").symlink_to(tmp_path / "private")
    os.mkfifo(box.folder / "cur/3")
    first, *others = contents(box.address).values()
    assert first == b"one" and ["not followed" in str(one) for one in others] == [True, True]
    (tmp_path / "inbox").symlink_to(box.folder)
    assert "through a link" in str(fault_of("maildir://inbox", tmp_path))
    (box.folder / "cur").rename(tmp_path / "cur")
    (box.folder / "cur").symlink_to(tmp_path / "cur")
    assert "cur/ is a link" in str(fault_of(box.address))


def test_a_folder_that_is_no_maildir_is_an_outage(box):
    assert "Name one inside it: Maildir." in str(fault_of(f"maildir://{box.folder.parent}"))
    assert "mount its disk" in str(fault_of(f"{box.address}-old"))
    with box.fault("outage"):
        assert "mount its disk" in str(fault_of(box.address))


def test_a_closed_folder_that_is_taken_out_is_not_read_as_part_of_the_one_above(workspace):
    inbox, board = Maildir(workspace.path / "mail"), Maildir(workspace.path / "mail/board")
    inbox.put(1, "Approved a 20% discount for Quorvane.")
    board.put(2, "Approved a 30% discount for Quorvane.")
    workspace.configure('sources = ["maildir://mail", { path = "maildir://mail/board", readers = ["board"] }]')
    workspace.trust()
    assert workspace.run().documents.added == 2
    workspace.configure('sources = ["maildir://mail"]')
    assert workspace.run().documents.removed == 1
    assert workspace.run().materialized == []


def test_a_maildir_in_the_workspace_is_read_only_by_its_address(workspace):
    (inbox := Maildir(workspace.path / "mail")).put(1, "Approved a 20% discount for Quorvane.")
    inbox.files[1].rename(inbox.folder / "cur/1772355600.eml")
    workspace.configure('sources = [".", { path = "maildir://mail", readers = ["board"] }]')
    workspace.trust()
    assert workspace.run().skipped == []
    assert not workspace.reading_as().rows("documents") and len(workspace.rows("documents")) == 1
