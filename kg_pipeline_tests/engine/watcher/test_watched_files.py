import math
import os
import shutil
from contextlib import ExitStack, closing

import pytest

from kg_pipeline.engine import notifications, watched_files
from kg_pipeline.engine.watched_files import Files
from kg_pipeline_tests.engine.watcher.calls import one_pass, say
from kg_pipeline_tests.server.firm import soon


@pytest.fixture(params=[notifications.listen, notifications.Portable])
def watch(workspace, monkeypatch, request):
    """Only a notification leads to a look."""
    monkeypatch.setattr(watched_files, "listen", request.param)
    monkeypatch.setattr(watched_files, "SHORTEST_REST", math.inf)
    with ExitStack() as stack:

        def start(followed=None):
            files = stack.enter_context(closing(Files(workspace.path, followed)))
            assert not files.has_changed()
            return files

        yield start


def sees(files, change):
    before = files.state()
    change()
    is_told = soon(files.has_changed)
    files.look()
    # As a watcher would ask, before the next change.
    files.has_changed()
    return is_told and files.state() != before


def write(path, text="# New."):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def test_each_way_of_changing_a_source_is_told(workspace, watch):
    root = workspace.path
    write(root / "deep/a.md")
    write(root / ".kgignore", "built/\n")
    write(root / "built/b.md")
    files = watch()
    for change in (
        lambda: write(root / "deep/a.md", "Edited."),
        lambda: (write(root / "deep/.tmp"), (root / "deep/.tmp").replace(root / "deep/a.md")),
        lambda: write(root / "new/er/c.md"),
        lambda: write(root / "new/er/c.md", "Edited."),
        lambda: (root / "new").rename(root / "old"),
        lambda: write(root / "old/er/c.md", "Moved."),
        lambda: (shutil.rmtree(root / "deep"), write(root / "deep/a.md", "In another folder of that name.")),
        lambda: write(root / "deep/a.md", "Edited there."),
        lambda: write(root / ".kgignore", ""),
        lambda: write(root / "built/b.md", "No longer ignored."),
        lambda: write(root / "built/.gitignore", "b.md"),
        lambda: (root / "deep/a.md").unlink(),
    ):
        assert sees(files, change)


def test_what_lies_outside_the_workspace_or_its_sources_is_told_too(workspace, watch):
    root, outside = workspace.path, workspace.path.parent / "outside"
    for name in ("notes/a.md", "one/b.md", "company.rules", "linked/a.rules", "far/c.md", "real/f.md"):
        write(outside / name, "")
    write(root / "docs/d.md")
    write(root / "rules/own.rules", 'include "../../outside/company.rules"')
    (root / "rules/linked").symlink_to(outside / "linked")
    (root / "c.md").symlink_to(outside / "far/c.md")
    (root / "link").symlink_to(outside / "real")
    workspace.configure('sources = ["docs", "c.md", "link", "../outside/notes", "../outside/one/b.md"]')
    files = watch()
    for name in ("notes/a.md", "notes/new.md", "one/b.md", "company.rules", "linked/a.rules", "linked/b.rules"):
        assert sees(files, lambda name=name: write(outside / name)), name
    for change in (
        lambda: write(outside / "far/c.md"),
        lambda: write(outside / "real/f.md"),
        lambda: write(root / ".kgignore", "d.md"),
        lambda: write(root / "rules/more/new.rules"),
        lambda: write(root / "kg-inbox/e.md"),
        lambda: (outside / "notes").rename(outside / "unmounted"),
        lambda: (outside / "unmounted").rename(outside / "notes"),
    ):
        assert sees(files, change)


def test_a_run_and_what_it_does_not_read_are_no_news(workspace, watch):
    for name in ("a.md", "build.log", ".git/index", "built/b.md"):
        workspace.write(name, "One.")
    workspace.write(".kgignore", "built/\n")
    files = watch()
    one_pass(workspace)
    for name in ("build.log", ".git/index", "built/b.md", "built/c.md", "../beside.md"):
        workspace.write(name, "Two.")
    assert not any(files.has_changed() for _ in range(20))


def silent(*_, **__):
    while True:
        yield set()


def at_the_limit(*_, **__):
    raise OSError("OS file watch limit reached.")
    yield


@pytest.mark.parametrize("system", [silent, at_the_limit])
def test_a_change_is_seen_where_no_notification_comes(workspace, watch, monkeypatch, system):
    monkeypatch.setattr(notifications, "watch", system)
    monkeypatch.setattr(notifications.Inotify, "take", lambda _: [])
    monkeypatch.setattr(watched_files, "SHORTEST_REST", 0)
    assert sees(watch(), lambda: workspace.write("a.md", "One."))


def test_a_name_that_is_no_unicode_does_not_end_the_watching(workspace, watch, monkeypatch):
    monkeypatch.setattr(watched_files, "SHORTEST_REST", 0)
    files = watch()
    (workspace.path / os.fsdecode(b"\xff.md")).touch()
    assert sees(files, lambda: workspace.write("a.md", "One."))


def test_only_a_followed_file_starts_passes(workspace, watch):
    workspace.write("call.txt", "")
    files = watch(workspace.path / "call.txt")
    workspace.write("a.md", "A note.")
    assert not files.has_changed()
    say(workspace, "call.txt", [1])
    assert files.has_changed() and not files.has_changed()
