"""A log that an earlier release wrote, under a release with a higher format and more columns."""

import json

import polars as pl
import pytest

from kg_pipeline import KgError
from kg_pipeline.schema.events import EVENTS
from kg_pipeline.store import log as logs
from kg_pipeline.store.compaction import compact
from kg_pipeline.store.log import FORMAT, Log
from kg_pipeline.store.paths import Paths

ADDED = {"thread": pl.String(), "votes": pl.List(pl.Struct({"name": pl.String(), "by": pl.List(pl.String())}))}


def about(log):
    return json.loads((log.folder / "format.json").read_text())


@pytest.mark.parametrize("write", [compact, lambda log: log.commit(pins=[{"role": "c"}])])
def test_the_first_write_raises_an_older_logs_format_and_reading_does_not(tmp_path, monkeypatch, write):
    old = Log(Paths(tmp_path))
    for role in "ab":
        old.commit(pins=[{"role": role}])
    before = about(old)
    with monkeypatch.context() as upgraded:
        upgraded.setattr(logs, "FORMAT", FORMAT + 1)
        log = Log(old.paths)
        log.commit(pins=[])
        assert log.read("pins").height == 2 and about(log) == before
        write(log)
    assert about(log) == before | {"format": FORMAT + 1}
    with pytest.raises(KgError, match="Upgrade"):
        old.commit(pins=[{"role": "from a process that was already running"}])


def test_segments_that_lack_a_column_or_a_nested_field_are_read_packed_and_purged(workspace, monkeypatch):
    def turns():
        return {row["id"]: row["turns"][0] for row in log.read("documents").to_dicts()}

    call = "WEBVTT\n\n00:01.000 --> 00:04.000\n<v Isbet Marlune>Kestrow uses {}.\n"
    log = workspace._log()
    for name in ("packed", "secret", "single"):
        workspace.write(f"{name}.vtt", call.format(name))
        workspace.run()
        if name == "secret":
            workspace.compact()
    wider = pl.List(pl.Struct(dict(EVENTS["documents"]["turns"].inner) | ADDED))
    monkeypatch.setitem(EVENTS, "documents", EVENTS["documents"] | {"turns": wider, "also": ADDED["votes"]})
    votes = [{"name": "yes", "by": ["Tavi"]}]
    log.commit(documents=[{"version": "v", "id": "new", "text": "", "turns": [{"votes": votes}], "also": votes}])
    before = turns()
    assert (before["packed.vtt"]["votes"], before["single.vtt"]["votes"], before["new"]["votes"]) == (None, None, votes)
    assert before["single.vtt"]["speaker"] == "Isbet Marlune"
    workspace.delete("secret.vtt")
    monkeypatch.setattr(type(workspace), "_materialize", lambda *_, **__: None)
    workspace.purge("secret.vtt")
    assert turns() == {name: turn for name, turn in before.items() if name != "secret.vtt"}
    assert log.read("documents")["also"].to_list() == [None, None, votes] and len(log.segments()) <= 2
