import os
import shutil

import pytest

from kg_pipeline import Progress
from kg_pipeline.engine.plan import take_step
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stages.source_documents import SOURCE_DOCUMENTS
from kg_pipeline.store import files
from kg_pipeline_tests.folders import rule


@pytest.fixture(params=["just written", "settled"])
def read(workspace, request, monkeypatch):
    if request.param == "settled":
        monkeypatch.setattr(files, "COARSEST_CLOCK_NS", 0)
    for name in ("a.md", "deep/b.md", "deep/c.gif", "built/d.md", "chat/general/2026-05-12.json", "chat/channels.json"):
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
    "picture": (False, lambda folder: folder.write("deep/c.gif", "Other.")),
    "threshold": (False, saved_as_editors_do),
    "rule": (False, lambda folder: folder.write("rules/more/b.rules", rule("amount > 2").replace("limit", "other"))),
    "ontology": (False, lambda folder: folder.write("ontology.toml", "[types.customer]\n")),
}


@pytest.mark.parametrize("edit", EDITS)
def test_the_sources_are_stale_just_when_a_change_matters(read, edit):
    assert not SOURCE_DOCUMENTS.is_stale(opened(read))
    matters, make = EDITS[edit]
    make(read)
    assert SOURCE_DOCUMENTS.is_stale(opened(read)) == matters
