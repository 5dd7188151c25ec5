"""What the first release of each log format stored."""

import json
import shutil

import pytest

from kg_pipeline.schema.events import EVENTS
from kg_pipeline.store.log import FORMAT, Log
from kg_pipeline.store.paths import Paths
from kg_pipeline_tests.extract.llm.scripted import Server
from kg_pipeline_tests.releases.sample import HERE, REFUND, held_by


def test_the_present_format_is_kept_with_every_kind_of_event(workspace):
    shutil.copytree(HERE / f"format-{FORMAT}/log", workspace.path / ".kg/log")
    log = Log(Paths(workspace.path))
    assert [kind for kind in EVENTS if log.read(kind).is_empty()] == []
    assert {bool(segment.place.generation) for segment in log.segments()} == {True, False}


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_it_opens_whole_and_nothing_is_paid_for_sent_or_asked_again(workspace, monkeypatch, number):
    def assert_whole():
        found = held_by(workspace)
        assert {name: sorted(set(lines) - set(found[name])) for name, lines in held.items()} == {
            name: [] for name in held
        }
        assert (number < 5) == ('["kin"]' in found["open"])
        assert found["messages"] == held["messages"] and "Kestrow USES Redfinch" not in found["relations"]

    kept = HERE / f"format-{number}"
    held = json.loads((kept / "held.json").read_text())
    shutil.copytree(kept / "log", workspace.path / ".kg/log")
    sources = shutil.ignore_patterns("*.md", "*.jsonl", "*.vtt", "slack")
    shutil.copytree(kept / "files", workspace.path, dirs_exist_ok=True, ignore=sources)
    assert workspace.rebuild().ok
    assert_whole()

    shutil.copytree(kept / "files", workspace.path, dirs_exist_ok=True)
    with Server() as server:
        monkeypatch.setenv("KG_LLM_BASE_URL", server.url)
        workspace.write("new.md", "Redfinch ships to Quorvane.")
        report = workspace.run()
        server.shutdown()
    assert report.ok and [call.text for call in server.calls] == ["Redfinch ships to Quorvane."]
    assert (report.documents.added, report.documents.changed, report.documents.removed) == (1, 0, 0)
    assert workspace.emit(REFUND)["repeat"]
    workspace.compact()
    assert workspace.verify() == {"ok": True, "problems": [], "not_replayed": None}
    assert_whole()
