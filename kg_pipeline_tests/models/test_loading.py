import json
from concurrent.futures import ThreadPoolExecutor

import huggingface_hub
import pytest

from kg_pipeline.config.settings import Embeddings
from kg_pipeline.models.classifier import load_classifier, load_recognizer
from kg_pipeline.models.embeddings import load_embedder
from kg_pipeline.models.hub import REVISIONS, ModelFiles
from kg_pipeline.models.loading import model_revision
from kg_pipeline.schema.errors import ModelUnavailableError
from kg_pipeline.schema.reports import Progress


def types(recognizer):
    return [name.type for name in recognizer.names("Isbet met Quorvane")]


def test_a_model_is_downloaded_once_and_then_needs_no_request(hub, tiny_classifier, notes, capfd):
    hub.folder = tiny_classifier
    assert types(load_recognizer(hub.model, notes)) == ["person", "organization"]
    assert [note.split()[0] for note in notes.said] == ["Downloading", "Preparing"]
    assert any(request.endswith("tokenizer.json") for request in hub.requests), "an absent file was asked for"
    hub.requests.clear()
    notes.said.clear()
    assert types(load_classifier(hub.model, notes)) == ["person", "organization"]
    assert (hub.requests, notes.said, capfd.readouterr().out) == ([], [], "")


def test_a_model2vec_model_loads_by_hub_name(hub, tiny_static):
    hub.folder = tiny_static
    embedder = load_embedder(hub.model, Progress())
    assert (embedder.id, embedder.embed(["Isbet"]).argmax()) == (hub.model, 6)


@pytest.mark.parametrize("model", ["dslim/bert-base-NER", Embeddings().search, Embeddings().concepts])
def test_a_default_model_is_that_of_its_pinned_revision_whatever_main_has_become(hub, tmp_path, monkeypatch, model):
    (tmp_path / "config.json").write_text('{"revision": "main"}')
    huggingface_hub.hf_hub_download(model, "config.json")
    (tmp_path / "config.json").write_text(json.dumps({"revision": REVISIONS[model]}))
    hub.commit, hub.requests = REVISIONS[model], []
    assert ModelFiles(model, Progress()).config == {"revision": REVISIONS[model]}
    assert set(hub.requests) == {f"/{model}/resolve/{REVISIONS[model]}/config.json"}
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    assert ModelFiles(model, Progress()).config == {"revision": REVISIONS[model]}


def test_threads_share_one_copy_of_a_model(tiny_classifier):
    with ThreadPoolExecutor(4) as pool:
        copies = list(pool.map(lambda _: load_recognizer(str(tiny_classifier), Progress()), range(4)))
    assert all(copy is copies[0] for copy in copies)


def test_racing_processes_build_once(python, cache):
    script = """
import time
from kg_pipeline.models.hub import built
def build():
    print("building")
    time.sleep(0.5)
    return b"graph"
assert built("raced.bin", build) == b"graph"
"""
    racers = [python(script), python(script)]
    assert sorted(racer.communicate() for racer in racers) == [("", ""), ("building\n", "")]


@pytest.mark.parametrize("damage", [lambda _: b"", lambda file: file[:99], lambda file: file[:-1] + b"?"])
def test_a_damaged_built_file_is_rebuilt(tiny_classifier, cache, damage):
    load_classifier(str(tiny_classifier), Progress())
    (path,) = cache.glob("*.bin")
    sound = path.read_bytes()
    path.write_bytes(damage(sound))
    assert types(load_classifier(str(tiny_classifier), Progress())) == ["person", "organization"]
    assert path.read_bytes() == sound


def test_an_unwritable_cache_is_named(tiny_classifier, cache):
    cache.write_text("a file where the folder should be")
    with pytest.raises(ModelUnavailableError, match=r"cannot write to .*built.*KG_CACHE"):
        load_recognizer(str(tiny_classifier), Progress())


@pytest.mark.parametrize("load", [load_recognizer, load_embedder])
@pytest.mark.parametrize("status", [401, 403, 404, 503])
def test_a_refusal_names_the_model_the_cause_and_the_way_out(hub, notes, load, status):
    hub.refusal = status
    with pytest.raises(ModelUnavailableError, match=f"{hub.model}.*HTTP {status}.*Connect once.*local folder"):
        load(hub.model, notes)
    assert notes.said == []


def test_a_failure_is_not_remembered(hub, tiny_static):
    hub.folder, hub.refusal = tiny_static, 503
    with pytest.raises(ModelUnavailableError):
        load_embedder(hub.model, Progress())
    hub.refusal = None
    assert load_embedder(hub.model, Progress()).id == hub.model


def test_no_network_is_said_so(hub):
    hub.shutdown()
    hub.server_close()
    with pytest.raises(ModelUnavailableError, match="cannot be reached"):
        load_embedder(hub.model, Progress())


def test_offline_mode_makes_no_request(hub, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ModelUnavailableError, match="HF_HUB_OFFLINE"):
        load_recognizer(hub.model, Progress())
    assert hub.requests == []


@pytest.mark.parametrize("name", ["", "two words", "a/b/c", "./missing", "distilled:other/model", "nul\0"])
def test_a_bad_name_fails_without_a_request(hub, name):
    with pytest.raises(ModelUnavailableError):
        load_embedder(name, Progress())
    assert hub.requests == []


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model_type": "gpt2"}, "not a BERT token classifier"),
        ({"id2label": None}, "no labels"),
        ({"id2label": {"0": "POSITIVE", "1": "NEGATIVE"}}, "not a model of names"),
        ({"num_hidden_layers": 2}, "its weights have no"),
        ({"hidden_act": "swish"}, "not supported"),
    ],
)
def test_the_wrong_architecture_is_refused(tiny_classifier, change, cause):
    config = tiny_classifier / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(ModelUnavailableError, match=cause):
        load_recognizer(str(tiny_classifier), Progress())


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "vocab.txt"])
def test_a_broken_file_is_reported_in_one_line(tiny_classifier, name):
    (tiny_classifier / name).write_text("not\nthis")
    with pytest.raises(ModelUnavailableError, match=r"\ACannot load[^\n]*\Z"):
        load_recognizer(str(tiny_classifier), Progress())


def test_pickled_weights_are_never_fetched(hub, tiny_classifier):
    hub.folder = tiny_classifier
    (tiny_classifier / "model.safetensors").rename(tiny_classifier / "pytorch_model.bin")
    with pytest.raises(ModelUnavailableError, match=r"no model\.safetensors"):
        load_recognizer(hub.model, Progress())
    assert not any(request.endswith(".bin") for request in hub.requests)


def test_a_folders_revision_follows_its_content_and_a_hub_name_has_none(tmp_path):
    (tmp_path / "model").mkdir()
    revisions = []
    for weights in (b"one", b"two", b"one"):
        (tmp_path / "model/model.safetensors").write_bytes(weights)
        revisions.append(model_revision(tmp_path, "model"))
    assert revisions[0] == revisions[2] != revisions[1]
    assert model_revision(tmp_path, "owner/name") == ""
