"""The models that ship with the package. `training/` makes them, and docs/model-card.md describes them.

Each is MiniLM with new layers. Its word vectors were not trained, so they come from the hub, with the search model.
"""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import safetensors.numpy
from tokenizers import Encoding, Tokenizer

from kg_pipeline.models import bert
from kg_pipeline.models.hub import ModelFiles
from kg_pipeline.models.loading import BASE
from kg_pipeline.schema.reports import Progress

FOLDER = Path(__file__).parent / "weights"
CASINGS = 4

# An emoji makes the whole word that it touches unknown, and the tokenizer refuses half a surrogate pair.
_UNREADABLE = re.compile("[\u2190-\u2bff\ud800-\udfff\ufe0f\U0001f000-\U0001faff]")

_PART = re.compile(r"_(?:quantized|(scale|zero_point))$")


class Trained(NamedTuple):
    config: dict[str, Any]
    tokenizer: Tokenizer
    graph: bytes


def load(name: str, progress: Progress) -> Trained:
    config = json.loads((FOLDER / f"{name}.json").read_bytes())
    stored = safetensors.numpy.load_file(FOLDER / f"{name}.safetensors")
    # A matrix is stored as small integers, with a scale for each row.
    weights = {key: value * stored.get(f"{key}.scale", 1) for key, value in stored.items()}
    weights |= {key: value for key, value in base_weights(progress).items() if key.startswith(bert.WORDS)}
    return Trained(config, tokenizer(progress), bert.graph_of(weights, config))


def base_weights(progress: Progress) -> dict[str, np.ndarray]:
    """The search model's, as its quantised graph has them: integers have a `.scale` and a `.zero_point`."""
    graph = onnx.load(ModelFiles(BASE, progress).require("onnx/model_quantized.onnx")).graph
    # The export leaves a layer's matrices nameless, but not the nodes that use them.
    names = {
        node.input[1].removesuffix("_quantized"): ".".join([*node.name.split("/")[1:-1], "weight"])
        for node in graph.node
        if node.op_type == "MatMulInteger"
    }
    weights = {}
    for tensor in graph.initializer:
        name, part = _PART.split(tensor.name)[0], _PART.search(tensor.name)
        value = onnx.numpy_helper.to_array(tensor)
        key = f"bert.{names.get(name, name)}" + (f".{part[1]}" if part and part[1] else "")
        weights[key] = value.T if name in names else value
    return weights


def tokenizer(progress: Progress) -> Tokenizer:
    made = Tokenizer.from_file(str(ModelFiles(BASE, progress).require("tokenizer.json")))
    made.no_padding()
    made.no_truncation()
    return made


def legible(text: str) -> str:
    """One character for one, so that offsets hold."""
    return _UNREADABLE.sub(" ", text).replace("’", "'")


def words_of(pieces: Encoding) -> list[tuple[int, int]]:
    """For each token, the span of the whole word that it is part of."""
    spans: dict[int | None, tuple[int, int]] = {}
    for word, (start, end) in zip(pieces.word_ids, pieces.offsets, strict=True):
        spans[word] = spans.get(word, (start, end))[0], end
    return [spans[word] for word in pieces.word_ids]


def casings(words: Sequence[str]) -> list[int]:
    """The vocabulary has no capitals, so the models are told of them apart: none, the first, all, or others."""
    return [0 if word == word.lower() else 1 if word.istitle() else 2 if word.isupper() else 3 for word in words]
