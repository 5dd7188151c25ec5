import os
import shutil
from types import SimpleNamespace

import pytest

from kg_pipeline import Progress
from kg_pipeline.engine import stamps
from kg_pipeline.engine.plan import take_step
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stages.source_documents import SOURCE_DOCUMENTS
from kg_pipeline.engine.stamps import sweep
from kg_pipeline_tests.folders import rule


@pytest.fixture(params=["just written", "settled"])
def read(workspace, request, monkeypatch):
    if request.param == "settled":
        monkeypatch.setattr(stamps, "COARSEST_CLOCK_NS", 0)
    for name in ("a.md", "deep/b.md", "deep/c.png", "built/d.md", "chat/general/2026-05-12.json", "chat/channels.json"):
        workspace.write(name, "[]" if name.endswith(".json") else "Isbet approved it.")
    workspace.write(".kgignore", "built/\n*.log\n")
    workspace.write("rules/a.rules", rule("amount > 1"))
    (workspace.path / "empty").mkdir()
    take_step(opened(workspace), SOURCE_DOCUMENTS)
    return workspace


def opened(workspace):
    return Project(workspace.path, Progress())


def saved_as_editors_do(workspace):
    workspace.write("new", (workspace.path / "kg.toml").read_text().replace("0.85", "0.9"))
    (workspace.path / "new").replace(workspace.path / "kg.toml")


def edited_with_its_old_time(workspace):
    before = (workspace.path / "a.md").stat()
    workspace.write("a.md", "Isbet declined it.")
    os.utime(workspace.path / "a.md", ns=(before.st_atime_ns, before.st_mtime_ns))


EDITS = {
    "edit": (True, edited_with_its_old_time),
    "add": (True, lambda folder: folder.write("empty/e.md", "New.")),
    "add a folder": (True, lambda folder: folder.write("deep/er/e.md", "New.")),
    "add an agent file": (True, lambda folder: folder.write(".github/copilot-instructions.md", "Never push.")),
    "hand in": (True, lambda folder: folder.add_documents([{"id": "x", "text": "New."}])),
    "delete": (True, lambda folder: folder.delete("deep/b.md")),
    "delete a folder": (True, lambda folder: shutil.rmtree(folder.path / "deep")),
    "ignore less": (True, lambda folder: folder.write(".kgignore", "*.log\n")),
    "ignore more": (True, lambda folder: folder.write("deep/.gitignore", "b.md\n")),
    "other sources": (True, lambda folder: folder.configure('sources = ["deep"]')),
    "name the users": (True, lambda folder: folder.write("chat/users.json", "[]")),
    "touch": (False, lambda folder: (folder.path / "a.md").touch()),
    "ignored": (False, lambda folder: (folder.write("built/e.md", "New."), folder.write("x.log", "New."))),
    "hidden": (False, lambda folder: folder.write(".a.md.swp", "New.")),
    "picture": (False, lambda folder: folder.write("deep/c.png", "Other.")),
    "threshold": (False, saved_as_editors_do),
    "rule": (False, lambda folder: folder.write("rules/more/b.rules", rule("amount > 2").replace("limit", "other"))),
    "ontology": (False, lambda folder: folder.write("ontology.toml", "[types.customer]\n")),
}


@pytest.mark.parametrize("edit", EDITS)
def test_a_sweep_finds_a_change_just_when_the_sources_are_stale(read, edit):
    assert sweep(opened(read), 0, 60) == (None, 0)
    matters, make = EDITS[edit]
    make(read)
    assert bool(sweep(opened(read), 0, 60).change) == SOURCE_DOCUMENTS.is_stale(opened(read)) == matters


def test_a_sweep_with_no_time_looks_at_one_thing_and_goes_on_from_there(read):
    read.write("deep/b.md", "Other.")
    places = [0]
    while not (swept := sweep(opened(read), places[-1], 0)).change:
        assert swept.place > places[-1]
        places.append(swept.place)
    assert len(places) > 5 and sweep(opened(read), swept.place, 0) == swept


def test_a_file_that_changes_while_it_is_read_is_not_taken_for_read(read):
    read.write("a.md", "Too late.")
    stamps.take_stamps(opened(read))
    assert sweep(opened(read), 0, 60).change


def test_another_machine_finds_no_change_in_a_large_file_on_a_shared_disk(workspace, monkeypatch):
    monkeypatch.setattr(stamps, "COARSEST_CLOCK_NS", 0)
    monkeypatch.setattr(stamps, "_LARGEST_HASHED", 0)
    workspace.write("a.md", "Isbet approved it.")
    take_step(project := opened(workspace), SOURCE_DOCUMENTS)

    def mounted_elsewhere(path):
        found = os.stat(path)  # noqa: PTH116
        return SimpleNamespace(**{name: getattr(found, name) for name in dir(found) if "st_" in name} | {"st_dev": -1})

    monkeypatch.setattr(stamps, "os", SimpleNamespace(**vars(os) | {"stat": mounted_elsewhere}))
    assert sweep(project, 0, 60) == (None, 0)
