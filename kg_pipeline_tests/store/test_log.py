import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kg_pipeline import KgError
from kg_pipeline.schema.events import EVENTS
from kg_pipeline.store import files
from kg_pipeline.store.compaction import compact
from kg_pipeline.store.log import COMMIT, Log
from kg_pipeline.store.paths import Paths


@pytest.fixture
def root(tmp_path):
    # Characters that a reader of Parquet might take for a glob or a partition.
    (folder := tmp_path / "notes [2026] a=b").mkdir()
    return folder


def listed(log):
    return log.read("listings")["document"].to_list()


def test_events_come_back_in_the_order_of_their_commits(root):
    log = Log(Paths(root))
    for n in range(12):
        log.commit(listings=[{"document": str(n), "version": "v"}])
    assert listed(Log(Paths(root))) == [str(n) for n in range(12)]


def test_the_present_is_each_documents_newest_event_less_removals(root):
    log = Log(Paths(root))
    log.commit(listings=[{"document": "a", "version": "1"}, {"document": "b", "version": "1"}])
    log.commit(listings=[{"document": "a", "version": "2"}, {"document": "b"}])
    assert log.current("listings").select("document", "version").rows() == [("a", "2")]


def test_the_head_of_a_kind_moves_only_with_that_kind(root):
    log = Log(Paths(root))
    log.commit(listings=[{"document": "a"}])
    head = log.head("listings")
    log.commit(pins=[{"role": "concepts"}], listings=[])
    assert log.head("listings") == head
    log.commit(listings=[{"document": "a"}])
    assert log.head("listings") != head


def test_a_commit_that_fails_leaves_none_of_its_events(root, monkeypatch):
    log = Log(Paths(root))
    log.commit(listings=[{"document": "a"}])
    with monkeypatch.context() as patched, pytest.raises(OSError, match="full"):
        patched.setattr(Path, "rename", lambda *_: (_ for _ in ()).throw(OSError("the disk is full")))
        log.commit(listings=[{"document": "lost"}], pins=[{"role": "lost"}])
    assert listed(log) == ["a"] and log.head("pins") is None
    log.commit(listings=[{"document": "b"}])
    assert listed(log) == ["a", "b"] and not list((root / ".kg/log").glob(".tmp*"))


def test_commits_at_once_are_all_kept(root):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: Log(Paths(root)).commit(listings=[{"document": str(n)}]), range(20)))
    assert sorted(map(int, listed(Log(Paths(root))))) == list(range(20))


def test_a_column_added_later_is_null_in_old_segments(root, monkeypatch):
    log = Log(Paths(root))
    log.commit(activations=[{"document": "a", "chunks": [{"start": 3}]}])
    wider = pl.List(pl.Struct([*EVENTS["activations"]["chunks"].inner.fields, pl.Field("page", pl.Int64)]))
    monkeypatch.setitem(EVENTS, "activations", EVENTS["activations"] | {"note": pl.String, "chunks": wider})
    (row,) = log.read("activations").to_dicts()
    assert (row["note"], row["chunks"][0]["start"], row["chunks"][0]["page"]) == (None, 3, None)


def test_a_log_of_a_newer_format_is_refused_untouched(workspace):
    workspace.run()
    workspace.write(".kg/log/format.json", '{"format": 99}')
    before = workspace.stored()
    with pytest.raises(KgError, match=r"format 99.*Upgrade"):
        workspace.run()
    assert workspace.stored() == before


@pytest.mark.parametrize("written", ['{"format": 0}', '{"format": "1"}', '{"format": null}', ""])
def test_a_format_that_never_was_is_damage_and_no_reason_to_upgrade(workspace, written):
    workspace.write(".kg/log/format.json", written)
    with pytest.raises(KgError, match=r"format\.json is damaged"):
        workspace.run()


@pytest.mark.parametrize("damage", ["cut", "lost"])
def test_a_damaged_log_is_named_and_the_graph_stays(workspace, damage):
    workspace.write("a.md", "Kestrow uses Redfinch.")
    workspace.run()
    segment = workspace.path / ".kg/log/000000000002"
    (segment / "extractions.parquet").write_bytes(b"PAR1") if damage == "cut" else shutil.rmtree(segment)
    with pytest.raises(KgError, match=r"2.* missing\. Run `kg repair`"):
        workspace.rebuild()
    assert workspace.triples() == {("Kestrow", "USES", "Redfinch")}


def test_git_ignores_the_state_folder(workspace):
    workspace.run()
    assert (workspace.path / ".kg/.gitignore").read_text() == "*\n"


_LISTED = st.lists(st.tuples(st.sampled_from("abcdef"), st.sampled_from([None, "1", "2", "3"])), max_size=5)


@settings(max_examples=15)
@given(st.lists(_LISTED | st.sampled_from(["compact", "start again"]), max_size=8))
def test_what_a_process_keeps_of_the_log_is_what_reading_all_of_it_gives(steps):
    with tempfile.TemporaryDirectory() as scratch:
        paths = Paths(Path(scratch))
        for step in steps:
            Log(paths).commit()
            if step == "compact":
                compact(Log(paths))
            elif step == "start again":
                shutil.rmtree(paths.state)
            else:
                listings = [{"document": name, "version": version} for name, version in step]
                Log(paths).commit(listings=listings, documents=[{"id": name, "version": one} for name, one in step])
            log, is_wanted = Log(paths), pl.col("version").is_in(["1", "3"])
            for until in (log.length(), log.length() // 2):
                newest = dict(log.read("listings", columns=["document", "version"], until=until).rows())
                present = log.current("listings", until).select("document", "version").rows()
                assert present == sorted(pair for pair in newest.items() if pair[1])
                read = partial(log.read, "documents", columns=["id", "version", COMMIT], until=until)
                assert read(is_wanted).equals(read().filter(is_wanted))


def test_a_process_opens_only_new_segments_and_those_that_have_a_key(root, monkeypatch):
    def add(name):
        log.commit(listings=[{"document": name, "version": name}], documents=[{"version": name}])
        found = log.read("documents", pl.col("version").is_in(["b"])).height
        return log.current("listings").height, found

    log, opened, scan = Log(Paths(root)), set(), pl.scan_parquet
    assert [add(name) for name in "abc"] == [(1, 0), (2, 1), (3, 1)]
    monkeypatch.setattr(pl, "scan_parquet", lambda files, **more: opened.update(files) or scan(files, **more))
    assert add("d") == (4, 1) and {int(file.parent.name) for file in opened} == {2, 4}


def test_a_process_verifies_a_segment_again_only_once_that_has_been_written_to(root, monkeypatch):
    monkeypatch.setattr(files, "COARSEST_CLOCK_NS", 0)
    log, hashed, digest = Log(Paths(root)), [], files.file_digest
    monkeypatch.setattr(files, "file_digest", lambda file, how: hashed.append(file) or digest(file, how))
    log.commit(listings=[{"document": "a"}])
    log.verify()
    hashed.clear()
    Log(Paths(root)).verify()
    assert not hashed
    log.segments()[0].file("listings").write_bytes(b"Other.")
    with pytest.raises(KgError, match="damaged"):
        log.verify()
