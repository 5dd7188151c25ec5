"""Writes that a crash cannot leave half done."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from hashlib import blake2b, file_digest
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

SCRATCH = ".tmp-"
RANDOM_NAME = re.compile("[0-9a-f]{32}")
COARSEST_CLOCK_NS = 2 * 10**9


def settled_before(moment: int) -> int:
    """A file written after this could be written again within the same tick of the disk's clock, and look the same."""
    return moment - COARSEST_CLOCK_NS if os.name == "posix" else 0


def scratch_beside(path: Path) -> Path:
    return path.with_name(f"{SCRATCH}{uuid4().hex}")


def digest_file(path: Path) -> str:
    """As `digest_bytes` of its content, which need not fit in memory."""
    with path.open("rb") as file:
        return file_digest(file, lambda: blake2b(digest_size=16)).hexdigest()


@contextmanager
def synced(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A new file whose bytes are on the disk when the block ends."""
    with open(path, "wb", opener=partial(os.open, mode=mode)) as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` whole, or not at all."""
    scratch = scratch_beside(path)
    try:
        with synced(scratch, mode) as file:
            yield file
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
    sync_folder(path.parent)


def remove_own(folder: Path, is_own: Callable[[str], object]) -> None:
    """Delete the files whose names say that kg wrote them, and the folders that this empties. A user's files stay.

    So does one that a reader has open on Windows, until the next time.
    """
    for parent, _, names in os.walk(folder, topdown=False):
        for name in (name for name in names if name.startswith(SCRATCH) or is_own(name)):
            with suppress(OSError):
                Path(parent, name).unlink()
        with suppress(OSError):
            Path(parent).rmdir()


def sync_folders_above(path: Path, root: Path) -> None:
    """Up to `root`, since a file is only as durable as the folders that were made for it."""
    for folder in path.relative_to(root).parents:
        sync_folder(root / folder)


def sync_folder(folder: Path) -> None:
    """Make a rename durable. Windows cannot open a folder, and journals renames itself."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
