import json
from types import SimpleNamespace

import pytest

from kg_pipeline.extract.llm import calls
from kg_pipeline_tests.extract.llm import scripted


class Model(scripted.Server):
    def says(self, *replies):
        """Gives these replies in turn, and the last one for ever."""
        replies = [json.dumps(one) if isinstance(one, dict) else one for one in replies]
        self.calls.clear()
        self.script = lambda call: replies[min(call.number, len(replies)) - 1]


def _call(path, headers, body, number):
    said = [message["content"] for message in body["messages"]]
    return SimpleNamespace(number=number, system=said[0], question=said[1], last=said[-1])


@pytest.fixture
def model(workspace, monkeypatch):
    """The workspace's LLM, which is not among its methods of extraction."""
    monkeypatch.setattr(calls, "FIRST_WAIT", 0.01)
    monkeypatch.setattr(scripted, "Call", _call)
    with Model() as running:
        running.settings = f'base_url = "{running.url}"\nmodel = "one"\n'
        workspace.configure(methods=[], llm=running.settings)
        yield running
        running.shutdown()
