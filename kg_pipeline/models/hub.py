"""A model's files, from a local folder, the hub's cache or the hub, in that order; and what we build from them."""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from filelock import FileLock
from huggingface_hub import constants
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, OfflineModeIsEnabled
from platformdirs import user_cache_dir

from kg_pipeline.models.loading import HubRefusalError
from kg_pipeline.schema.reports import Progress
from kg_pipeline.store.files import replacing
from kg_pipeline.store.paths import at_home

# The commits of the default models, so that a change on the hub moves nobody's results.
# A model's name stands for its revision in extraction keys, vector spaces and pins. To move to another revision,
# give those a new version too.
REVISIONS = {
    "dslim/bert-base-NER": "d1a3e8f13f8c3566299d95fcfc9a8d2382a9affc",
    "Xenova/all-MiniLM-L6-v2": "751bff37182d3f1213fa05d7196b954e230abad9",
    "minishlab/potion-retrieval-32M": "6fc8051fab2a1e0ee76689cf08c853792ac285e7",
}


_CONFIG = "config.json"
_DIGEST_SIZE = hashlib.sha256().digest_size


class ModelFiles:
    """The files of one model, fetched as they are asked for. An absolute path names a folder."""

    def __init__(self, model: str, progress: Progress) -> None:
        self.model = model
        self._progress = progress
        self._announced = False
        self._local = Path(model).is_absolute()
        if self._local and not Path(model).is_dir():
            raise FileNotFoundError("there is no such folder")
        # The config's revision is used for all other files, so that a model is never a mix of two.
        self.folder = Path(model) if self._local else self._snapshot()
        self.config = _read_json(self.require(_CONFIG))

    @property
    def is_static(self) -> bool:
        """Whether this is a model2vec model. Every transformer states its type; these do not always."""
        return bool(self.config.get("model_type", "model2vec") == "model2vec")

    def require(self, *names: str) -> Path:
        """The first of these files that the model has."""
        for name in names:
            if path := self.find(name):
                return path
        offline = not self._local and constants.HF_HUB_OFFLINE
        where = "HF_HUB_OFFLINE is set and the download cache" if offline else "it"
        raise FileNotFoundError(f"{where} has no {' or '.join(names)}")

    def settings(self, name: str) -> dict[str, Any]:
        """A JSON file that the model may have; empty if it has not."""
        path = self.find(name)
        return _read_json(path) if path else {}

    def find(self, name: str) -> Path | None:
        """The file, or None if the model has none. A hub that cannot be asked is an error, not an absence."""
        path = self.folder / name
        if path.is_file():
            return path
        if self._local or constants.HF_HUB_OFFLINE:
            return None
        revision = self.folder.name
        absent = self.folder.parent.parent / ".no_exist" / revision / name
        if absent.exists():
            return None
        found = self._download(name, revision)
        if found is None:
            # The hub's client leaves the same mark, but not when the 404 comes from a mirror.
            with suppress(OSError):
                absent.parent.mkdir(parents=True, exist_ok=True)
                absent.touch()
        return found

    def _snapshot(self) -> Path:
        revision = REVISIONS.get(self.model)
        try:
            cached = hub.try_to_load_from_cache(self.model, _CONFIG, revision=revision)
        except HFValidationError as error:
            raise ValueError('it is neither a folder nor a hub name such as "owner/model"') from error
        config = Path(cached) if isinstance(cached, str) else self._download(_CONFIG, revision)
        if config is None:
            at = f" at the revision {revision}" if revision else ""
            raise HubRefusalError(f"the model hub has no such model{at}, or it has no {_CONFIG} (HTTP 404)")
        return config.parent

    def _download(self, name: str, revision: str | None) -> Path | None:
        url = hub.hf_hub_url(self.model, name, revision=revision)
        try:
            # Asked first because a download retries for a long while and then hides the status.
            hub.get_hf_file_metadata(url, timeout=constants.HF_HUB_ETAG_TIMEOUT)
        except OfflineModeIsEnabled as error:
            raise ConnectionError("it has not been downloaded, and HF_HUB_OFFLINE is set") from error
        except HfHubHTTPError as error:
            status = error.response.status_code
            if status == 404:
                return None
            if status in (401, 403):
                raise HubRefusalError(f"the model hub does not know it or refuses access (HTTP {status})") from error
            raise ConnectionError(f"the model hub failed (HTTP {status})") from error
        except Exception as error:  # Which HTTP library raises here depends on the client's version.
            raise ConnectionError(f"the model hub cannot be reached ({error})") from error
        if not self._announced:
            self._announced = True
            self._progress.note(f"Downloading {self.model}. This happens once.")
        return Path(hub.hf_hub_download(self.model, name, revision=revision))


def _read_json(path: Path) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(value := json.loads(path.read_bytes()), dict):
            return value
    raise ValueError(f"{path} is not a JSON object")


def built(name: str, build: Callable[[], bytes]) -> bytes:
    """The cached result of `build`, which runs only if the file of that name is missing or damaged."""
    path = at_home(os.environ.get("KG_CACHE") or user_cache_dir("kg-pipeline")) / name
    if content := _read(path):
        return content
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{path}.lock"):
            # Another process may have built it while this one waited.
            return _read(path) or _write(path, build())
    except OSError as error:
        if error.errno is None:  # Not from the file system: `build` could not fetch its input.
            raise
        raise OSError(f"cannot write to {path.parent} ({error.strerror}); KG_CACHE can name another folder") from error


def _read(path: Path) -> bytes | None:
    # A runtime loads flipped weights without complaint, so each file starts with the hash of the rest.
    try:
        with path.open("rb") as file:
            digest, content = file.read(_DIGEST_SIZE), file.read()
    except OSError:
        return None
    return content if hashlib.sha256(content).digest() == digest else None


def _write(path: Path, content: bytes) -> bytes:
    with replacing(path) as file:
        file.write(hashlib.sha256(content).digest())
        file.write(content)
    return content
