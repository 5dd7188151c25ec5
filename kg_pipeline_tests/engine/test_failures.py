import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from kg_pipeline import KgError, Progress, Workspace
from kg_pipeline.extract.patterns import Patterns
from kg_pipeline.store.log import Log
from kg_pipeline.store.paths import Paths
from kg_pipeline_tests.folders import CHAT_RULE, Folder, rule


@pytest.fixture
def poisoned(monkeypatch):
    """Extraction fails on a chunk with the word "poison"."""
    real = Patterns.extract

    def extract(self, view):
        if "poison" in view[0]:
            raise RuntimeError("out of order")
        return real(self, view)

    monkeypatch.setattr(Patterns, "extract", extract)
    return monkeypatch


def test_a_failed_chunk_keeps_the_last_good_version_and_is_tried_again(workspace, poisoned):
    workspace.write("old.md", "Kestrow uses Redfinch.")
    workspace.run()
    workspace.write("old.md", "Kestrow uses Greyling.\n\n# More\n\npoison one")
    workspace.write("new.md", "Tavi works at Quorvane.\n\n# More\n\npoison two")
    for extracted in (2, 0):
        report = workspace.run()
        assert (report.chunks.extracted, report.chunks.failed, report.documents.failed) == (extracted, 2, 2)
        assert "out of order" in report.failures[0].reason and not report.ok
        assert workspace.triples() == {("Kestrow", "USES", "Redfinch"), ("Tavi", "WORKS_AT", "Quorvane")}
        assert all(document["stale"] for document in workspace.rows("documents"))
    poisoned.undo()
    assert workspace.run().chunks.extracted == 2
    assert workspace.exported() == workspace.exported_afresh()


def test_a_file_that_stops_reading_keeps_its_facts_marked_stale(workspace):
    workspace.write("a.md", "Kestrow uses Redfinch.")
    workspace.run()
    workspace.write("a.md", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\x01\xff")
    for _ in range(2):
        report = workspace.run()
        assert [failure.place for failure in report.failures] == ["a.md"]
        assert (report.documents.failed, report.documents.removed) == (1, 0)
    assert workspace.rows("documents")[0]["stale"] and workspace.triples() == {("Kestrow", "USES", "Redfinch")}
    workspace.write("a.md", "Kestrow uses Redfinch.")
    assert workspace.run().ok and not workspace.rows("documents")[0]["stale"]


def test_a_name_model_that_cannot_be_had_stops_nothing_else(workspace):
    workspace.configure(methods=["patterns", "ner"], extraction='ner_model = "./no-such-model"')
    workspace.write("a.md", "Kestrow uses Redfinch.")
    (failure,) = workspace.run().failures
    assert "no-such-model" in failure.reason and 'methods = ["patterns"]' in failure.reason
    assert workspace.triples() == {("Kestrow", "USES", "Redfinch")}
    workspace.configure()
    assert workspace.run().ok and workspace.exported() == workspace.exported_afresh()


def test_the_graph_is_published_though_the_vectors_fail_and_the_next_run_repairs_them(workspace):
    workspace.write("a.md", "Kestrow uses Redfinch.")
    workspace.run()
    workspace.configure(search="./no-such-model")
    workspace.write("a.md", "Kestrow uses Greyling.")
    assert "embeddings.search" in workspace.run().failures[0].reason
    assert workspace.triples() == {("Kestrow", "USES", "Greyling")}
    assert workspace.status().stale == ["vector_projection"]
    assert workspace.search("Redfinch") == []
    workspace.configure()
    assert workspace.run().ok and workspace.search("Greyling")


def test_without_its_concept_model_the_gate_publishes_nothing(workspace):
    workspace.write("a.md", "Kestrow uses Redfinch.")
    workspace.run()
    workspace.write("kg.toml", (workspace.path / "kg.toml").read_text() + 'concepts = "./no-such-model"\n')
    workspace.write("rules/a.rules", CHAT_RULE)
    workspace.write("a.md", "Isbet approved 30% for Quorvane.")
    with pytest.raises(KgError, match=r"no-such-model.*embeddings\.concepts"):
        workspace.run()
    assert workspace.triples() == {("Kestrow", "USES", "Redfinch")} and workspace.decisions() == []


def test_an_interrupted_run_keeps_its_work(workspace):
    class Interrupting(Progress):
        def advance(self, task, done, total):
            if task == "Extracting" and done > total / 2:
                raise KeyboardInterrupt

    for n in range(40):
        workspace.write(f"{n}.md", f"Kestrow uses Redfinch {n}.")
    with pytest.raises(KeyboardInterrupt):
        Workspace(workspace.path, progress=Interrupting()).run()
    chunks = workspace.run().chunks
    assert chunks.reused >= 20 and chunks.extracted + chunks.reused == 40
    assert workspace.exported() == workspace.exported_afresh()


def test_a_killed_run_keeps_its_work_and_its_lock_dies_with_it(workspace):
    for n in range(60):
        workspace.write(f"{n}.md", f"Kestrow uses Redfinch {n}.")
    script = (
        "import sys, time, kg_pipeline as kg\n"
        "class Slow(kg.Progress):\n"
        "    def advance(self, task, done, total): time.sleep(0.5 * (task == 'Extracting'))\n"
        "kg.Workspace(sys.argv[1], progress=Slow()).run()"
    )
    with subprocess.Popen([sys.executable, "-c", script, workspace.path]) as run:
        while run.poll() is None and not Log(Paths(workspace.path)).head("extractions"):
            time.sleep(0.05)
        run.kill()
    report = workspace.run()
    assert report.ok and 0 < report.chunks.reused < 60
    assert workspace.exported() == workspace.exported_afresh()


def test_two_runs_of_one_workspace_take_turns(workspace):
    workspace.write("a.md", "Kestrow uses Redfinch.")
    with ThreadPoolExecutor(2) as pool:
        reports = list(pool.map(lambda _: workspace.run(), range(2)))
    assert sorted(len(report.materialized) for report in reports) == [0, 6]


def test_workspaces_run_at_once_in_one_process_are_sealed(workspace):
    inner = Folder(workspace.path / "inner")
    workspace.write("a.md", "Isbet approved 20% for Quorvane.")
    inner.write("a.md", "Tavi approved 20% for Hallowick.")
    for folder, verb, phrase in ((workspace, "reject", "approved"), (inner, "flag", "repainted")):
        folder.configure(f'[concepts]\nOURS = ["{phrase}"]')
        folder.write("rules/a.rules", rule("sim(relation_type, OURS) > 0.9", verb))
    with ThreadPoolExecutor(2) as pool:
        assert all(report.ok for report in pool.map(Workspace.run, [workspace, inner]))
    assert "Hallowick" not in str(workspace.exported()) and "Quorvane" not in str(inner.exported())
    assert [folder.decisions()[0]["outcome"] for folder in (workspace, inner)] == ["REJECT", "PASS"]


def test_linked_rules_apply_and_a_broken_link_stops_the_run(workspace, tmp_path):
    (shared := tmp_path / "policy").mkdir()
    (shared / "a.rules").write_text(rule("percent > 0.1", "reject"))
    (workspace.path / "rules").mkdir()
    (workspace.path / "rules/shared").symlink_to(shared)
    workspace.write("a.md", "Isbet approved 20% for Quorvane.")
    assert workspace.run().totals["rejected"] == 1
    shared.rename(tmp_path / "gone")
    with pytest.raises(KgError, match="links to something that is missing"):
        workspace.run()
