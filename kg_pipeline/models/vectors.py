"""What all embedders do to their input and their output."""

import re

import numpy as np

# Tokenizing a whole book only to keep its first page is wasted work.
CHARACTERS_PER_TOKEN_AT_MOST = 100
_SURROGATE = re.compile("[\ud800-\udfff]")


def encodable(text: str) -> str:
    """JSON can carry half a surrogate pair, which tokenizers refuse."""
    return _SURROGATE.sub(" ", text)


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """Each row at length 1, in float32. A row of zeros stays so."""
    vectors = np.asarray(vectors, dtype=np.float32)
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.where(lengths > 0, lengths, 1), dtype=np.float32)
