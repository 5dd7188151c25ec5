"""A small workspace with something of every kind in it, and a client for it."""

import socket
from contextlib import contextmanager
from threading import Thread
from time import monotonic, sleep

import httpx
import uvicorn

from kg_pipeline.server.app import create_app
from kg_pipeline_tests.folders import QuickFolder, marked, rule

DEAL = {"src": "Isbet Marlune", "tgt": "Quorvane Ltd", "relation_type": "APPROVES"}
LIMITS = rule("percent > 0.15") + rule("percent > 0.5", "reject").replace("limit", "ceiling", 1)
ONTOLOGY = '[types.person]\n[types.organization]\n[links.OWNS]\nsrc = ["organization"]\ntgt = ["person"]\n'


def _stated(name, text, relation, on, percent=None):
    decisions = [DEAL | {"percent": percent, "supporting_sentences": ["A discount."]}] if percent else []
    relations = [{"src": 0, "type": relation, "tgt": 1}]
    return {"id": name, "published_at": on, "relations": relations, "decisions": decisions} | marked(text)


def build(path):
    firm = QuickFolder(path)
    firm.write("rules/limits.rules", LIMITS)
    firm.write("CLAUDE.md", "# Rules\n\n- Never push to main without a review.\n")
    firm.write(
        "minutes.md",
        "---\ndate: 2026-05-20\n---\n# Weekly\n\nACTION: Tavi Orrel to send the contract\n\n"
        "ACTION: Tavi Orrel to book the room\n\nACTION: Isbet Marlune to call the bank\n\nRESOLVED: ship it\n",
    )
    firm.write_lines(
        "team.jsonl",
        _stated("a", "[Isbet Marlune|person] owns [Kestrow]. [Isbet|person] sails.", "OWNS", "2024-03-01", 0.2),
        _stated("b", "😀 [Isbet Marlune|person] met [Tavi Orrel|person].", "MET", "2024-04-01", 0.3),
        _stated("c", "[Tavi Orrel|person] joined [Quorvane Ltd|organization].", "WORKS_AT", "2024-05-01", 0.1),
        _stated("d", "[Skipper|person] sued [Quorvane GmbH|organization].", "SUED", None),
        _stated("e", "[Tavi Orrell|person] met [Isbet Marlunne|person].", "MET", None),
    )
    assert firm.run().ok
    return firm


def client_of(url, workspace, token):
    """Its relative addresses are those of the workspace."""
    base, headers = (
        f"{url}/api/workspaces/{workspace.path.name}/",
        {"Authorization": f"Bearer {token}"} if token else {},
    )
    return httpx.Client(base_url=base, headers=headers, timeout=150, trust_env=False, verify=False)


@contextmanager
def serving(*workspaces, own_token="own", **options):
    """A server on loopback in a thread, which starts sooner than a process, and a client for its first workspace."""
    app = create_app({one.path.name: one.path for one in workspaces}, own_token=own_token, **options)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", timeout_keep_alive=600))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        (thread := Thread(target=server.run, args=([listener],), daemon=True)).start()
        try:
            with client_of(f"http://127.0.0.1:{listener.getsockname()[1]}", workspaces[0], own_token) as client:
                client.app = app
                yield client
        finally:
            server.should_exit = True
            thread.join()


def soon(condition):
    """What it gives, once that is true or the time is up."""
    deadline = monotonic() + 30
    while not (found := condition()) and monotonic() < deadline:
        sleep(0.02)
    return found


def files_of(workspace):
    return {path: path.is_file() and (path.stat().st_mtime_ns, path.read_bytes()) for path in workspace.path.rglob("*")}
