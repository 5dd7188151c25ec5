"""The file system's word that something in a folder has changed. It is quick, but may fail to come."""

from collections.abc import Collection, Generator
from contextlib import suppress
from pathlib import Path

from watchfiles import Change, watch

_FAILURES = (OSError, RuntimeError, UnicodeError)
"""A limit of the system is reached, a folder is gone, or a name is no Unicode."""


class Notifications:
    """From these folders and none below them, so that .git, .kg and ignored folders use up none of the limit."""

    def __init__(self, folders: Collection[Path] = ()) -> None:
        self._batches: Generator[set[tuple[Change, str]], None, None] | None = None
        if folders:
            # The caller does the waiting, and has its own way with disks that send nothing.
            batches = watch(
                *folders,
                watch_filter=None,
                recursive=False,
                debounce=1,
                step=1,
                rust_timeout=1,
                yield_on_timeout=True,
                force_polling=False,
                ignore_permission_denied=False,
            )
            with suppress(*_FAILURES):
                # It starts to listen only when it is first asked.
                next(batches)
                self._batches = batches

    @property
    def is_listening(self) -> bool:
        return self._batches is not None

    def take(self) -> list[tuple[Path, bool]]:
        """The paths named since the last time, each with whether it came or went, and was not only written to."""
        try:
            batch = next(self._batches) if self._batches else set()
        except _FAILURES:
            self.close()
            return []
        return [(Path(path), change is not Change.modified) for change, path in batch]

    def close(self) -> None:
        if self._batches:
            self._batches.close()
        self._batches = None
