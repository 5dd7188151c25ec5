"""The cache of files that are built from a model on first use."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_dir

DIGEST_SIZE = hashlib.sha256().digest_size


def cache_folder() -> Path:
    return Path(os.environ.get("KG_CACHE") or user_cache_dir("kg-pipeline")).expanduser()


def built(name: str, build: Callable[[], bytes]) -> bytes:
    """The cached result of `build`, which runs only if the file of that name is missing or damaged."""
    path = cache_folder() / name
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
            digest, content = file.read(DIGEST_SIZE), file.read()
    except OSError:
        return None
    return content if hashlib.sha256(content).digest() == digest else None


def _write(path: Path, content: bytes) -> bytes:
    partial = path.with_name(f"{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(hashlib.sha256(content).digest())
            file.write(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return content
