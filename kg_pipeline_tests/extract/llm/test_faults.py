import socket
import threading
import time
from itertools import pairwise

import polars as pl
import pytest

from kg_pipeline_tests.extract.llm.scripted import error, facts, supplies

KEY = "sk-test-0123456789abcdef"


def test_retry_after_is_honoured_and_the_next_run_makes_only_the_missing_calls(workspace, server, use_llm, ten_notes):
    use_llm(concurrency=1, retries=1)
    server.script = lambda call: supplies(call) if call.number <= 8 else error(429, Retry_After="0.4")
    assert workspace.run().chunks.failed == 2
    times = [call.at for call in server.calls[8:]]
    assert len(times) == 4 and all(later - earlier >= 0.4 for earlier, later in pairwise(times))
    server.script = supplies
    assert workspace.run().llm_calls == 2


@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        (error(401), "$KG_LLM_API_KEY"),
        (error(404, "model not found"), "llm.model"),
        (error(429, Retry_After="3600"), "pause of 3600 s"),
        (error(429, "insufficient_quota"), "out of credit"),
        (error(307, Location="/elsewhere"), "llm.base_url"),
    ],
)
def test_a_fault_that_no_retry_can_mend_stops_the_run_after_one_call(workspace, server, ten_notes, answer, advice):
    server.script = lambda _: answer
    report = workspace.run()
    assert (len(server.calls), report.chunks.failed) == (1, 10)
    assert all(advice in failure.reason for failure in report.failures)


@pytest.mark.parametrize("is_listening", [True, False])
def test_a_server_that_is_down_is_given_up_early_and_the_other_methods_go_on(workspace, server, use_llm, is_listening):
    for n in range(60):
        workspace.write(f"{n}.md", f"Kestrow uses Redfinch {n}.")
    server.script = lambda _: error(502)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        use_llm(
            ["patterns", "llm"], base_url=server.url if is_listening else f"http://127.0.0.1:{unused.getsockname()[1]}"
        )
        report = workspace.run()
    assert (report.llm_calls, report.chunks.failed, len(workspace.triples())) == (12, 60, 60)
    assert "every call fails" in workspace.kg("status").stdout


def test_chunks_that_always_fail_do_not_starve_the_others(workspace, server, use_llm, ten_notes):
    use_llm(max_calls=6, concurrency=1, retries=0)
    server.script = lambda call: supplies(call) if call.text[-2] in "789" else error(500)
    # Threads race for the last call of a run, so the order of the jobs is kept only roughly.
    for _ in range(3):
        workspace.run()
    assert len(workspace.triples()) == 3


def test_no_call_follows_a_stop_though_others_were_waiting_for_the_budget(workspace, server, use_llm, ten_notes):
    use_llm(max_tokens=9000, concurrency=8)
    server.script = lambda call: supplies(call) if call.number == 1 else error(429, Retry_After="3600")
    assert workspace.run().llm_calls == len(server.calls) == 2


def test_a_call_that_hangs_times_out_and_is_made_again(workspace, server, use_llm):
    use_llm(timeout=1)
    workspace.write("a.md", "Kestrow ships to Essary.")
    done = threading.Event()
    server.script = lambda call: supplies(call) if call.number > 1 or done.wait(30) else facts()
    report = workspace.run()
    done.set()
    assert report.ok and report.llm_calls >= 2 and len(workspace.triples()) == 1


def test_an_answer_that_is_no_chat_reply_is_a_failure(workspace, server, use_llm):
    workspace.write("a.md", "Kestrow ships to Essary.")
    bodies = ["<html>", {}, {"choices": []}, {"error": {"message": "overloaded"}}]
    server.script = lambda call: (200, {}, bodies[call.number - 1])
    assert "did not answer as a chat API does" in workspace.run().failures[0].reason


def test_calls_run_at_once_but_never_more_than_allowed(workspace, server, use_llm, ten_notes):
    use_llm(concurrency=3)
    together = threading.Barrier(3, timeout=30)

    def script(call):
        if call.number > 1:
            together.wait()
            time.sleep(0.05)
        return supplies(call)

    server.script = script
    assert workspace.run().ok and server.most_in_flight == 3


def test_the_key_goes_to_the_server_and_is_written_nowhere(workspace, server, use_llm, monkeypatch):
    monkeypatch.setenv("KG_LLM_API_KEY", KEY)
    workspace.write("a.md", "Kestrow ships to Essary.")
    server.script = lambda call: f"Your key is {KEY}." if call.number == 1 else error(401, f"Wrong key: {KEY}")
    output = workspace.kg("run").output + workspace.kg("status", "--json").output
    assert server.calls[0].headers["Authorization"] == f"Bearer {KEY}"
    assert "Wrong key" in output and KEY not in output
    for file in workspace.stored():
        is_table = file.suffix == ".parquet"
        assert KEY.encode() not in (str(pl.read_parquet(file).rows()).encode() if is_table else file.read_bytes())


def test_another_programs_key_and_tracing_are_left_alone(workspace, server, use_llm, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "LANGSMITH_API_KEY"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"Authorization: Bearer {KEY}\nX-Gateway: {KEY}")
    monkeypatch.setenv("LANGSMITH_TRACING", "true")
    monkeypatch.setenv("LANGSMITH_ENDPOINT", server.url)
    workspace.write("a.md", "Kestrow ships to Essary.")
    assert workspace.run().ok
    (call,) = server.calls
    assert KEY not in str(call.headers)
