import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kg_pipeline import KgError
from kg_pipeline.store import compaction
from kg_pipeline.store import log as logs
from kg_pipeline.store.compaction import compact
from kg_pipeline.store.log import COMMIT, Log
from kg_pipeline.store.paths import Paths

KINDS = {"listings": "document", "pins": "role"}
DEAL = {"src": "Isbet", "tgt": "Quorvane", "relation_type": "APPROVES"}


def folders(log):
    return sorted(entry.name for entry in log.folder.iterdir() if entry.is_dir())


def filled(root, count):
    log = Log(Paths(root))
    for n in range(count):
        log.commit(pins=[{"role": str(n)}])
    return log


@given(st.lists(st.sampled_from([*KINDS, "compact"]), max_size=8), st.integers(0, 8), st.sampled_from([1, 4000, 10**6]))
@settings(max_examples=30)
def test_a_compacted_log_says_the_same(steps, after, full):
    def said(log):
        events = [log.read(kind, columns=[COMMIT, name], after=after).rows() for kind, name in KINDS.items()]
        return events, [log.head(kind) for kind in KINDS], log.length(), log.read("pins", until=after).rows()

    with tempfile.TemporaryDirectory() as scratch, pytest.MonkeyPatch.context() as patched:
        patched.setattr(compaction, "_FULL", full)
        (plain := Path(scratch, "plain")).mkdir()
        packed, plain = Log(Paths(Path(scratch))), Log(Paths(plain))
        for n, step in enumerate(steps):
            for log in (packed, plain) if step in KINDS else ():
                log.commit(**{step: [{KINDS[step]: str(n)}, {KINDS[step]: "again"}]})
            if step == "compact":
                compact(packed)
        logs._seen.clear()
        assert said(packed) == said(Log(packed.paths)) == said(plain)


def test_small_segments_become_one_and_a_full_one_is_left_alone(tmp_path, monkeypatch):
    log = filled(tmp_path, 3)
    assert compact(log) == {"before": 3, "after": 1} and folders(log) == ["000000000001-000000000003-1"]
    assert len(json.loads((log.segments()[0].folder / "commit.json").read_text())["times"]) == 3
    monkeypatch.setattr(compaction, "_FULL", sum(file.stat().st_size for file in log.folder.glob("*/*.parquet")))
    filled(tmp_path, 2)
    compact(log)
    assert folders(log) == ["000000000001-000000000003-1", "000000000004-000000000005-1"]


def test_a_reader_whose_files_are_packed_under_it_reads_again(tmp_path, monkeypatch):
    log, scan = filled(tmp_path, 3), logs.scan

    def scan_and_lose(*given, **options):
        monkeypatch.setattr(logs, "scan", scan)
        compact(Log(log.paths))
        return scan(*given, **options)

    monkeypatch.setattr(logs, "scan", scan_and_lose)
    assert log.read("pins")["role"].to_list() == ["0", "1", "2"] and len(folders(log)) == 1


def test_commits_during_compactions_are_all_kept_and_seen_at_once(tmp_path):
    def commit(n):
        Log(Paths(tmp_path)).commit(pins=[{"role": str(n)}])
        return str(n) in Log(Paths(tmp_path)).read("pins")["role"]

    with ThreadPoolExecutor(3) as pool:
        commits = [pool.submit(commit, n) for n in range(40)]
        while not commits[-1].done():
            compact(Log(Paths(tmp_path)))
    assert all(one.result() for one in commits)
    assert sorted(map(int, Log(Paths(tmp_path)).read("pins")["role"])) == list(range(40))


def test_damage_is_not_packed(tmp_path):
    log = filled(tmp_path, 3)
    (log.folder / "000000000002/pins.parquet").write_bytes((log.folder / "000000000001/pins.parquet").read_bytes())
    with pytest.raises(KgError, match=r"2.pins\.parquet is damaged"):
        compact(log)
    assert len(folders(log)) == 3


def test_compaction_makes_nothing_stale_and_a_key_keeps_its_answer(workspace):
    workspace.write("a.md", "Kestrow uses Redfinch.")
    first = workspace.emit(DEAL | {"key": "one"})
    workspace.run()
    exported, late = workspace.exported(), workspace.emit(DEAL | {"key": "two"})
    assert json.loads(workspace.kg("compact", "--json").stdout)["after"] == 1
    assert [one["id"] for one in workspace.decisions()] == [first["id"], late["id"]]
    assert workspace.emit(DEAL | {"key": "one"}) == first | {"repeat": True} and workspace.exported() == exported
    workspace.run()
    workspace.compact()
    assert workspace.run().materialized == []


def test_a_run_compacts_a_cluttered_log(workspace, monkeypatch):
    monkeypatch.setattr(compaction, "_TOO_MANY", 6)
    workspace.write("a.md", "Kestrow uses Redfinch.")
    workspace.run()
    assert len(folders(log := workspace._log())) > 1
    for _ in range(6):
        workspace.emit(DEAL)
    assert workspace.run().totals["decisions"] == 6 and len(folders(log)) == 1


def test_the_versions_of_a_growing_document_are_packed_into_little_more_than_the_last(tmp_path):
    def packed(*ends):
        (root := tmp_path / str(len(ends))).mkdir()
        log = Log(Paths(root))
        for some in (ends[:1], ends[1:]):
            log.commit(documents=[{"version": str(end), "text": text[:end]} for end in some])
        compact(log)
        assert log.read("documents")["text"].to_list() == [text[:end] for end in ends]
        return sum(file.stat().st_size for file in log.folder.rglob("*.parquet"))

    text = Random(0).randbytes(50_000).hex()
    assert packed(*range(500, 100_001, 500)) < 2 * packed(100_000)
