"""A copy of the log as it was at one moment, made while others go on writing."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.ids import digest_bytes
from kg_pipeline.store.files import replacing, scratch_beside, sync_folder, synced
from kg_pipeline.store.log import FORMAT_FILE, Log
from kg_pipeline.store.paths import PRIVATE_FILE, PRIVATE_FOLDER, Paths
from kg_pipeline.store.segments import ABOUT, REPAIR, Segment, open_segment
from kg_pipeline.store.trust import config_folder


def back_up(log: Log, out: Path) -> dict[str, int]:
    """`out` appears whole or not at all. Gives the number of `commits` and of `bytes`."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise KgError(f"{out} exists. Name a new folder, so that no earlier backup is lost.")
    out.parent.mkdir(parents=True, exist_ok=True)
    scratch = scratch_beside(out)
    try:
        while (segments := _copy(log, scratch)) is None:
            shutil.rmtree(scratch)
        sync_folder(scratch)
        if out.exists():
            out.rmdir()
        scratch.rename(out)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    sync_folder(out.parent)
    size = sum(file.stat().st_size for file in out.rglob("*") if file.is_file())
    return {"commits": segments[-1].place.last if segments else 0, "bytes": size}


def remember_backup(paths: Paths, folder: Path) -> None:
    """For a repair. Among the user's settings, since the workspace may be read-only, or a stranger's."""
    with suppress(OSError):
        _note(paths).parent.mkdir(parents=True, exist_ok=True)
        with replacing(_note(paths), PRIVATE_FILE) as file:
            file.write(os.fsencode(folder))


def last_backup(paths: Paths) -> Path | None:
    return Path(os.fsdecode(_note(paths).read_bytes())) if _note(paths).is_file() else None


def _note(paths: Paths) -> Path:
    return config_folder() / "backups" / digest_bytes(os.fsencode(paths.root))


def _copy(log: Log, out: Path) -> list[Segment] | None:
    """None if a compaction took files away meanwhile."""
    out.mkdir(PRIVATE_FOLDER)
    _copy_file(log.folder / FORMAT_FILE, out)
    # Replies move from the journal to a segment, so in this order none is missed.
    with suppress(FileNotFoundError):
        _copy_file(log.paths.journal, out)
    segments = log.segments()
    for segment in segments:
        (folder := out / segment.folder.name).mkdir(PRIVATE_FOLDER)
        with suppress(FileNotFoundError):
            for file in _files(segment):
                _copy_file(file, folder)
        sync_folder(folder)
        if not (folder / ABOUT).exists() or open_segment(out, segment.place).damaged():
            if segment not in log.segments():
                return None
            log.verify(afresh=True)
            raise KgError(f"{segment.folder} changed while it was copied. Check the disks. {REPAIR}")
    return segments


def _files(segment: Segment) -> Iterator[Path]:
    yield segment.folder / ABOUT
    yield from map(segment.file, segment.checksums)


def _copy_file(file: Path, folder: Path) -> None:
    with file.open("rb") as source, synced(folder / file.name, PRIVATE_FILE) as copy:
        shutil.copyfileobj(source, copy)
