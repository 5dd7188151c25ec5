"""A crash or a full disk at a sample of the writes, renames and syncs. KG_TEST_STRIDE=1 tries them all."""

import errno
import os
import shutil
from contextlib import suppress
from itertools import count

import polars as pl
import pytest

from kg_pipeline import KgError, Workspace
from kg_pipeline.schema.errors import NotFoundError
from kg_pipeline_tests.folders import QuickFolder, rule
from kg_pipeline_tests.store.disks import crashes, watched

STRIDE = int(os.environ.get("KG_TEST_STRIDE") or (19 if os.environ.get("CI") else 40))
DEAL = {"src": "Isbet", "tgt": "Quorvane", "relation_type": "APPROVES", "percent": 0.4, "decided_at": "2026-05-12"}


class Notes(QuickFolder):
    __init__ = Workspace.__init__

    def seen(self):
        tables = [self.table(name).rows() for name in ("documents", "entities", "relations")]
        return tables, [(one["id"], one["outcome"]) for one in self.decisions()]


def purge(notes):
    with suppress(NotFoundError):
        notes.purge("b.md")


ACTIONS = {
    "run": Notes.run,
    "emit": lambda notes: notes.emit(DEAL | {"key": "second"}),
    "compaction": Notes.compact,
    "purge": purge,
}


@pytest.fixture(scope="module")
def edited(tmp_path_factory):
    """Run once, and edited since."""
    notes = QuickFolder(tmp_path_factory.mktemp("crashes") / "notes")
    notes.write("a.md", "Kestrow uses Redfinch.")
    notes.write("b.md", "Isbet Marlune approved a 35% discount for Lilacfern.")
    notes.write("rules/a.rules", rule("percent > 0.3", "notify"))
    notes.emit(DEAL | {"key": "first"})
    notes.run()
    notes.write("a.md", "Kestrow uses Greyling.\n\nTavi Orrel approved a 45% discount for Hallowick.")
    notes.delete("b.md")
    return notes.path


def finished(notes, action):
    """After doing it again, as a caller who got no answer would, and a run."""
    action(notes)
    assert notes.run().ok
    log = notes._log()
    assert not log.damaged()
    is_purged = not log.read("documents").filter(id="b.md").height
    old_files = any("b.md" in pl.read_parquet(file)["id"] for file in notes.path.glob(".kg/*/[0-9a-f]*/documents.*"))
    return notes.exported(), log.read("emits").height, len(notes.outbox(state=None)), is_purged, old_files


@pytest.mark.parametrize("name", ACTIONS)
def test_after_a_crash_readers_see_one_whole_state_and_nothing_is_lost(edited, tmp_path, name):
    notes, action = Notes(shutil.copytree(edited, tmp_path / "notes")), ACTIONS[name]
    old = notes.seen()
    copies, points = crashes(notes.path, lambda: action(notes), tmp_path)
    new, undisturbed = notes.seen(), finished(notes, action)
    print(f"{points} points, {len(copies)} states")
    assert len(copies) > 5 and Notes([*copies.values()][-1]).seen() == new
    for point, folder in [*copies.items()][::STRIDE]:
        assert Notes(folder).seen() in (old, new), point
        assert finished(Notes(folder), action) == undisturbed, point


@pytest.mark.parametrize("name", ACTIONS)
def test_a_disk_that_fills_up_stops_it_with_an_error_and_nothing_is_lost(edited, tmp_path, name):
    def fill(point):
        if not point.startswith(("os.remove", "os.rmdir", "after")) and next(made) >= room:
            refused.append(point)
            raise OSError(errno.ENOSPC, "No space left on device")

    notes, action = Notes(shutil.copytree(edited, tmp_path / "notes")), ACTIONS[name]
    old = notes.seen()
    action(notes)
    new, undisturbed = notes.seen(), finished(notes, action)
    for room in count(0, STRIDE):
        notes, made, refused = Notes(shutil.copytree(edited, tmp_path / str(room))), count(), []
        with watched(notes.path, fill):
            try:
                action(notes)
                allowed = [new]
            except (OSError, KgError):
                allowed = [old, new]
            assert Notes(notes.path).seen() in allowed, refused
        if not refused:
            break
        assert finished(notes, action) == undisturbed, refused[0]
    assert room
