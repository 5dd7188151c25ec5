"""Ctrl-C, as a real signal to a real process."""

import json
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import pytest

from kg_pipeline_tests.extract.llm.scripted import supplies


@contextmanager
def started(code, *arguments):
    # Tests that run as a background job would pass on that they ignore it.
    heeding = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    command = [sys.executable, "-c", heeding + code, *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_reply_that_comes_after_ctrl_c_is_kept_and_a_second_gives_up_the_call_that_hangs(
    workspace, server, use_llm, ten_notes
):
    def script(call):
        if call.number in held:
            held[call.number].wait(120)
        return supplies(call)

    use_llm(concurrency=2)
    held, server.script = {9: threading.Event(), 10: threading.Event()}, script
    journal = workspace.path / ".kg/log/replies.journal"
    code = "from kg_pipeline.cli import interrupts, script; interrupts.GRACE = 600; script()"
    with started(code, "run", workspace.path, "--json") as run:
        while run.poll() is None and len(server.calls) < 10:
            time.sleep(0.01)
        run.send_signal(signal.SIGINT)
        assert any("Ctrl-C again" in line for line in run.stderr)
        held[9].set()
        while run.poll() is None and journal.read_text().count('"output_tokens"') < 9:
            time.sleep(0.01)
        run.send_signal(signal.SIGINT)
        assert run.wait(60) == 130 and "is kept" in json.loads(run.stdout.read())["error"]
        assert "Traceback" not in run.stderr.read()
    held[10].set()
    assert workspace.run().llm_calls == 1 and len(workspace.triples()) == 10


@pytest.mark.parametrize("is_heard", [True, False])
def test_a_ctrl_c_that_a_library_swallows_still_ends_the_run(workspace, is_heard):
    code = """
import contextlib, time, kg_pipeline
from kg_pipeline.cli import interrupts, script
def deaf(*_, **__):
    while True:
        with contextlib.suppress(KeyboardInterrupt):
            print("deaf", flush=True)
            time.sleep(600)
kg_pipeline.Workspace.run, interrupts.GRACE = deaf, 0.1
script()"""
    with started(code, "run", workspace.path) as run:
        assert run.stdout.readline() == "deaf\n"
        if not is_heard:
            run.stderr.close()
        run.send_signal(signal.SIGINT)
        assert run.wait(60) == 130 and (not is_heard or "is kept" in run.stderr.read())
