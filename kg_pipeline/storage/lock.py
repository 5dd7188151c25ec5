"""Locks that the operating system holds, so that they die with their holder."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from kg_pipeline.model.progress import Progress
from kg_pipeline.storage.paths import Paths


@contextmanager
def run_lock(paths: Paths, progress: Progress) -> Iterator[None]:
    """One run at a time. A thread that holds it may take it again, as each stage of its run does."""
    paths.prepare()
    lock = FileLock(paths.state / "run.lock", is_singleton=True)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        progress.note(f"Another run is working in {paths.root}; waiting for it to finish.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def run_lock_if_free(paths: Paths) -> Iterator[bool]:
    lock = FileLock(paths.state / "run.lock", is_singleton=True)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        yield False
        return
    try:
        yield True
    finally:
        lock.release()


def commit_lock(paths: Paths) -> FileLock:
    """Held only while a segment is written, so that a short write need not wait for a run. Re-entrant."""
    paths.prepare()
    return FileLock(paths.state / "commit.lock", is_singleton=True)
