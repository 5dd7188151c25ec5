"""`kg verify` and `kg backup`."""

import json
import shutil

import polars as pl
import pytest

from kg_pipeline import KgError
from kg_pipeline.store import backup as backups
from kg_pipeline_tests.folders import QuickFolder, rule

DEAL = {"src": "Isbet", "tgt": "Quorvane", "relation_type": "APPROVES", "percent": 0.4}


@pytest.fixture
def notes(workspace):
    workspace.write("a.md", "Kestrow uses Redfinch.\n\nIsbet Marlune approved a 25% discount for Quorvane.")
    workspace.write("rules/a.rules", rule("percent > 0.3"))
    workspace.emit(DEAL)
    workspace.run()
    return workspace


def places(notes):
    result = notes.kg("verify", "--json")
    assert result.exit_code == 1
    return {one["place"]: one["reason"] for one in json.loads(result.stdout)["problems"]}


def test_a_sound_workspace_is_replayed_and_left_as_it_is(notes):
    before = notes.stored()
    assert notes.verify() == {"ok": True, "problems": [], "not_replayed": None} and notes.stored() == before


def test_a_graph_that_is_behind_is_no_fault_but_is_not_replayed(notes):
    notes.emit(DEAL)
    assert (found := notes.verify())["ok"] and "behind" in found["not_replayed"]


def test_each_damaged_or_missing_file_is_named(notes):
    changed, lost = (next(notes.path.glob(f".kg/log/*/{kind}.parquet")) for kind in ("documents", "emits"))
    changed.write_bytes(changed.read_bytes().replace(b"PAR1", b"PAR2", 1))
    lost.unlink()
    found = places(notes)
    assert "differs" in found.pop(changed.relative_to(notes.path).as_posix())
    assert "missing. Run `kg repair`" in found.pop(lost.relative_to(notes.path).as_posix()) and not found


@pytest.mark.parametrize(("keep", "said"), [(slice(1, None), "segment 1 is missing"), (slice(2), "ends with commit 2")])
def test_lost_segments_are_named(notes, keep, said):
    segments = sorted(notes.path.glob(".kg/log/0*"))
    for segment in set(segments) - set(segments[keep]):
        shutil.rmtree(segment)
    assert said in places(notes)[".kg/log"]


def test_a_table_that_the_log_does_not_give_is_named_and_a_rebuild_mends_it(notes):
    [file] = notes.path.glob(".kg/derived/*/decisions.parquet")
    pl.read_parquet(file.read_bytes()).with_columns(percent=0.01).write_parquet(file)
    assert list(places(notes)) == ["decisions"]
    notes.rebuild()
    assert notes.verify()["ok"]


def restored(notes, backup, home):
    shutil.copytree(notes.path, home, ignore=shutil.ignore_patterns(".kg", "*.md"))
    shutil.copytree(backup, home / ".kg/log")
    copy = QuickFolder(home)
    assert copy.rebuild().ok
    return copy


def test_a_backup_made_while_the_log_grows_and_is_compacted_restores_the_graph(notes, tmp_path, monkeypatch):
    copy_file, copied = backups._copy_file, []

    def meddling(file, folder):
        copied.append(file)
        if len(copied) == 4:
            notes.emit(DEAL)
            notes.compact()
        copy_file(file, folder)

    monkeypatch.setattr(backups, "_copy_file", meddling)
    assert notes.backup(tmp_path / "backup")["commits"] == notes._log().length() and len(copied) > 4
    notes.run()
    assert restored(notes, tmp_path / "backup", tmp_path / "home").exported() == notes.exported()


def test_a_backup_overwrites_nothing_and_copies_no_damage(notes, tmp_path):
    with pytest.raises(KgError, match="Name a new folder"):
        notes.backup(notes.path / "rules")
    with pytest.raises(KgError, match="would be lost with it"):
        notes.backup(notes.path / ".kg/copy")
    next(notes.path.glob(".kg/log/*/emits.parquet")).write_bytes(b"")
    with pytest.raises(KgError, match=r"emits\.parquet is damaged"):
        notes.backup(tmp_path / "out/backup")
    assert not list((tmp_path / "out").iterdir())


def test_once_damage_has_been_seen_nothing_more_is_acknowledged_until_it_is_mended(workspace):
    workspace.write("a.md", "Kestrow uses Redfinch.")
    workspace.run()
    whole = (file := next(workspace.path.glob(".kg/log/*/documents.parquet"))).read_bytes()
    file.write_bytes(whole[::-1])
    assert "kg repair" in workspace.kg("verify").stdout
    decision = '{"src": "Isbet", "tgt": "Kestrow", "relation_type": "APPROVES"}'
    assert workspace.kg("emit", input=decision).exit_code == 2
    assert "documents.parquet is damaged" in workspace.status().failures[0].reason
    file.write_bytes(whole)
    assert workspace.kg("emit", input=decision).exit_code == 0 and not workspace.status().failures


def test_a_backup_that_was_copied_into_the_log_is_named_and_stops_a_purge(workspace, tmp_path):
    workspace.write("a.md", "Kestrow uses Redfinch.")
    workspace.run()
    workspace.backup(tmp_path / "monday")
    (tmp_path / "monday").rename(workspace.path / ".kg/log/monday")
    workspace.delete("a.md")
    assert [problem["place"] for problem in workspace.verify()["problems"]] == [".kg/log/monday"]
    assert "monday" in (refused := workspace.kg("purge", "a.md", "--yes")).stderr and refused.exit_code == 2
