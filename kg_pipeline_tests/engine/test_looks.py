"""A look that notifications have patched, and a reading of only its changes, against doing all from nothing."""

import json
import os
import shutil
import sys
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from kg_pipeline import KgError, Progress, Workspace
from kg_pipeline.engine import caches, watched_files
from kg_pipeline.engine.access import Catalogue
from kg_pipeline.engine.looks import Look, one_look
from kg_pipeline.engine.stages.source_documents import SOURCE_DOCUMENTS, look_at_sources
from kg_pipeline.engine.watched_files import Files
from kg_pipeline.sources.files import stamp_of
from kg_pipeline_tests.folders import QuickFolder
from kg_pipeline_tests.server.firm import soon

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only there are notifications exact")


def lines(*ids):
    return "".join(json.dumps({"id": name, "text": f"Of {name}."}) + "\n" for name in ids)


NOTES = ["One.", "Two.", "", "---\nreaders: [hr]\n---\nThree.", "---\ndate: someday\n---\nFour.", "\0"]
CONTENTS = {
    **dict.fromkeys(["a.md", "d/a.md", "d/e/b.md", "kg-inbox/c.md", ".claude/CLAUDE.md", "../out/f.md"], NOTES),
    **dict.fromkeys(["a.jsonl", "d/b.jsonl"], (lines("x"), lines("x", "y"), lines("y", "z"), lines("z") + "{\n")),
    **dict.fromkeys([".kgignore", "d/.gitignore", "d/.kg-export"], ("a.md", "e/", "*.jsonl", "")),
    **dict.fromkeys(["a.gif", ".a.swp", "d/kg.toml", "d/.kg/log/x", "d/.kg/x", "rules/a.rules", "d/a.json"], ("",)),
    "s/channels.json": ['[{"name": "g"}]', '[{"name": "g", "is_private": true}]'],
    "s/g/2026-05-12.json": ['[{"type": "message", "user": "U", "text": "Hi.", "ts": "1778544000.1"}]'],
    "s/g/n.md": NOTES[:1],
}
SETTINGS = ["", 'sources = [".", "../out"]', 'sources = ["d", "."]', '[[access]]\npaths = ["a.*"]\nreaders = ["b"]']
_FILE = st.sampled_from([*CONTENTS])
_PATH = _FILE | st.sampled_from(["d", "d/e", "s/g", "new"])
_WRITE = _FILE.flatmap(lambda name: st.tuples(st.just("write"), st.just(name), st.sampled_from(CONTENTS[name])))
_STEP = st.one_of(
    _WRITE,
    _WRITE,
    st.tuples(st.just("delete"), _PATH),
    st.tuples(st.sampled_from(["move", "link", "symlink"]), _PATH, _PATH),
    st.tuples(st.just("configure"), st.sampled_from(SETTINGS)),
)


def take(folder, how, name, other=""):
    path = folder.path / name
    with suppress(OSError):
        if how == "write":
            folder.write(name, other)
        elif how == "configure":
            folder.configure(name)
        elif how == "delete":
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
        else:
            {"move": os.rename, "link": os.link, "symlink": os.symlink}[how](path, folder.path / other)


def told_by(look):
    found = look.inventory
    stamps = {name: stamp_of(one) for name, one in found.stats.items()}
    return (
        found.files,
        found.formats,
        found.skipped,
        found.failed,
        found.withheld,
        found.channels,
        stamps,
        look.digests[:2],
    )


def read_by(changes):
    reading = changes.reread.reading
    notices = reading.skipped, reading.failed, reading.warnings, reading.withheld
    return sorted(changes.table.rows()), changes.counts, changes.private, changes.reread.digests[:2], notices


