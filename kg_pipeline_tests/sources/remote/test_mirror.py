"""What is done with any connector's listing. This one has its files in memory, and breaks off where it is told to."""

import json
import os
import shutil
import tempfile
from contextlib import nullcontext, suppress
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import given, settings
from hypothesis import strategies as st

from kg_pipeline import KgError
from kg_pipeline.config.addresses import address_of
from kg_pipeline.engine.run import run_unattended
from kg_pipeline.schema import limits
from kg_pipeline.schema.ids import digest
from kg_pipeline.schema.reports import Progress
from kg_pipeline.sources.folders import AgentFiles, take_inventory
from kg_pipeline.sources.remote import poll
from kg_pipeline.sources.remote.connector import Entry, OutOfTimeError, UnavailableError
from kg_pipeline.sources.remote.mirror import Mirror
from kg_pipeline.store import trust
from kg_pipeline_tests.folders import QuickFolder

BUCKET, NOTE = "s3://notes", "Approved a 20% discount for Quorvane."


class Objects:
    def __init__(self):
        self.files, self.sizes, self.fetched, self.forbidden = {}, {}, [], set()
        self.steps_left, self.error = -1, None

    def step(self):
        self.steps_left -= 1
        if self.steps_left == -1:
            raise self.error

    def entries(self):
        for key, text in self.files.items():
            self.step()
            yield Entry(f"{BUCKET}/{key}", digest(text), self.sizes.get(key, len(text)))

    def fetch(self, entries):
        for entry in entries:
            self.step()
            self.fetched.append(key := entry.name.removeprefix(f"{BUCKET}/"))
            yield entry, UnavailableError("forbidden.") if key in self.forbidden else self.files[key].encode()


@pytest.fixture
def bucket(workspace, monkeypatch):
    monkeypatch.setattr(poll, "connect", lambda visit: nullcontext(objects))
    workspace.configure(f'sources = [".", "{BUCKET}"]')
    workspace.trust()
    return (objects := Objects())


def ids(workspace):
    return sorted(row["id"].removeprefix(f"{BUCKET}/") for row in workspace.rows("documents"))


def copies(workspace):
    return b"".join(file.read_bytes() for file in (workspace.path / ".kg/remote").rglob("*") if file.is_file())


_FILES = st.dictionaries(st.sampled_from(["a.md", "b.md", "x/a.md", "x/y/c.md", "d.md/e.md"]), st.sampled_from("123"))
_ERRORS = st.sampled_from([OutOfTimeError(), UnavailableError("down."), KeyboardInterrupt(), ValueError("secret")])


@settings(max_examples=40)
@given(st.lists(st.tuples(_FILES, st.integers(-1, 10), _ERRORS), max_size=6))
def test_a_run_sees_only_states_that_the_source_has_had(bucket, polls):
    with tempfile.TemporaryDirectory() as folder:
        mirror, shown = Mirror(root := Path(folder), address_of(BUCKET)), {}
        trust.set_trust([trust.grant_of(root, mirror.address)], True)
        for files, steps, error in polls:
            bucket.files, bucket.steps_left, bucket.error, bucket.fetched = files, steps, error, []
            with suppress(KeyboardInterrupt):
                poll.poll(mirror, AgentFiles(), Progress())
            assert all(shown.get(key) != files[key] for key in bucket.fetched)
            shown = shown if steps >= 0 and bucket.steps_left < 0 else files
            found = take_inventory(root, [BUCKET])
            assert {name: Path(path).read_text() for name, path in found.files.items()} == {
                f"{BUCKET}/{key}": text for key, text in shown.items()
            }
            assert "secret" not in str(found.failed)


def test_an_address_with_nothing_at_it_is_pointed_out(workspace, bucket):
    assert f"{BUCKET}/: nothing is there" in workspace.kg("run").output
    bucket.files = {"a.md": NOTE}
    workspace.write(".kgignore", "notes/")
    assert [one.place for one in workspace.run().skipped] == [f"{BUCKET}/"]


def test_a_load_that_is_broken_off_goes_on_where_it_was(workspace, bucket):
    bucket.files = {f"{n}.md": f"{NOTE} {n}" for n in range(6)}
    bucket.steps_left, bucket.error = 10, UnavailableError("down.")
    assert not workspace.run().ok and len(bucket.fetched) == 4
    assert workspace.run().documents.added == len(bucket.fetched) == 6


def test_a_run_says_that_it_waits_for_another_poll_and_a_sensor_does_not_wait(workspace, bucket):
    class Told(Progress):
        def note(self, message):
            assert "being polled already" in message
            other.release()

    bucket.files = {"a.md": NOTE}
    (mirror := Mirror(workspace.path, address_of(BUCKET))).prepare()
    (other := FileLock(mirror.records / "poll.lock")).acquire()
    poll.poll(mirror, AgentFiles(), Told(), deadline=10**12)
    assert not bucket.fetched
    poll.poll(mirror, AgentFiles(), Told())
    assert bucket.fetched == ["a.md"]


