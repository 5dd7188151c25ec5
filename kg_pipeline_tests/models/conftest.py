import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub.constants
import numpy as np
import pytest
from model2vec import StaticModel
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, pre_tokenizers

from kg_pipeline.schema.reports import Progress

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "the", "met", "Isbet", "Quorvane"]


class Notes(Progress):
    def __init__(self):
        self.said = []

    def note(self, message):
        self.said.append(message)


@pytest.fixture
def notes():
    return Notes()


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("KG_CACHE", str(tmp_path / "built"))
    return tmp_path / "built"


@pytest.fixture
def python():
    """Start a script in a process of its own, where no model is loaded yet."""

    def start(script, **environment):
        pipe = subprocess.PIPE
        command = [sys.executable, "-c", script]
        return subprocess.Popen(command, env=os.environ | environment, stdout=pipe, stderr=pipe, text=True)

    return start


@pytest.fixture
def tiny_classifier(tmp_path, cache):
    """A one-layer BERT that passes its embeddings through, so it calls Isbet a person and Quorvane a company."""
    folder = tmp_path / "classifier"
    folder.mkdir()
    width, layer = len(WORDS), "bert.encoder.layer.0"
    weights = {
        "bert.embeddings.word_embeddings.weight": np.eye(width),
        "bert.embeddings.position_embeddings.weight": np.zeros((16, width)),
        "bert.embeddings.token_type_embeddings.weight": np.zeros((2, width)),
        "classifier.weight": np.vstack([np.zeros(width), 5 * np.eye(width)[-2:]]),
        "classifier.bias": np.array([1, 0, 0]),
    }
    attention = ("attention.self.query", "attention.self.key", "attention.self.value", "attention.output.dense")
    for dense in (*attention, "intermediate.dense", "output.dense"):
        weights |= {f"{layer}.{dense}.weight": np.zeros((width, width)), f"{layer}.{dense}.bias": np.zeros(width)}
    for norm in ("bert.embeddings", f"{layer}.attention.output", f"{layer}.output"):
        weights |= {f"{norm}.LayerNorm.gamma": np.ones(width), f"{norm}.LayerNorm.beta": np.zeros(width)}
    save_file({key: value.astype(np.float16) for key, value in weights.items()}, folder / "model.safetensors")
    config = {
        "model_type": "bert",
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "max_position_embeddings": 16,
        "id2label": {"0": "O", "1": "S-PERSON", "2": "S-ORG"},
    }
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    (folder / "vocab.txt").write_text("\n".join(WORDS))
    return folder


@pytest.fixture
def tiny_static(tmp_path):
    tokenizer = Tokenizer(models.WordLevel({word: id for id, word in enumerate(WORDS)}, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    StaticModel(3 * np.eye(len(WORDS), dtype=np.float32), tokenizer).save_pretrained(tmp_path / "static")
    return tmp_path / "static"


class HubHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        name = self.path.partition("/resolve/")[2].partition("/")[2]
        path = self.server.folder / name
        body = path.read_bytes() if path.is_file() and not self.server.refusal else b""
        self.send_response(self.server.refusal or (200 if body else 404))
        if body:
            self.send_header("X-Repo-Commit", self.server.commit)
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A mirror on loopback that serves `hub.folder` under any name, and an empty download cache."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), HubHandler)
    server.requests, server.folder, server.refusal = [], tmp_path, None
    server.commit = "a" * 40
    server.model = f"example/{hashlib.sha256(bytes(tmp_path)).hexdigest()[:8]}"
    address = f"http://127.0.0.1:{server.server_port}"
    constants = huggingface_hub.constants
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", address)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "downloads"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    assert huggingface_hub.hf_hub_url(server.model, "config.json").startswith(address)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()
