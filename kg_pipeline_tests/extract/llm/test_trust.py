import json

import pytest

from kg_pipeline import KgError
from kg_pipeline.config.settings import is_loopback
from kg_pipeline.store import trust
from kg_pipeline_tests.extract.llm.scripted import error


@pytest.fixture
def remote(workspace, use_llm, monkeypatch):
    """The scripted server, taken for one on another machine."""
    for module in ("kg_pipeline.store.trust", "kg_pipeline.config.settings"):
        monkeypatch.setattr(f"{module}.is_loopback", lambda _: False)
    workspace.write("a.md", "Kestrow ships to Essary.")


def test_nothing_is_sent_to_a_server_until_the_user_trusts_it(workspace, server, remote):
    result = workspace.kg("run")
    assert result.exit_code == 2 and "`kg trust`" in result.stderr
    assert not server.calls and not (workspace.path / ".kg").exists()
    assert json.loads(workspace.kg("trust", "--json").stdout) == {"trusted": [server.url.removesuffix("/v1")]}
    assert workspace.run().llm_calls == 1
    assert workspace.trust(revoke=True) and not trust.trusted_origins()
    assert workspace.kg("run").exit_code == 2 and workspace.rebuild().ok


def test_an_address_in_the_environment_is_accepted_and_beats_the_folders(
    workspace, server, remote, use_llm, monkeypatch
):
    use_llm(base_url=f"{server.url}/folder")
    monkeypatch.setenv("KG_LLM_BASE_URL", server.url)
    assert workspace.run().ok and [call.path for call in server.calls] == ["/v1/chat/completions"]


@pytest.mark.parametrize(
    ("address", "is_local"),
    [
        ("http://localhost:11434/v1", True),
        ("http://127.0.0.2", True),
        ("http://[::1]:80/v1", True),
        ("http://localhost.example/v1", False),
        ("http://127.0.0.1.example", False),
        ("http://localhost@llm.example", False),
        ("http://llm.example\\@localhost", False),
    ],
)
def test_only_a_true_loopback_address_needs_no_trust(address, is_local):
    assert is_loopback(address) == is_local


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"api_key": "secret"}, r"kg.toml:\d+: .*set \$KG_LLM_API_KEY"),
        ({"base_url": "https://me:secret@llm.example"}, "no key or password in it"),
        ({"base_url": "localhost:11434"}, "an address such as"),
    ],
)
def test_settings_can_hold_no_secret(workspace, use_llm, settings, message):
    use_llm(**settings)
    with pytest.raises(KgError, match=message) as caught:
        workspace.status()
    assert "secret" not in str(caught.value)


def test_the_method_needs_a_model_and_a_server(workspace):
    for llm, missing in (("", "needs a model"), ('model = "one"', "needs a server")):
        workspace.configure(methods=["llm"], llm=llm)
        with pytest.raises(KgError, match=missing):
            workspace.run()


def test_embeddings_come_from_an_endpoint_under_the_same_trust(workspace, server, remote, monkeypatch):
    def script(call):
        vectors = [[1.0, 0.0] if "ship" in text or "boat" in text else [0.0, 1.0] for text in call.body["input"]]
        return 200, {}, {"data": [{"index": n, "embedding": vector} for n, vector in enumerate(vectors)]}

    monkeypatch.setenv("KG_LLM_API_KEY", "for-the-chat-server-only")
    workspace.write("b.md", "The weather was fine.")
    workspace.configure(search="tiny")
    workspace.write("kg.toml", (workspace.path / "kg.toml").read_text() + f'base_url = "{server.url}"\n')
    assert "embeddings.base_url" in workspace.kg("run").stderr and not server.calls
    workspace.trust()
    server.script = lambda _: error(404, "no such model")
    assert "no such model" in workspace.run().failures[0].reason
    server.script = script
    assert workspace.run().ok and workspace.search("boat")[0]["document"] == "a.md"
    assert {(call.path, call.headers["Authorization"]) for call in server.calls} == {("/v1/embeddings", "Bearer none")}
