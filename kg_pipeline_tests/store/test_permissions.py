"""Who can open what kg writes."""

import os
import stat

import pytest

from kg_pipeline import KgError

DEAL = {"src": "Isbet", "tgt": "Quorvane", "relation_type": "APPROVES"}


@pytest.fixture(autouse=True)
def open_umask():
    before = os.umask(0)
    yield
    os.umask(before)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_the_state_the_inbox_backups_and_exports_are_private_whatever_the_umask(workspace, tmp_path):
    workspace.remember("Kestrow uses Redfinch.")
    assert mode(workspace.path / "kg-inbox") == 0o700
    workspace.run()
    (backup := tmp_path / "backup").mkdir()
    workspace.backup(backup)
    written = [*workspace.export(tmp_path / "tables"), *workspace.export(tmp_path / "g.graphml", format="graphml")]
    assert {mode(path) for path in (workspace.path / ".kg", backup, *backup.rglob("*"), *written)} == {0o700, 0o600}


@pytest.mark.parametrize("was", [0o755, 0o2775, 0o2770])
@pytest.mark.parametrize("write", [lambda notes: notes.run(), lambda notes: notes.emit(DEAL)])
def test_an_open_state_folder_is_closed_by_the_first_write_and_by_no_question(workspace, was, write):
    workspace.run()
    (inbox := workspace.path / "kg-inbox").mkdir()
    (state := workspace.path / ".kg").chmod(was)
    assert workspace.decisions() == [] and workspace.status().published and mode(state) == was
    write(workspace)
    assert mode(state) & 0o777 == mode(inbox) == 0o700


def test_a_group_that_was_let_in_on_purpose_stays_in_and_can_change_all_that_is_written(workspace):
    workspace.write(".kg/shared", "")
    (state := workspace.path / ".kg").chmod(0o2777)
    os.umask(0o022)
    with pytest.raises(KgError, match="umask 007"):
        workspace.run()
    os.umask(0o007)
    workspace.remember("Kestrow uses Redfinch.")
    workspace.run()
    assert mode(state) == 0o2770 and mode(workspace.path / "kg-inbox") == 0o770
    assert [path.name for path in state.rglob("*") if mode(path) & 0o060 != 0o060] == []
