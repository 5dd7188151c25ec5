"""A server follows its workspace's files. Its passes are made in this process, to be counted."""

import time

import pytest

from kg_pipeline import Workspace
from kg_pipeline.api import worker
from kg_pipeline.engine import watcher
from kg_pipeline_tests.extract.llm.scripted import error
from kg_pipeline_tests.server.firm import LIMITS, serving, soon


@pytest.fixture
def passes(monkeypatch):
    made = []

    def ask(background, is_full):
        reply = worker.make_pass(background._paths.root, is_full, background.growing)
        made.append(reply["error"])
        return reply

    monkeypatch.setattr(worker.Background, "_ask", ask)
    monkeypatch.setattr("kg_pipeline.api.workspace.DEBOUNCE", 0.02)
    return made


@pytest.fixture
def checks(monkeypatch):
    """Each answer to whether a pass is needed."""
    answers, is_behind = [], watcher.is_behind
    monkeypatch.setattr(watcher, "is_behind", lambda *given: (answers.append(is_behind(*given)), answers[-1])[1])
    return answers


def following(folder):
    (served := Workspace(folder.path, background=True)).resume(watch=True)
    return served


def test_a_server_reads_what_was_edited_before_it_started_and_since(firm, passes):
    firm.write("before.md", "Old news.")
    with serving(firm) as client:
        assert soon(lambda: client.get("document", params={"id": "before.md"}).is_success)
        firm.write("new/since.md", "News.")
        assert soon(lambda: client.get("document", params={"id": "new/since.md"}).is_success)


def test_no_pass_is_made_for_what_the_graph_has(firm, passes, checks):
    with following(firm) as served:
        assert soon(lambda: checks) == [False]
        served.add_documents([{"id": "new", "text": "News."}])
        assert soon(lambda: checks[1:]) and not any(checks) and passes == [None]


def test_a_folder_that_was_never_run_is_left_alone(workspace, passes, checks):
    workspace.write("a.md", "One.")
    with following(workspace):
        assert soon(lambda: checks) == [False]
    assert not (workspace.path / ".kg").exists()


def test_a_mistake_is_reported_once_and_until_it_is_taken_back(firm, passes):
    with following(firm) as served:
        firm.write("rules/limits.rules", "rule")
        assert "rules/limits.rules:1" in soon(lambda: served.wait(0)["error"])
        time.sleep(0.2)
        failed = len(passes)
        firm.write(".a.md.swp", "No run reads this.")
        time.sleep(0.2)
        assert len(passes) == failed <= 2
        firm.write("rules/limits.rules", LIMITS)
        assert soon(lambda: served.wait(0) == {"done": True, "error": None})


def test_an_error_ends_with_a_good_run_from_elsewhere(firm, passes):
    with Workspace(firm.path, background=True) as served:
        firm.write("rules/limits.rules", "rule")
        assert served.wait(30, refresh=True)["error"]
        firm.write("rules/limits.rules", LIMITS)
        assert served.wait(0)["error"] and firm.run().ok
        assert served.wait(0) == {"done": True, "error": None}


def test_the_llm_reads_an_edited_files_end_only_once_it_is_quiet_or_a_run_is_asked_for(
    workspace, use_llm, server, passes, monkeypatch
):
    use_llm(unattended=True)
    workspace.run()
    with following(workspace) as served:
        workspace.write("call.txt", "Isbet: Kestrow ships to Port1.\n")
        assert soon(lambda: passes) and workspace.status().waiting and not server.calls
        served.wait(30, refresh=True)
        assert len(server.calls) == 1
    monkeypatch.setattr("kg_pipeline.api.workspace.SILENCE", 0.5)
    with following(workspace):
        workspace.write("other.txt", "Isbet: Kestrow ships to Port2.\n")
        assert soon(lambda: len(server.calls) == 2)


def test_a_failed_call_is_not_made_again_while_nothing_changes(workspace, use_llm, server, passes, checks):
    use_llm(unattended=True)
    workspace.run()
    server.script = lambda _: error(400)
    with following(workspace) as served:
        soon(lambda: checks)
        served.add_documents([{"id": "new", "text": "Kestrow ships to Lund."}])
        assert soon(lambda: checks[1:]) and not any(checks) and len(passes) == 1 and passes[0]
