"""Where an export may be written: never over a user's file, and never where a run would read it.

Its files are private to their owner, as the documents that they quote may be.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from kg_pipeline.schema.errors import KgError
from kg_pipeline.sources import readers
from kg_pipeline.store.files import replacing
from kg_pipeline.store.paths import EXPORT_MARKER, PRIVATE_FILE, exported_files

SIGNATURE = "Written by kg export, which may replace this file. Delete this line to prevent that."
"""A comment at the top of a one-file export. Another tool that saves over the file drops it."""


@contextmanager
def files_in(folder: Path, names: Sequence[str]) -> Iterator[list[BinaryIO]]:
    """Files that replace those of an earlier export only once all of them are written."""
    with _explained(folder), ExitStack() as stack:
        if folder.exists() and not folder.is_dir():
            raise KgError(f"{folder} is a file, and this export is a folder of tables. Name a folder.")
        ours = exported_files(folder)
        if theirs := next(
            (folder / name for name in names if name not in ours and os.path.lexists(folder / name)), None
        ):
            raise KgError(f"{theirs} exists, and is not from an earlier export. Move it, or export to another folder.")
        folder.mkdir(parents=True, exist_ok=True)
        yield [stack.enter_context(replacing(folder / name, PRIVATE_FILE)) for name in names]
        # The marker comes before the files get their names, so that no run can take one for a source.
        _mark(folder, names)


@contextmanager
def one_file(path: Path, suffix: str, workspace: Path) -> Iterator[BinaryIO]:
    """A file whose writer puts SIGNATURE at its top. `suffix` is the usual one, for messages."""
    with _explained(path):
        if path.is_dir():
            raise KgError(
                f"{path} is a folder, and this export is one file. Name one, such as {path / 'graph'}{suffix}."
            )
        if os.path.lexists(path) and not _is_signed(path):
            raise KgError(f"{path} exists, and is not from an earlier export. Move it, or export to another file.")
        if path.suffix.lower() in readers.FORMATS:
            raise KgError(f"{path} would pass for a document, and a run could read it. End its name in {suffix}.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path, PRIVATE_FILE) as file:
            yield file
            # Elsewhere a marker would only be litter; here it keeps the file off each run's list of skipped ones.
            if path.parent.resolve().is_relative_to(workspace):
                _mark(path.parent, [path.name])


def _is_signed(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return SIGNATURE.encode() in file.read(len(SIGNATURE) + 64)


def _mark(folder: Path, names: Sequence[str]) -> None:
    listed = sorted(exported_files(folder) | set(names))
    with replacing(folder / EXPORT_MARKER) as marker:
        marker.write("".join(f"{name}\n" for name in listed).encode(errors="replace"))


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise KgError(f"{path} cannot be written: {error.strerror or error}. Export to another place.") from error