@settings(max_examples=15)
@example([[("write", "d/.kg/x", "")], [("write", "d/.kg/log/x", "")], [("delete", "d/.kg/log/x")]])
@example([[("write", "d/kg.toml", "")], [("delete", "d/kg.toml")]])
@example([[("write", "../out/f.md", ""), ("symlink", "../out/f.md", ".kgignore")], [("write", "../out/f.md", "a.md")]])
@example([[("write", "d/b.jsonl", lines("x"))], [("write", "a.jsonl", "{\n")], [("delete", "a.jsonl")]])
@given(st.lists(st.lists(_STEP, min_size=1, max_size=3), min_size=1, max_size=5))
def test_following_the_files_gives_what_looking_at_them_all_and_reading_them_all_does(rounds):
    with tempfile.TemporaryDirectory() as scratch:
        folder = QuickFolder(Path(scratch, "notes"))
        for name in ("a.md", "d/a.md", "a.jsonl", "../out/f.md"):
            folder.write(name, CONTENTS[name][0])
        with closing(Files(folder.path)) as files:
            for steps in [[], *rounds]:
                for step in steps:
                    take(folder, *step)
                with suppress(KgError):
                    look, project = files.look(), folder._open()
                    whole = Look(folder.path, project.settings)
                    assert told_by(look) == told_by(whole)
                    changes = look_at_sources(project, look)
                    project.afresh = project.allows_empty = True
                    with pytest.MonkeyPatch.context() as patch:
                        patch.setattr(caches.Cache, "tables", lambda _: {})
                        assert read_by(changes) == read_by(look_at_sources(project, whole))
                    project.afresh = False
                    with one_look(project, look):
                        closed = SOURCE_DOCUMENTS.refresh(project).details["closed"]
                        project.afresh = True
                        assert SOURCE_DOCUMENTS.build(project).details["closed"] == closed


@pytest.fixture
def followed(workspace):
    workspace = QuickFolder(workspace.path)
    for name in ("a.md", "b.md", "deep/c.md"):
        workspace.write(name, "One.")
    workspace.run()
    with closing(Files(workspace.path)) as files:
        yield workspace, files


def test_an_edit_or_a_new_threshold_has_no_folder_listed(followed, monkeypatch):
    (workspace, files), listed, scandir = followed, [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda folder: listed.append(folder) or scandir(folder))
    workspace.write("deep/d.md", "New.")
    workspace.delete("a.md")
    workspace.configure(threshold=0.9)
    assert set(files.look().digests.of) == {"b.md", "deep/c.md", "deep/d.md"} and not listed


def test_a_reader_loses_a_document_at_once_though_no_other_file_is_looked_at(followed, monkeypatch):
    (workspace, _), looked_at, stat = followed, set(), os.stat
    workspace.write("b.md", "---\nreaders: [hr]\n---\nOne.")
    workspace.run()
    reader = workspace.reading_as("sales")
    assert reader.document("a.md")
    workspace.write("a.md", "---\nreaders: [hr]\n---\nOne.")
    monkeypatch.setattr(os, "stat", lambda path, **how: looked_at.add(str(path)) or stat(path, **how))
    with pytest.raises(KgError):
        reader.document("a.md")
    assert str(workspace.path / "deep/c.md") not in looked_at


def test_a_change_is_not_lost_with_the_notifications_that_did_not_fit_in_the_queue(followed):
    workspace, files = followed
    if (most := int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())) > 2**15:
        pytest.skip("the queue takes too long to fill")
    for n in range(most):
        os.utime(workspace.path / ("a.md", "b.md")[n % 2])
    workspace.write("deep/d.md", "New.")
    assert "deep/d.md" in files.look().inventory.files


def test_an_edit_that_nothing_tells_of_is_found_in_the_background_or_when_another_process_has(followed, monkeypatch):
    workspace, files = followed

    def is_found(name, how):
        before = files.look().inventory.stats[name]
        (link := workspace.path.parent / name).hardlink_to(workspace.path / name)
        link.write_text("Two.")
        assert files.look().inventory.stats[name] == before
        return how().inventory.stats[name] != before

    assert is_found("a.md", lambda: files.look(after=Look(workspace.path, workspace._open().settings).began))
    monkeypatch.setattr(watched_files, "SHORTEST_REST", 0)
    monkeypatch.setattr(watched_files, "_REST_PER_LOOK", 0)
    files.look(after=2**63)
    assert is_found("b.md", lambda: soon(files.has_changed) and files.look()) and files.missed_at


def test_an_answer_checks_a_readers_access_once(followed, monkeypatch):
    checks, look = [], Catalogue.look
    monkeypatch.setattr(Catalogue, "look", lambda self: checks.append(look(self)))
    reader = Workspace(followed[0].path, progress=type("Heard", (Progress,), {})()).reading_as("sales")
    assert not reader.decisions() and reader.ask("One?", llm=False) and reader.diff({"consolidation.threshold": 0.9})
    assert len(checks) == 3
