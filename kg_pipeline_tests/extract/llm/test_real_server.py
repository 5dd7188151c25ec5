"""The protocol against a real llama-server. Its tiny model says nothing about the quality of extraction."""

import os

import pytest

from kg_pipeline.store.log import Log
from kg_pipeline.store.paths import Paths

ADDRESS = os.environ.get("KG_TEST_LLM_URL")
pytestmark = pytest.mark.skipif(not ADDRESS and not os.environ.get("CI"), reason="run it with .ci/with-llama")


def use(workspace, settings):
    llm = f'base_url = "{ADDRESS}"\nmodel = "smollm2"\nconcurrency = 1\ntimeout = 300\n{settings}'
    workspace.configure(methods=["llm"], llm=llm)


def replies(workspace):
    return Log(Paths(workspace.path)).read("replies").to_dicts()


def test_a_real_servers_reply_follows_the_schema_and_is_grounded_logged_and_reused(workspace):
    workspace.write("a.md", text := "Isbet works at Quorvane.")
    use(workspace, "max_reply_tokens = 120")
    report = workspace.run()
    logged = replies(workspace)
    assert (
        len(logged) == report.llm_calls and report.llm.input_tokens == sum(row["input_tokens"] for row in logged) > 400
    )
    assert all('"entities"' in row["content"] for row in logged)
    # So small a model may well ramble up to the limit, and that must then be a failure.
    assert logged[-1]["ending"] == "whole" or not report.ok
    assert all(text[row["start"] : row["end"]] == row["text"] for row in workspace.rows("mentions"))
    assert workspace.dry_run().llm_calls == (0 if report.ok else 1)


def test_a_real_servers_cut_reply_is_split_and_never_taken_for_whole(workspace):
    workspace.write("a.md", "Isbet works at Quorvane. Tavi works at Kestrow.")
    use(workspace, "max_reply_tokens = 6")
    report = workspace.run()
    assert [row["ending"] for row in replies(workspace)] == ["cut"] * 3
    assert len({row["question"] for row in replies(workspace)}) == 2 and report.chunks.failed == 1


def test_a_real_servers_full_context_is_recognised(workspace):
    workspace.write("a.md", "Isbet works at Quorvane.")
    use(workspace, f'instructions = "{"1 " * 4000}"')
    assert "no room" in workspace.run().failures[0].reason


def test_a_real_server_takes_a_question_and_whatever_it_cites_is_in_the_document(workspace):
    workspace.write("a.md", text := "Isbet works at Quorvane.")
    workspace.run()
    use(workspace, "max_reply_tokens = 100")
    result = workspace.ask("Where does Isbet work?")
    assert 1 <= result["llm_calls"] <= 6 and result["input_tokens"] > 200 and result["output_tokens"] > 0
    # The schema leaves so small a model only one way to fail, which is to ramble up to the limit.
    assert result["status"] != "failed" or "cut off" in result["reason"]
    assert all(text[one["start"] : one["end"]] == one["quote"] for one in result["citations"])
    assert bool(result["answer"]) == bool(result["citations"])
