"""The default search model. A token costs the same whatever it says, so a long text is read by its telling words."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from tokenizers import Encoding

from kg_pipeline.models import bert, trained
from kg_pipeline.models.hub import ModelFiles
from kg_pipeline.models.loading import BASE, on_all_cores
from kg_pipeline.models.runtime import inputs_of, open_session
from kg_pipeline.models.vectors import CHARACTERS_PER_TOKEN_AT_MOST, encodable, unit_rows
from kg_pipeline.schema.reports import Progress
from kg_pipeline.text.english import words

_WHOLE = 128
"""Tokens. So short a text repeats little. Queries, decisions and rules, whose scores meet thresholds, mostly are."""
_SHALLOW = 2
"""Layers, by the end of which a minor word has given its neighbours most of what it has to give."""
_NOISE = re.compile(r"https?://\S+|\b\d\d?:\d\d:\d\d\b")
# Apart from the patterns' lists, since a change to this one makes everybody embed again.
_MINOR = words(
    """a an the this that these those some any each every another such same other i me my we us our you your he him his
    she her it its they them their who whom whose which what when where why how there here something anything am is are
    was were be been being has have had do does did will would shall should can could may might must get gets got let
    s t d m ll re ve about across along among around as at by during for from in into like of off on onto out over per
    than through to up upon via with within and or but so if whether because although though while then now also just
    too very really actually already still well yet more most much many all both only maybe perhaps probably yes yeah
    yep ok okay oh ah um uh hmm hi hello hey thanks thank please sorry sure"""
)


class CondensingEmbedder:
    id = BASE

    def __init__(self, progress: Progress) -> None:
        config = ModelFiles(BASE, progress).config
        self._layers, self._dimensions = config["num_hidden_layers"], config["hidden_size"]
        self._longest = config["max_position_embeddings"] * CHARACTERS_PER_TOKEN_AT_MOST
        self._tokenizer = trained.tokenizer(progress)
        self._tokenizer.enable_truncation(config["max_position_embeddings"])
        graph = trained.kept_graph("search", lambda base: bert.graph_of(base, config, classifies=False), progress)
        self._session = open_session(graph)

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        return unit_rows(np.array(on_all_cores(self._vector, texts)).reshape(len(texts), self._dimensions))

    def _vector(self, text: str) -> np.ndarray:
        tokens = self._tokenizer.encode(text := encodable(text.strip()[: self._longest]))
        if all(tokens.special_tokens_mask):
            return np.zeros(self._dimensions, dtype=np.float32)
        if len(tokens) > _WHOLE and (quiet := _NOISE.sub(" ", text).strip()):
            tokens = self._tokenizer.encode(quiet)
        ids = np.array(tokens.ids, np.int64)
        # Never batched or padded: int8 scales span a whole input, so neighbours would change the result.
        inputs = inputs_of(ids, np.zeros_like(ids), token_depths(tokens, self._layers), self._layers)
        (vectors,) = self._session.run(None, inputs)
        return np.asarray(vectors[0].mean(axis=0))


def token_depths(tokens: Encoding, layers: int) -> np.ndarray:
    """How many layers each token goes through. In a long text a word is read once, where it first stands."""
    depths, pieces = np.full(len(tokens), layers), tokens.tokens
    if len(pieces) <= _WHOLE:
        return depths
    starts = [at for at, piece in enumerate(pieces) if not piece.startswith("##")]
    seen = set()
    for start, end in pairwise(starts[1:]):
        word = "".join(pieces[start:end])
        if word in seen:
            depths[start:end] = 0
        elif word in _MINOR or not any(map(str.isalnum, word)):
            depths[start:end] = _SHALLOW
        seen.add(word)
    return depths
