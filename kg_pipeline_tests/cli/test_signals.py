"""Ctrl-C and SIGTERM end a command quietly, wherever they find it."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from kg_pipeline_tests.server.firm import client_of, soon
from kg_pipeline_tests.server.test_process import during_a_run, workers_of

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it finds the workers in /proc")
KG = [Path(sys.executable).with_name("kg")]


@contextmanager
def started(command, **variables):
    """As from a terminal, which signals a whole group. Tests that run as a background job ignore Ctrl-C."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, **pipes, env=os.environ | variables, text=True, start_new_session=True) as process:
        signal.signal(signal.SIGINT, inherited)
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("command", "library", "code"),
    [("status", "click", 130), ("run", "pydantic", 130), ("serve", "uvicorn", 130), ("watch", "polars", 0)],
)
def test_ctrl_c_during_an_import_is_quiet(workspace, tmp_path, command, library, code):
    # As a compiled library does, it reports the interruption as a fault of its own.
    slow = """
import signal
try:
    signal.raise_signal(signal.SIGINT)
except KeyboardInterrupt:
    raise SystemError("initialization failed") from None
"""
    (tmp_path / f"{library}.py").write_text(slow)
    path = os.pathsep.join([str(tmp_path), *filter(None, [os.environ.get("PYTHONPATH")])])
    with started([*KG, command, "-w", workspace.path], PYTHONPATH=path) as process:
        said = process.communicate(timeout=60)[1]
    assert process.returncode == code and "Traceback" not in said and "failed" not in said


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_server_that_is_stopped_during_a_run_answers_who_waits_and_ends_quietly(workspace, number):
    workspace.write("a.md", "Kestrow uses Redfinch.")
    command = [*KG, "serve", workspace.path, "--port", "0", "--json"]
    with during_a_run(workspace), started(command) as server, ThreadPoolExecutor() as clients:
        told = json.loads(server.stdout.readline())
        with client_of(told["url"], workspace, told["token"]) as api:
            waiting = clients.submit(api.post, "run?wait=60")
            assert soon(lambda: workers_of(workspace))
            os.killpg(server.pid, number)
            assert waiting.result().is_success
        assert server.communicate(timeout=60) == ("", "") and server.returncode == 0
    assert not workers_of(workspace)
