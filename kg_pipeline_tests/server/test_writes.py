"""Writes that meet a crash, a retry or another write, without a server in between."""

import os

import pytest

from kg_pipeline import Workspace
from kg_pipeline.api.worker import Background, make_pass
from kg_pipeline.review.emits import Emitter
from kg_pipeline.server.mcp import server
from kg_pipeline.store import tokens
from kg_pipeline.store.trust import config_folder
from kg_pipeline_tests.folders import rule
from kg_pipeline_tests.server.firm import DEAL, LIMITS


def test_removing_a_rule_file_that_is_a_link_spares_what_it_leads_to(firm):
    firm.write("policies/gifts.rules", text := rule("amount > 1").replace("limit", "gifts", 1))
    (firm.path / "rules/gifts.rules").symlink_to("../policies/gifts.rules")
    firm.apply(rule_files={"rules/gifts.rules": None})
    assert (firm.path / "policies/gifts.rules").read_text() == text
    assert [*firm.configuration()["rule_files"]] == ["rules/limits.rules"]


def while_an_emit_waits_for_the_lock(monkeypatch, action):
    published, pending = Emitter._published, [action]

    def then_wait(emitter):
        parties = published(emitter)
        while pending:
            pending.pop()()
        return parties

    monkeypatch.setattr(Emitter, "_published", then_wait)


def test_an_emit_is_not_judged_by_half_of_a_change_that_moves_a_rule(firm, monkeypatch):
    firm.delete("rules/limits.rules")
    while_an_emit_waits_for_the_lock(monkeypatch, lambda: firm.write("rules/moved.rules", LIMITS))
    assert firm.emit(DEAL | {"percent": 0.9})["outcome"] == "REJECT"


def test_an_emit_outlasts_a_run_that_publishes_meanwhile(firm, monkeypatch):
    def publish():
        firm.write_names("more.jsonl", more="[Ulmo Vantry|person] came.")
        assert firm.run().ok and firm.entities("Ulmo")

    while_an_emit_waits_for_the_lock(monkeypatch, publish)
    assert firm.emit(DEAL)["outcome"] == "PASS"


def test_a_document_whose_pass_was_cut_short_is_in_the_graph_once_that_is_said_to_have_caught_up(firm, monkeypatch):
    monkeypatch.setattr(Background, "_ask", lambda _, is_full: make_pass(firm.path, is_full))
    with Workspace(firm.path, background=True) as served:
        firm.write("rules/limits.rules", "rule")
        served.add_documents([{"id": "new", "text": "News."}])
        assert "rules/limits.rules:1" in served.wait(30)["error"]
        firm.write("rules/limits.rules", LIMITS)
        served.emit(DEAL)
        assert served.wait(30) == {"done": True, "error": None}
        assert served.document("new")["text"] == "News."


def test_a_retry_of_turns_may_have_their_keys_in_another_order(workspace):
    for turn in ({"text": "Hello.", "timestamp": "1"}, {"timestamp": "1", "text": "Hello."}):
        assert workspace.append_turns("weekly", [turn], after=0)["turns"] == 1


@pytest.mark.skipif(os.name != "posix", reason="only there are folders synced")
def test_the_folder_of_a_write_is_synced_before_it_is_acknowledged(workspace, monkeypatch):
    def syncs(folder, write):
        synced = []
        monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
        write()
        return folder.stat().st_ino in synced

    workspace.add_documents(documents := [{"id": "new", "text": "News."}])
    _, grant = tokens.create(workspace.path, "write", "")
    assert [
        syncs(workspace.path, lambda: workspace.apply(rule_files={"rules/first.rules": LIMITS})),
        syncs(workspace.path / "kg-inbox/documents", lambda: workspace.add_documents(documents)),
        syncs(config_folder() / "tokens", lambda: tokens.revoke(workspace.path, grant.id)),
    ] == [True] * 3


@pytest.mark.parametrize("was_read", [True, False])
def test_a_conversation_starts_a_run_only_if_the_last_one_left_a_note_unread(firm, monkeypatch, was_read):
    monkeypatch.setattr(Background, "_ask", lambda _, is_full: make_pass(firm.path, is_full) if was_read else None)
    with Workspace(firm.path, background=True) as earlier:
        earlier.remember("From yesterday.")
        earlier.wait(30)
    started = []
    monkeypatch.setattr(Background, "wrote", lambda *_, **__: started.append(True))
    monkeypatch.setattr(server, "_end_on_signals", lambda _: None)
    monkeypatch.setattr(server._Server, "run", lambda _: None)
    server.serve(firm.path, (), read_only=False)
    assert bool(started) != was_read
