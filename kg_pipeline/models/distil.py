"""Distilling a static model from a sentence model, by model2vec's method but without torch.

Workspaces pin the result by its id, so a change to this recipe needs a new id.
"""

import re

import numpy as np
from tokenizers import Tokenizer

from kg_pipeline.models.cores import on_all_cores
from kg_pipeline.models.embedders import EXACT, SentenceEmbedder
from kg_pipeline.models.hub import ModelFiles
from kg_pipeline.schema.progress import Progress

DIMENSIONS = 256
BATCH = 128
SMOOTHING = 1e-4
PLACEHOLDER = re.compile(r"\[\w+\]")  # [CLS], [unused7]


def distil(teacher: str, progress: Progress) -> tuple[np.ndarray, Tokenizer]:
    """A vector for each token id, and the tokenizer that gives those ids."""
    # Not the int8 graph, whose results depend on the batch and the processor.
    model = SentenceEmbedder(ModelFiles(teacher, progress), EXACT)
    progress.note(f"Distilling a concept model from {teacher}. This happens once.")
    tokenizer = model.tokenizer
    tokenizer.no_truncation()
    vocabulary = tokenizer.get_vocab()
    ids = sorted(id for token, id in vocabulary.items() if not PLACEHOLDER.fullmatch(token))
    opening, closing = tokenizer.encode("").ids
    alone = np.array([[opening, id, closing] for id in ids])
    batches = [alone[start : start + BATCH] for start in range(0, len(alone), BATCH)]
    reduced = _principal_components(np.concatenate(on_all_cores(model.pooled, batches)))
    vectors = np.zeros((len(vocabulary), reduced.shape[1]), dtype=np.float32)
    vectors[ids] = reduced * _rarity(len(ids))[:, None]
    return vectors, tokenizer


def _principal_components(vectors: np.ndarray) -> np.ndarray:
    centred = vectors - vectors.mean(axis=0, dtype=np.float64)
    axes = np.linalg.eigh(centred.T @ centred).eigenvectors[:, ::-1][:, :DIMENSIONS]
    # An eigenvector's sign is arbitrary, and differs between builds of LAPACK.
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
    return np.asarray(centred @ (axes * signs))


def _rarity(count: int) -> np.ndarray:
    """Weights that mute common tokens. A vocabulary is roughly in order of frequency, so Zipf's law estimates it."""
    frequency = 1 / np.arange(2, count + 2)
    return np.asarray(SMOOTHING / (SMOOTHING + frequency / frequency.sum()))
