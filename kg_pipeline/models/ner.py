"""Finding names in text."""

from collections.abc import Callable
from typing import Protocol

from kg_pipeline.config.settings import Extraction
from kg_pipeline.models.classifier import Name, load_classifier
from kg_pipeline.models.loading import loader
from kg_pipeline.schema.reports import Progress

__all__ = ["DEFAULT_MODEL", "Name", "Recognizer", "load_recognizer"]

DEFAULT_MODEL = Extraction().ner_model


class Recognizer(Protocol):
    def names(self, text: str, is_ordinary: Callable[[str], bool] = ...) -> list[Name]:
        """The names in the text, in order and not overlapping. Uses one core; call it from many threads.

        `is_ordinary` tells words that are capitalised only for opening a sentence, around which nothing need be read.
        """
        ...


def load_recognizer(model: str, progress: Progress) -> Recognizer:
    """A BERT token classifier, by hub name or folder. Raises ModelUnavailableError."""
    return _load(model, progress)


@loader
def _load(model: str, progress: Progress) -> Recognizer:
    return load_classifier(model, progress)
