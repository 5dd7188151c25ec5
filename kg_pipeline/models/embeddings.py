"""Turning texts into vectors. Cheap to import: a runtime is loaded with the first model that needs it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from kg_pipeline.config.settings import NO_MODEL, Embeddings
from kg_pipeline.deferred import np
from kg_pipeline.models import condensed, embedders, hub, openai_api
from kg_pipeline.models.endpoints import endpoint_of
from kg_pipeline.models.loading import BASE, HubRefusalError, loader, locate_model
from kg_pipeline.schema.errors import ModelUnavailableError
from kg_pipeline.schema.reports import Progress

DEFAULT_SEARCH_MODEL = Embeddings().search
DEFAULT_CONCEPT_MODEL = Embeddings().concepts
_DISTILLED = "distilled:"
DISTILLED_CONCEPT_MODEL = _DISTILLED + DEFAULT_SEARCH_MODEL


class Embedder(Protocol):
    id: str
    """What `load_embedder` takes to load this very model again."""

    def embed(self, texts: Sequence[str]) -> "np.ndarray":
        """A float32 row for each text, whatever else is in the batch: of length 1, or zero if it has no tokens."""
        ...


class Provisional:
    """A stand-in for a model that may well load next time."""

    def __init__(self, stand_in: Embedder) -> None:
        self.id, self._stand_in = stand_in.id, stand_in

    def embed(self, texts: Sequence[str]) -> "np.ndarray":
        return self._stand_in.embed(texts)


@loader
def load_embedder(model: str, progress: Progress) -> Embedder:
    """Exactly this ONNX or model2vec model, by hub name, folder or `id`. Raises ModelUnavailableError."""
    if model == BASE:
        return condensed.CondensingEmbedder(progress)
    if model.startswith(_DISTILLED) or (files := hub.ModelFiles(model, progress)).is_static:
        return _load_static(model, progress)
    return embedders.SentenceEmbedder(files)


def search_model(root: Path, model: str, server: str | None, progress: Progress) -> Embedder | None:
    if model.casefold() == NO_MODEL:
        return None
    if server and (endpoint := endpoint_of("embeddings", server)):
        return openai_api.EndpointEmbedder(endpoint, model, progress)
    try:
        return load_embedder(locate_model(root, model), progress)
    except ModelUnavailableError as error:
        raise ModelUnavailableError(
            f'{error} In kg.toml, set embeddings.search; "none" searches by keywords alone.'
        ) from None


def load_concept_model(model: str, progress: Progress) -> Embedder:
    """A model2vec model. The default alone has a stand-in, so pin the `id` of what is not `Provisional`."""
    try:
        return _load_static(model, progress)
    except ModelUnavailableError as error:
        if model != DEFAULT_CONCEPT_MODEL:
            raise
        cause = error.__cause__
    stand_in = _load_static(DISTILLED_CONCEPT_MODEL, progress)
    progress.note(f"Concepts use a model distilled from {DEFAULT_SEARCH_MODEL}, as {model} is not available: {cause}.")
    return stand_in if isinstance(cause, HubRefusalError) else Provisional(stand_in)


@loader
def _load_static(model: str, progress: Progress) -> Embedder:
    if model == DISTILLED_CONCEPT_MODEL:
        return embedders.load_distilled(model, DEFAULT_SEARCH_MODEL, progress)
    return embedders.load_pretrained(model, progress)
