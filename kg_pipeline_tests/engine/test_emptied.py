"""A source that has become empty, as an unmounted drive has, loses nothing until the user confirms it."""

import shutil

import pytest

from kg_pipeline import KgError, Progress
from kg_pipeline.engine.run import run_unattended
from kg_pipeline_tests.folders import QuickFolder


def filled(tmp_path, folder, sources='["."]', count=5):
    workspace = QuickFolder(tmp_path / "notes")
    workspace.configure(f"sources = {sources}", methods=())
    for n in range(count):
        workspace.write(f"{folder}/{n % 2}/{n}.md", f"Note {n}.")
    if folder != ".":
        workspace.write("own/a.md", "Mine.")
    assert workspace.run().ok
    return workspace


def unmount(folder):
    for name in "01":
        shutil.rmtree(folder / name)
    (folder / "lost+found").mkdir()
    (folder / ".DS_Store").touch()


@pytest.mark.parametrize(
    "folder, sources", [(".", '["."]'), ("mnt/nas", '["."]'), ("nas", '["nas", "own"]'), ("../nas", '[".", "../nas"]')]
)
def test_the_run_stops_removes_nothing_and_names_the_flag(tmp_path, folder, sources):
    workspace = filled(tmp_path, folder, sources)
    before = workspace.rows("documents")
    unmount(workspace.path / folder)
    result = workspace.kg("run")
    assert result.exit_code == 2 and "held 5 documents" in result.output and "--allow-empty" in result.output
    assert workspace.rows("documents") == before
    assert workspace.run(allow_empty=True).documents.removed == 5


def test_a_collection_cut_to_nothing_stops_even_a_run_that_nobody_watches(tmp_path):
    workspace = filled(tmp_path, "own", count=1)
    workspace.write_lines("crm.jsonl", *({"id": f"d{n}", "text": "Met."} for n in range(5)))
    workspace.run()
    workspace.write("crm.jsonl", "")
    assert "--allow-empty" in workspace.dry_run().warnings[0].reason
    with pytest.raises(KgError, match='jsonl" held 5'):
        run_unattended(workspace.path, Progress())
    assert "5 removed" in workspace.kg("run", "--allow-empty").output


@pytest.mark.parametrize("act", ["move", "delete", "ignore", "unlist", "few"])
def test_ordinary_work_needs_no_confirmation(tmp_path, act):
    workspace = filled(tmp_path, "nas", count=4 if act == "few" else 5)
    if act == "move":
        shutil.copytree(workspace.path / "nas", workspace.path / "own/nas")
    unmount(workspace.path / "nas")
    if act == "delete":
        shutil.rmtree(workspace.path / "nas")
    elif act == "ignore":
        workspace.write(".kgignore", "nas/")
    elif act == "unlist":
        workspace.configure('sources = ["own"]', methods=())
    assert workspace.run().documents.removed >= 4
