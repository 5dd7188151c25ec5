"""`kg serve` as a process of its own, with many clients, and with it or its worker killed."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from kg_pipeline import Progress
from kg_pipeline.store.locks import commit_lock, run_lock
from kg_pipeline.store.paths import Paths
from kg_pipeline_tests.folders import marked
from kg_pipeline_tests.server.firm import DEAL, client_of, serving, soon

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it finds the workers in /proc")
CAUGHT_UP = {"done": True, "error": None}


def workers_of(workspace):
    """One that has ended has no command line, even before its parent has noticed."""
    found = []
    for command in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if command.read_bytes().endswith(b".worker\0" + bytes(workspace.path) + b"\0"):
                found.append(int(command.parent.name))
    return found


@contextmanager
def started(workspace, *options, **variables):
    command = [Path(sys.executable).with_name("kg"), "serve", workspace.path, "--port", "0", "--json", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | variables) as server:
        try:
            server.told = json.loads(server.stdout.readline())
            with client_of(server.told["url"], workspace, server.told["token"]) as api:
                assert api.base_url.host == "127.0.0.1"
                yield server, api
        finally:
            server.kill()


def during_a_run(workspace):
    """A worker waits for it, and so stays in the middle of its pass."""
    return run_lock(Paths(workspace.path), Progress())


def test_the_link_carries_a_token_that_no_other_user_can_see(firm, tmp_path):
    (opener := tmp_path / "xdg-open").write_text(f'#!/bin/sh\necho "$@" > {tmp_path}/a; mv {tmp_path}/a {tmp_path}/b')
    opener.chmod(0o700)
    with started(firm, "--open", PATH=f"{tmp_path}:{os.environ['PATH']}") as (server, api):
        token, link = server.told["token"], server.told["link"]
        assert link == f"{server.told['url']}/#token={token}" and len(token) > 40
        assert [api.get("rules", headers=one).status_code for one in ({}, {"Authorization": ""})] == [200, 401]
        assert soon((tmp_path / "b").exists)
        arguments = (tmp_path / "b").read_text()
        page = Path(arguments.strip().removeprefix("file://"))
        assert token not in arguments and link in page.read_text()
        assert not (page.stat().st_mode | page.parent.stat().st_mode) & 0o077
        server.send_signal(signal.SIGINT)
        assert server.wait(30) == 0 and not page.exists()


def test_emits_that_arrive_together_share_commits_and_none_is_lost_or_doubled(firm):
    with serving(firm) as api, during_a_run(firm), ThreadPoolExecutor(32) as clients:
        # Each key comes twice, as from a client that retries too soon.
        bodies = [DEAL | {"key": f"k{n // 2}", "percent": 0.9 if n < 8 else 0.1} for n in range(64)]
        with commit_lock(Paths(firm.path)):
            sent = clients.map(lambda body: api.post("decisions", json=body), bodies)
            assert api.get("decisions").json()["total"] == 4
        replies = list(sent)
        listed = api.get("decisions").json()["items"]
    assert [one.status_code for one in replies] == [422] * 8 + [200] * 56
    firsts = [one.json()["id"] for one in replies if not one.json()["repeat"]]
    assert len(firsts) == 32 and len(listed) == 4 + 32 and set(firsts) < {one["id"] for one in listed}
    assert 0 < len(list(Paths(firm.path).log.rglob("*emits*.parquet"))) < 32


def test_what_was_acknowledged_outlasts_a_killed_server_and_a_killed_worker(firm):
    acknowledged = []

    def emit(client):
        with suppress(httpx.TransportError):
            for n in range(1000):
                reply = api.post("decisions", json=DEAL | {"tgt": "Hallowick", "key": f"{client}-{n}"})
                acknowledged.append(reply.raise_for_status().json()["id"])

    with during_a_run(firm), ThreadPoolExecutor(4) as clients, started(firm) as (server, api):
        added = api.post("documents", json={"documents": [{"id": "new"} | marked("[Ulmo Vantry|person] came.")]})
        assert added.json()["graph"] == {"done": False, "error": None}
        api.post("judgements/merge", json={"a": "Skipper", "b": "Tavi Orrel"}).raise_for_status()
        emitting = clients.map(emit, range(4))
        assert soon(lambda: len(acknowledged) > 10 and workers_of(firm))
        server.kill()
        list(emitting)
        assert soon(lambda: not workers_of(firm))

    with serving(firm, read_only=True) as api:
        listed = [one["id"] for one in api.get("decisions?limit=1000").json()["items"]]
        assert set(acknowledged) < set(listed) and len(set(listed)) == len(listed) and not workers_of(firm)

    with serving(firm) as api:
        with during_a_run(firm):
            assert not api.get("wait?wait=0.05").json()["graph"]["done"]
            os.kill(soon(lambda: workers_of(firm))[0], signal.SIGKILL)
        assert api.get("wait?wait=120").json()["graph"] == CAUGHT_UP
        assert api.get("entity?name=Ulmo Vantry").json()["mentions"][0]["document"] == "new"
        assert api.get("entity?name=Skipper").json()["name"] == "Tavi Orrel"
        assert api.get("entity?name=Hallowick").json()["totals"]["decisions"] == len(listed) - 4
    assert not workers_of(firm)

    with serving(firm) as api:
        assert api.get("wait?wait=0").json()["graph"] == CAUGHT_UP and not workers_of(firm)


def test_a_worker_that_keeps_dying_is_reported_and_the_next_write_gets_another(firm):
    with serving(firm) as api, during_a_run(firm):
        killed = set()
        api.post("run").raise_for_status()
        for _ in range(2):
            (worker,) = soon(lambda: set(workers_of(firm)) - killed)
            os.kill(worker, signal.SIGKILL)
            killed.add(worker)
        assert "What was written is kept" in api.get("wait").json()["graph"]["error"]
        api.post("decisions", json=DEAL).raise_for_status()
        assert soon(lambda: set(workers_of(firm)) - killed)


def test_a_server_that_is_told_to_stop_takes_its_worker_with_it(firm):
    with during_a_run(firm), started(firm) as (server, api):
        api.post("run").raise_for_status()
        assert soon(lambda: workers_of(firm))
        server.terminate()
        server.wait(30)
        assert not workers_of(firm)
