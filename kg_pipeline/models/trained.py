"""The models that ship with the package. `training/` makes them, and docs/model-card.md describes them.

Each is MiniLM with new layers. Its word vectors were not trained, so they come from the hub, with the search model.
"""

import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
from tokenizers import Encoding, Tokenizer

from kg_pipeline.models import bert
from kg_pipeline.models.hub import REVISIONS, ModelFiles, built
from kg_pipeline.models.loading import BASE
from kg_pipeline.schema.ids import digest_bytes
from kg_pipeline.schema.reports import Progress

FOLDER = Path(__file__).parent / "weights"
CASINGS = 4
GRAPH_VERSION = 3  # Raise it when bert.py changes what it builds from the same weights.

# An emoji makes the whole word that it touches unknown, and the tokenizer refuses half a surrogate pair.
_UNREADABLE = re.compile("[\u2190-\u2bff\ud800-\udfff\ufe0f\U0001f000-\U0001faff]")


class Trained(NamedTuple):
    config: dict[str, Any]
    tokenizer: Tokenizer
    graph: bytes


def load(name: str, progress: Progress) -> Trained:
    settings, content = ((FOLDER / f"{name}.{kind}").read_bytes() for kind in ("json", "safetensors"))

    def build(base: dict[str, np.ndarray]) -> bytes:
        stored = safetensors.numpy.load(content)
        # A matrix is stored as small integers, with a scale for each row.
        weights = {key: value * stored.get(f"{key}.scale", 1) for key, value in stored.items()}
        words = {key: value for key, value in base.items() if key.startswith(bert.WORDS)}
        return bert.graph_of(weights | words, json.loads(settings))

    graph = kept_graph(f"{name}-{digest_bytes(settings + content)[:16]}", build, progress)
    return Trained(json.loads(settings), tokenizer(progress), graph)


def kept_graph(name: str, build: Callable[[dict[str, np.ndarray]], bytes], progress: Progress) -> bytes:
    """What `build` makes of the search model's weights. Importing `onnx` alone takes longer than reading it back."""
    export = base_export(progress)

    def anew() -> bytes:
        return build(bert.exported_weights(export))

    try:
        return built(f"{name}-{REVISIONS[BASE][:8]}-{GRAPH_VERSION}.bin", anew)
    except OSError:
        # A container may have nowhere to write.
        return anew()


def base_export(progress: Progress) -> Path:
    return ModelFiles(BASE, progress).require("onnx/model_quantized.onnx")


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
