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
from kg_pipeline.schema.reports import Progress

BASE = "Xenova/all-MiniLM-L6-v2"
FOLDER = Path(__file__).parent / "weights"
CASINGS = 4

# An emoji makes the whole word that it touches unknown, and the tokenizer refuses half a surrogate pair.
_UNREADABLE = re.compile("[\u2190-\u2bff\ud800-\udfff\ufe0f\U0001f000-\U0001faff]")


class Trained(NamedTuple):
    config: dict[str, Any]
    tokenizer: Tokenizer
    graph: bytes


def load(name: str, progress: Progress) -> Trained:
    config = json.loads((FOLDER / f"{name}.json").read_bytes())
    stored = safetensors.numpy.load_file(FOLDER / f"{name}.safetensors")
    # A matrix is stored as small integers, with a scale for each row.
    weights = {key: value * stored.get(f"{key}.scale", 1) for key, value in stored.items()}
    weights["bert.embeddings.word_embeddings.weight"] = word_vectors(progress)
    return Trained(config, tokenizer(progress), bert.classifier_graph(weights, config))


def word_vectors(progress: Progress) -> np.ndarray:
    graph = onnx.load(ModelFiles(BASE, progress).require("onnx/model_quantized.onnx")).graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    steps, zero, scale = (
        onnx.numpy_helper.to_array(stored[f"embeddings.word_embeddings.weight_{part}"]).astype(np.float32)
        for part in ("quantized", "zero_point", "scale")
    )
    return np.asarray((steps - zero) * scale)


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
