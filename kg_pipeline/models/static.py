"""model2vec models: one vector a token, averaged. Hundreds of times faster than a sentence model."""

from collections.abc import Sequence

import numpy as np
import safetensors.numpy
from model2vec import StaticModel
from tokenizers import Tokenizer

from kg_pipeline.models.built import built
from kg_pipeline.models.hub import ModelFiles
from kg_pipeline.models.vectors import encodable, unit_rows
from kg_pipeline.schema.progress import Progress


class StaticEmbedder:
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
        from kg_pipeline.models.distil import distil

        vectors, tokenizer = distil(teacher, progress)
        serialized = np.frombuffer(tokenizer.to_str().encode(), dtype=np.uint8)
        return safetensors.numpy.save({"vectors": vectors.astype(np.float16), "tokenizer": serialized})

    stored = safetensors.numpy.load(built(f"distilled-{teacher.replace('/', '--')}.bin", build))
    tokenizer = Tokenizer.from_str(stored["tokenizer"].tobytes().decode())
    return StaticEmbedder(id, StaticModel(stored["vectors"].astype(np.float32), tokenizer))
