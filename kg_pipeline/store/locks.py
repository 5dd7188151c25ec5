"""Locks that the operating system holds, so that they die with their holder."""

import errno
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from filelock import FileLock, Timeout

from kg_pipeline.schema.reports import Progress
from kg_pipeline.store.paths import Paths


@contextmanager
def run_lock(paths: Paths, progress: Progress) -> Iterator[None]:
    """One run at a time. A thread that holds it may take it again, as each stage of its run does."""
    paths.prepare()
    with run_lock_if_free(paths) as is_held:
        if not is_held:
            progress.note(f"Another run is working in {paths.root}; waiting for it to finish.")
        with _run_lock(paths):
            yield


@contextmanager
def run_lock_to_read(paths: Paths, progress: Progress) -> Iterator[bool]:
    """Does without, and gives False, where nothing can be written, as on a mounted backup."""
    with ExitStack() as held:
        is_held = True
        try:
            held.enter_context(run_lock(paths, progress))
        except OSError as error:
            if error.errno not in (errno.EROFS, errno.EACCES):
                raise
            is_held = False
        yield is_held


@contextmanager
def run_lock_if_free(paths: Paths) -> Iterator[bool]:
    lock = _run_lock(paths)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        yield False
        return
    try:
        yield True
    finally:
        lock.release()


def _run_lock(paths: Paths) -> FileLock:
    return FileLock(paths.state / "run.lock", is_singleton=True)


def commit_lock(paths: Paths) -> FileLock:
    """Held only while a segment is written, so that a short write need not wait for a run. Re-entrant."""
    paths.prepare()
    return FileLock(paths.state / "commit.lock", is_singleton=True)


def views_lock(paths: Paths) -> FileLock:
    """Held while a reader's view is built, and while the views are deleted."""
    paths.prepare()
    return FileLock(paths.state / "views.lock")
