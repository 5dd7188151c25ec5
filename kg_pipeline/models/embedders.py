"""The local embedders: ONNX sentence models, model2vec's static ones, and distilling the one into the other."""

import re
from collections.abc import Sequence

import numpy as np
import safetensors.numpy
from model2vec import StaticModel
from tokenizers import Tokenizer

from kg_pipeline.models.hub import ModelFiles, built
from kg_pipeline.models.loading import on_all_cores
from kg_pipeline.models.runtime import open_session
from kg_pipeline.models.vectors import CHARACTERS_PER_TOKEN_AT_MOST, encodable, unit_rows
from kg_pipeline.schema.reports import Progress

_QUANTIZED = ("onnx/model_quantized.onnx", "onnx/model_quint8_avx2.onnx", "model_quantized.onnx")
_EXACT = ("onnx/model.onnx", "model.onnx")
_OUTPUTS = ("sentence_embedding", "last_hidden_state", "token_embeddings")
_USUAL_LIMIT = 512

# Workspaces pin a distilled model by its id, so a change to the recipe of distilling needs a new id.
_DIMENSIONS = 256
_BATCH = 128
_SMOOTHING = 1e-4
_PLACEHOLDER = re.compile(r"\[\w+\]")  # [CLS], [unused7]


class SentenceEmbedder:
    def __init__(self, files: ModelFiles, graphs: Sequence[str] = _QUANTIZED + _EXACT) -> None:
        self.id = files.model
        self._limit = _token_limit(files)
        pooling = files.settings("1_Pooling/config.json")
        self._first_token_only = pooling.get("pooling_mode_cls_token") or pooling.get("pooling_mode") == "cls"
        self.tokenizer = Tokenizer.from_file(str(files.require("tokenizer.json")))
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(self._limit)
        self._session = open_session(files.require(*graphs))
        self._inputs = [value.name for value in self._session.get_inputs()]
        outputs = {value.name for value in self._session.get_outputs()}
        self._output = next((name for name in _OUTPUTS if name in outputs), None)
        if self._output is None:
            raise ValueError(f"it is not a sentence model: its graph has no output named {' or '.join(_OUTPUTS)}")
        self._dimensions = self.pooled(np.array([self.tokenizer.encode("a").ids])).shape[1]

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        return unit_rows(np.array(on_all_cores(self._vector, texts)).reshape(len(texts), self._dimensions))

    def pooled(self, ids: np.ndarray) -> np.ndarray:
        """One vector for each row of token ids."""
        ids = ids.astype(np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        (output,) = self._session.run([self._output], {name: known[name] for name in self._inputs if name in known})
        if output.ndim == 3:
            output = output[:, 0] if self._first_token_only else output.mean(axis=1)
        return np.array(output, dtype=np.float32)

    def _vector(self, text: str) -> np.ndarray:
        tokens = self.tokenizer.encode(encodable(text.strip()[: self._limit * CHARACTERS_PER_TOKEN_AT_MOST]))
        if all(tokens.special_tokens_mask):
            return np.zeros(self._dimensions, dtype=np.float32)
        # Never batched or padded: int8 scales span a whole input, so neighbours would change the result.
        return np.asarray(self.pooled(np.array([tokens.ids]))[0])


def _token_limit(files: ModelFiles) -> int:
    stated = (
        files.settings("sentence_bert_config.json").get("max_seq_length"),
        files.settings("tokenizer_config.json").get("model_max_length"),
        files.config.get("max_position_embeddings", _USUAL_LIMIT),
    )
    return int(min(limit for limit in stated if limit))


class StaticEmbedder:
    """A model2vec model: one vector a token, averaged. Hundreds of times faster than a sentence model."""

    def __init__(self, id: str, model: StaticModel) -> None:
        self.id = id
        self._model = model
        # The first call sets up state that later ones share, so it must not race.
        self.embed(["a"])

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        if len(texts) == 0:
            return np.zeros((0, self._model.dim), dtype=np.float32)
        return unit_rows(self._model.encode([encodable(text) for text in texts], normalize=False))


def load_pretrained(model: str, progress: Progress) -> StaticEmbedder:
    files = ModelFiles(model, progress)
    if not files.is_static:
        raise ValueError(f'it is a "{files.config["model_type"]}" model, not a model2vec one')
    files.require("tokenizer.json")
    files.require("model.safetensors")
    return StaticEmbedder(model, StaticModel.from_pretrained(files.folder, force_download=False))


def load_distilled(id: str, teacher: str, progress: Progress) -> StaticEmbedder:
    """Once it is built it needs nothing of its teacher's, since the tokenizer is stored with the vectors."""

    def build() -> bytes:
        vectors, tokenizer = _distil(teacher, progress)
        serialized = np.frombuffer(tokenizer.to_str().encode(), dtype=np.uint8)
        return safetensors.numpy.save({"vectors": vectors.astype(np.float16), "tokenizer": serialized})

    stored = safetensors.numpy.load(built(f"distilled-{teacher.replace('/', '--')}.bin", build))
    tokenizer = Tokenizer.from_str(stored["tokenizer"].tobytes().decode())
    return StaticEmbedder(id, StaticModel(stored["vectors"].astype(np.float32), tokenizer))


def _distil(teacher: str, progress: Progress) -> tuple[np.ndarray, Tokenizer]:
    """A vector for each token id, and the tokenizer that gives those ids: model2vec's method, without torch."""
    # Not the int8 graph, whose results depend on the batch and the processor.
    model = SentenceEmbedder(ModelFiles(teacher, progress), _EXACT)
    progress.note(f"Distilling a concept model from {teacher}. This happens once.")
    tokenizer = model.tokenizer
    tokenizer.no_truncation()
    vocabulary = tokenizer.get_vocab()
    ids = sorted(id for token, id in vocabulary.items() if not _PLACEHOLDER.fullmatch(token))
    opening, closing = tokenizer.encode("").ids
    alone = np.array([[opening, id, closing] for id in ids])
    batches = [alone[start : start + _BATCH] for start in range(0, len(alone), _BATCH)]
    reduced = _principal_components(np.concatenate(on_all_cores(model.pooled, batches)))
    vectors = np.zeros((len(vocabulary), reduced.shape[1]), dtype=np.float32)
    vectors[ids] = reduced * _rarity(len(ids))[:, None]
    return vectors, tokenizer


def _principal_components(vectors: np.ndarray) -> np.ndarray:
    centred = vectors - vectors.mean(axis=0, dtype=np.float64)
    axes = np.linalg.eigh(centred.T @ centred).eigenvectors[:, ::-1][:, :_DIMENSIONS]
    # An eigenvector's sign is arbitrary, and differs between builds of LAPACK.
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
    return np.asarray(centred @ (axes * signs))


def _rarity(count: int) -> np.ndarray:
    """Weights that mute common tokens. A vocabulary is roughly in order of frequency, so Zipf's law estimates it."""
    frequency = 1 / np.arange(2, count + 2)
    return np.asarray(_SMOOTHING / (_SMOOTHING + frequency / frequency.sum()))