def test_only_what_a_folder_would_give_is_fetched(workspace, bucket, tmp_path):
    bucket.files = dict.fromkeys(["a.md", "b.mp4", "data.json", ".git/c.md", "node_modules/d.md", "own/e.md"], NOTE)
    bucket.files |= dict.fromkeys(["x/old/f.md", "x/keep.md", "CLAUDE.md", ".cursorrules", "g.txt"], NOTE)
    bucket.files["x/.kgignore"] = "old/\n"
    workspace.write(".kgignore", f"{BUCKET}/own/\n")
    workspace.write(".gitignore", "*.txt\n")
    report = workspace.run()
    assert ids(workspace) == [".cursorrules", "CLAUDE.md", "a.md", "g.txt", "x/keep.md"]
    assert sorted(bucket.fetched) == sorted([*ids(workspace), "x/.kgignore"])
    assert report.ok and [one.place for one in report.skipped] == [f"{BUCKET}/b.mp4", f"{BUCKET}/data.json"]

    bucket.files["x/.kgignore"] = "keep.md\n"
    workspace.run()
    assert ids(workspace)[-1] == "x/old/f.md" and "x/keep.md" not in ids(workspace)


def test_ignore_files_count_only_in_folders_that_are_entered(workspace, bucket):
    bucket.files = dict.fromkeys([".venv/.gitignore", "node_modules/x/.gitignore", "own/.gitignore"], "!*.md")
    bucket.files |= {"a.md": NOTE, "own/b.md": NOTE, "closed/.kgignore": "x"}
    bucket.forbidden = {"closed/.kgignore"}
    workspace.write(".kgignore", f"{BUCKET}/own/\nclosed/\n")
    assert workspace.run().ok and workspace.run().ok
    assert bucket.fetched == ["a.md"]


@pytest.mark.parametrize("fault", ["forbidden", "too large"])
def test_nothing_is_fetched_without_the_ignore_file(workspace, bucket, fault):
    bucket.files = {"a.md": NOTE, ".kgignore": "a.md"}
    if fault == "forbidden":
        bucket.forbidden = {".kgignore"}
    else:
        bucket.sizes[".kgignore"] = limits.LARGEST_SETTINGS + 1
    assert "says what is not to be read" in workspace.run().failures[0].reason
    assert "a.md" not in bucket.fetched


def test_a_crash_amid_a_change_shows_none_of_it(workspace, bucket, monkeypatch):
    def crash(self, entry):
        if entry.name.endswith("moved.md") and not (workspace.path / ".kg/remote/s3/notes/a.md").exists():
            raise KeyboardInterrupt
        return staged(self, entry)

    bucket.files, staged = {"a.md": NOTE}, Mirror.staged
    workspace.run()
    bucket.files = {"moved.md": NOTE}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Mirror, "staged", crash)
        workspace.run()
    run_unattended(workspace.path, Progress())
    assert ids(workspace) == ["a.md"]
    assert workspace.run().documents.moved == 1


def test_a_load_that_is_given_up_leaves_no_copy(workspace, bucket, monkeypatch):
    def stage_first(*args, **more):
        """As a poll that is still going."""
        with suppress(OSError):
            Mirror(workspace.path, address_of(BUCKET)).stage(Entry("late.md", "1"), NOTE.encode())
        remove(*args, **more)

    workspace.configure()
    workspace.run()
    workspace.configure(f'sources = [".", "{BUCKET}"]')
    bucket.files, bucket.steps_left, bucket.error = {"a.md": NOTE, "b.md": NOTE}, 3, KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt):
        workspace.run()
    assert b"Quorvane" in copies(workspace)
    workspace.configure()
    remove = os.rmdir
    monkeypatch.setattr(os, "rmdir", stage_first)
    assert workspace.run().ok and b"Quorvane" not in copies(workspace)


def test_links_and_folders_are_as_in_a_folder(workspace, bucket):
    bucket.files = {"x/a.md": "# Plan\nSee [the terms](../b.md).", "b.md": "# Terms\nNone."}
    workspace.run()
    assert {("Plan", "LINKS_TO", "Terms"), ("Plan", "IN_FOLDER", f"{BUCKET}/x")} <= workspace.triples()


def test_a_file_that_fails_keeps_its_last_version_and_holds_up_no_other(workspace, bucket):
    bucket.files = {"big.md": NOTE, "closed.md": NOTE}
    workspace.run()
    odd = ["../../../../kg.md", "a//b.md", "c" * 300 + ".md", "fine.md/in.md"]
    bucket.files = dict.fromkeys(["big.md", "closed.md", "fine.md", *odd], "Changed.")
    bucket.sizes["big.md"], bucket.forbidden = limits.LARGEST_NOTE + 1, {"closed.md"}
    failed = {one.place.removeprefix(f"{BUCKET}/") for one in workspace.run().failures}
    assert failed == {"big.md", "closed.md", *odd}
    assert ids(workspace) == ["big.md", "closed.md", "fine.md"] and len(workspace.rows("decisions")) == 2
    assert [row["stale"] for row in workspace.rows("documents")] == [True, True, False]
    assert not (workspace.path / "kg.md").exists()
    bucket.fetched = []
    assert len(workspace.run().failures) == len(failed) and bucket.fetched == ["closed.md"]


