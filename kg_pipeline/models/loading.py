"""What every loader shares: how a model is named, one copy per process, and one kind of failure."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from threading import Lock
from typing import TypeVar

from kg_pipeline.schema.errors import ModelUnavailableError
from kg_pipeline.schema.progress import Progress

Model = TypeVar("Model")


class HubRefusalError(OSError):
    """The hub has answered that it will not give a model. Unlike an outage, that will be so tomorrow too."""


def model_id(model: str) -> str:
    """A hub name as it is, and a folder as its absolute path, so that an id means the same from anywhere."""
    if model.startswith((".", "~")) or (model and Path(model).is_dir()):
        return str(Path(model).expanduser().resolve())
    return model


def loader(load: Callable[[str, Progress], Model]) -> Callable[[str, Progress], Model]:
    """Make `load` run once for each model id, from any thread. A failure is not remembered."""
    loaded: dict[str, Model] = {}
    lock = Lock()

    @wraps(load)
    def load_once(model: str, progress: Progress) -> Model:
        try:
            key = model_id(model)
            if key not in loaded:
                with lock:
                    if key not in loaded:
                        loaded[key] = load(key, progress)
            return loaded[key]
        except ModelUnavailableError:
            raise
        # The runtimes raise plain Exception, or classes of their own with no common base.
        except Exception as error:
            cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
            raise ModelUnavailableError(
                f'Cannot load the model "{model}": {cause}. '
                "Connect once so that it can be downloaded, or name a local folder that holds it."
            ) from error

    return load_once
