"""What every loader shares: how a model is named, one copy per process, one kind of failure, and the cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import wraps
from pathlib import Path
from threading import Lock
from typing import TypeVar

from kg_pipeline.schema.errors import ModelUnavailableError
from kg_pipeline.schema.ids import digest, digest_bytes
from kg_pipeline.schema.reports import Progress
from kg_pipeline.store.paths import at_home

Item = TypeVar("Item")
Result = TypeVar("Result")
_SAMPLE = 1 << 18
NAMES, TALK = "kg-names", "kg-talk"
"""The models that ship with the package. With new weights, raise the version of the extractor that runs them."""
BASE = "Xenova/all-MiniLM-L6-v2"
"""The default search model, on which those two are built."""
_CONDENSING = "1"  # Raise it when condensed.py gives other vectors, so that they get spaces of their own.


class HubRefusalError(OSError):
    """The hub has answered that it will not give a model. Unlike an outage, that will be so tomorrow too."""


def model_id(model: str) -> str:
    """A hub name as it is, and a folder as its absolute path, so that an id means the same from anywhere."""
    if model.startswith((".", "~")) or (model and Path(model).is_dir()):
        return str(Path(model).expanduser().resolve())
    return model


def loader(load: Callable[[str, Progress], Result]) -> Callable[[str, Progress], Result]:
    """Make `load` run once for each model id, from any thread. A failure is not remembered."""
    loaded: dict[str, Result] = {}
    lock = Lock()

    @wraps(load)
    def load_once(model: str, progress: Progress) -> Result:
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


def locate_model(root: Path, model: str) -> str:
    """A model's folder, if the name is one in or relative to the workspace; else the name, for the hub."""
    folder = root / at_home(model)
    return str(folder) if "\0" not in model and folder.is_dir() else model


def model_revision(root: Path, model: str) -> str:
    """Changes when a name stands for other results. Every idle run asks, so only the middle of a large file is read."""
    if not (folder := Path(locate_model(root, model))).is_absolute():
        return _CONDENSING if model == BASE else ""
    samples = []
    for path in sorted(path for path in (*folder.glob("*"), *folder.glob("onnx/*")) if path.is_file()):
        size = path.stat().st_size
        with path.open("rb") as file:
            file.seek(max(size - _SAMPLE, 0) // 2)
            samples.append((path.name, size, digest_bytes(file.read(_SAMPLE))))
    return digest(samples)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_all_cores(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`map` on threads, which is enough because a session releases the GIL."""
    if len(items) < 2:
        return [function(item) for item in items]
    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(function, items))
