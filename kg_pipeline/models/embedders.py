"""Sentence models in ONNX: slow, and aware of word order."""

from collections.abc import Sequence

import numpy as np
from tokenizers import Tokenizer

from kg_pipeline.models.cores import on_all_cores
from kg_pipeline.models.hub import ModelFiles
from kg_pipeline.models.runtime import open_session
from kg_pipeline.models.vectors import encodable, unit_rows

QUANTIZED = ("onnx/model_quantized.onnx", "onnx/model_quint8_avx2.onnx", "model_quantized.onnx")
EXACT = ("onnx/model.onnx", "model.onnx")
OUTPUTS = ("sentence_embedding", "last_hidden_state", "token_embeddings")
USUAL_LIMIT = 512
# Tokenizing a whole book only to keep its first page is wasted work.
CHARACTERS_PER_TOKEN_AT_MOST = 100


class SentenceEmbedder:
    def __init__(self, files: ModelFiles, graphs: Sequence[str] = QUANTIZED + EXACT) -> None:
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
        self._output = next((name for name in OUTPUTS if name in outputs), None)
        if self._output is None:
            raise ValueError(f"it is not a sentence model: its graph has no output named {' or '.join(OUTPUTS)}")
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
        files.config.get("max_position_embeddings", USUAL_LIMIT),
    )
    return int(min(limit for limit in stated if limit))
