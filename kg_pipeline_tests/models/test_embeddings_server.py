"""Embeddings from a server with a limit on a text's length."""

import numpy as np
import pytest

from kg_pipeline.models.embeddings import search_model
from kg_pipeline.schema.errors import ModelUnavailableError
from kg_pipeline_tests.extract.llm.scripted import Server, error

LONG = "Kestrow ships valves. " * 40
TOO_LONG = {
    "OpenAI": error(400, "This model's maximum context length is 100 tokens, however you requested 220 tokens."),
    "Ollama": error(400, "the input length exceeds the context length"),
    "llama.cpp": error(500, "input (220 tokens) is too large to process. increase the physical batch size"),
    "TEI": (413, {}, {"message": "`inputs` must have less than 100 tokens. Given: 220", "type": "Validation"}),
    "unknown words": (422, {}, {"detail": "Not that much."}),
    "inside a 200": (200, {}, {"error": {"code": 400, "message": "Too many tokens."}}),
}


@pytest.fixture
def server():
    with Server() as running:
        yield running
        running.shutdown()


def limited(refusal):
    def script(call):
        if max(map(len, texts := call.body["input"])) > 400:
            return refusal
        rows = [{"index": n, "embedding": [len(text), 100 * ("ship" in text), 1]} for n, text in enumerate(texts)]
        return 200, {}, {"data": rows[::-1]}

    return script


@pytest.mark.parametrize("kind", TOO_LONG)
def test_a_text_that_is_too_long_is_cut_and_no_other(server, notes, tmp_path, kind):
    server.script, texts = limited(TOO_LONG[kind]), ["Short.", LONG, LONG[:400], "A ship."]
    embedder = search_model(tmp_path, "tiny", server.url, notes)
    together = embedder.embed(texts)
    assert len(server.calls) == 8 and len(notes.said) == 1
    lengths = np.round(together[:, 0] / together[:, 2]).tolist()
    assert lengths == [6, 371, 400, 7] and np.array_equal(together[1], embedder.embed([LONG])[0])


@pytest.mark.parametrize(
    ("answer", "cause", "most_calls"),
    [(error(400, "No such model."), "No such model", 20), (error(400, "Your credit balance is low."), "of credit", 1)],
)
def test_a_fault_that_is_not_about_length_is_reported(server, notes, tmp_path, answer, cause, most_calls):
    server.script = lambda _: answer
    with pytest.raises(ModelUnavailableError, match=cause):
        search_model(tmp_path, "tiny", server.url, notes).embed([LONG] * 100)
    assert len(server.calls) <= most_calls and not notes.said


def test_a_long_passage_and_a_long_query_cost_no_index(workspace, server):
    workspace.write("a.md", LONG)
    workspace.write("b.md", "The weather was fine.")
    workspace.configure(search="tiny")
    workspace.write("kg.toml", (workspace.path / "kg.toml").read_text() + f'base_url = "{server.url}"\n')
    server.script = limited(TOO_LONG["llama.cpp"])
    assert workspace.run().ok
    assert [len(keys) for space, keys in workspace.vector_keys().items() if space.startswith("passages")] == [2]
    assert workspace.search("A spaceship. " * 40)[0]["document"] == "a.md"
