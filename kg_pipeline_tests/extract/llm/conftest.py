import json

import pytest

from kg_pipeline.extract.llm import calls
from kg_pipeline_tests.extract.llm.scripted import Server


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(calls, "FIRST_WAIT", 0.01)
    with Server() as running:
        yield running
        running.shutdown()


@pytest.fixture
def use_llm(workspace, server):
    """Point the workspace at the scripted server; call it again to change the settings."""

    def configure(methods=("llm",), **settings):
        settings = {"base_url": server.url, "model": "one"} | settings
        workspace.configure(
            methods=methods, llm="\n".join(f"{key} = {json.dumps(value)}" for key, value in settings.items())
        )

    configure()
    return configure


@pytest.fixture
def ten_notes(workspace, use_llm):
    for n in range(10):
        workspace.write(f"{n}.md", f"Kestrow ships to Port{n}.")