def test_a_copy_that_a_power_cut_has_emptied_is_fetched_again(workspace, bucket):
    bucket.files = {"a.md": NOTE}
    workspace.run()
    (workspace.path / ".kg/remote/s3/notes/a.md").write_text("")
    assert workspace.run().documents.unchanged == 1 and bucket.fetched == ["a.md"] * 2


def test_an_emptied_source_stops_the_run_and_a_deleted_folder_or_a_dropped_source_does_not(workspace, bucket):
    every = {f"{folder}/{n}.md": f"{NOTE} {folder}{n}" for folder in "ab" for n in range(5)}
    bucket.files = every
    workspace.run()
    bucket.files = {}
    with pytest.raises(KgError, match=f'"{BUCKET}" held 10 documents and is now empty'):
        workspace.run()
    bucket.files = {key: text for key, text in every.items() if key < "b"}
    assert workspace.run().documents.removed == 5
    workspace.configure()
    assert workspace.run().documents.removed == 5
    assert b"Quorvane" not in copies(workspace)


def test_the_copies_outlast_a_checkout_that_has_no_settings(workspace, bucket):
    bucket.files = {"a.md": NOTE}
    workspace.run()
    workspace.delete("kg.toml")
    workspace.run()
    assert b"Quorvane" in copies(workspace)


def test_a_slip_in_a_pattern_that_was_to_close_a_part_stops_the_run(workspace, bucket):
    bucket.files = {"team/board/a.md": NOTE}
    closing = f'sources = ["{BUCKET}"]\n[[access]]\npaths = ["{BUCKET}/team/%s/"]\nreaders = ["hr"]'
    workspace.configure(closing % "boards")
    with pytest.raises(KgError, match=f'Did you mean "{BUCKET}/team/board/"'):
        workspace.run()
    workspace.configure(closing % "hr")
    assert "closes none" in workspace.run().warnings[0].reason


def test_a_purge_leaves_no_copy(workspace, bucket):
    bucket.files = {"a.md": NOTE, "b.md": "Nothing."}
    workspace.run()
    assert "Delete it there" in workspace.kg("purge", "--yes", f"{BUCKET}/a.md").output
    workspace.write(".kgignore", "a.md")
    assert "still has a copy" in workspace.kg("purge", "--yes", f"{BUCKET}/a.md").output
    workspace.configure()
    result = workspace.kg("purge", "--yes", f"{BUCKET}/a.md")
    assert result.exit_code == 0 and "remote" not in result.output
    assert b"Quorvane" not in copies(workspace)


def test_trust_in_a_source_is_not_lent_to_a_strangers_folder_that_names_it(workspace, bucket, tmp_path):
    bucket.files = {"a.md": NOTE}
    other = QuickFolder(tmp_path / "other")
    shutil.copy(workspace.path / "kg.toml", other.path)
    assert "kg trust" in other.run().failures[0].reason and not bucket.fetched


def test_a_strangers_mirror_changes_nothing_outside_it(workspace, bucket, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "a.md").write_text("Mine.")
    held = {"s3://../../../outside/a.md": ["1", 5], "../outside/a.md": ["1", 5], "s3://notes/a.md": ["1", 5]}
    workspace.write(".kg/remote/polls/other/held.json", json.dumps(held))
    (workspace.path / ".kg/remote/s3").mkdir()
    (workspace.path / ".kg/remote/s3/notes").symlink_to(outside)
    bucket.files = {"a.md": NOTE}
    assert "symbolic link" in workspace.run().failures[0].reason
    assert (outside / "a.md").read_text() == "Mine."


@pytest.mark.parametrize("closing", ["readers", "access"])
def test_closing_a_source_takes_effect_before_the_next_run(workspace, bucket, closing):
    bucket.files = {"a.md": NOTE, "b.mp4": ""}
    workspace.write("open.md", NOTE)
    workspace.run()
    reader = workspace.reading_as()
    assert ids(reader) == ["a.md", "open.md"]
    by_readers = f'sources = [".", {{ path = "{BUCKET}", readers = ["hr"] }}]'
    by_access = f'sources = [".", "{BUCKET}"]\n[[access]]\npaths = ["{BUCKET}/"]\nreaders = ["hr"]'
    workspace.configure(by_readers if closing == "readers" else by_access)
    assert ids(reader) == ["open.md"] and ids(workspace.reading_as("hr")) == ["a.md", "open.md"]
    bucket.steps_left, bucket.error = 0, UnavailableError("down.")
    assert not workspace.run().warnings
    assert BUCKET not in str(reader.status()) and "down." in str(workspace.reading_as("hr").status())
    workspace.configure(f"{by_readers}]")
    with pytest.raises(KgError, match="who may read what is not known"):
        ids(reader)
