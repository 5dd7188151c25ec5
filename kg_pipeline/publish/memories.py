"""The texts that stand for a memory, and their vectors."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from kg_pipeline.models.embeddings import Embedder
from kg_pipeline.schema.memories import PATH_SEPARATOR

_FENCE = re.compile(r"(?m)^(?:```|~~~).*$")


def headings_of(memory: Mapping[str, Any]) -> str:
    """The nearest two, without the file's title, which all of its memories share."""
    path = memory["section"].split(PATH_SEPARATOR)
    return ", ".join((path[1:] or path)[-2:])


def statement_of(memory: Mapping[str, Any]) -> str:
    """What is compared with a trigger's anchors: code would drown its caption."""
    return str(_FENCE.split(memory["text"])[0].strip() or memory["text"])


def facets_of(memory: Mapping[str, Any]) -> list[str]:
    """A request may be about any of these. One vector for a block of ten commands would be near none of them."""
    caption, *code = _FENCE.split(memory["text"])
    parts = re.split(r"(?<=[.;])\s+", caption.strip())
    for block in code:
        parts += block.split("\n\n") if "\n\n" in block.strip() else block.split("\n")
    parts = [" ".join(part.split()) for part in parts if len(part.split()) > 2]
    whole = f"{headings_of(memory)}: {memory['text']}"
    return list(dict.fromkeys([whole, statement_of(memory), *parts, *memory["examples"]]))


class Vectors:
    """Vectors by their text. The model is loaded only when a text is new."""

    def __init__(self, stored: pl.DataFrame | None, load: Callable[[], Embedder | None]) -> None:
        self._load = load
        self._known: dict[str, np.ndarray] = {}
        if stored is not None and stored.height:
            self._known = dict(zip(stored["text"], stored["vector"].to_numpy(), strict=True))

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        if new := [text for text in dict.fromkeys(texts) if text not in self._known]:
            embedder = self._load()
            assert embedder, "only for a workspace with a search model"
            self._known.update(zip(new, embedder.embed(new), strict=True))
        return np.array([self._known[text] for text in texts], dtype=np.float32)

    def kept(self, texts: Sequence[str]) -> pl.DataFrame:
        known = sorted(self._known.keys() & set(texts))
        return pl.DataFrame({"text": pl.Series(known, dtype=pl.String), "vector": pl.Series(self(known))})
