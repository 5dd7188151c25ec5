"""The file system's word that something in a folder has changed. It is quick, but may fail to come."""

import ctypes
import errno
import os
import struct
import sys
from collections import defaultdict
from collections.abc import Collection, Generator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from watchfiles import Change, watch

_FAILURES = (OSError, RuntimeError, UnicodeError)
"""A limit of the system is reached, a folder is gone, or a name is no Unicode."""

_EVENT = struct.Struct("iIII")
# From <sys/inotify.h>: modify, attrib and close_write; then moves, creations and deletions.
_WRITTEN, _CAME_OR_WENT, _OVERFLOW = 0xE, 0xFC0, 0x4000
# From <linux/magic.h>. Any other disk may be written to by another machine.
_LOCAL = {
    0xEF53: "ext4",
    0x58465342: "xfs",
    0x9123683E: "btrfs",
    0x2FC12FC1: "zfs",
    0xF2F52010: "f2fs",
    0xCA451A4E: "bcachefs",
    0x01021994: "tmpfs",
    0x794C7630: "overlay",
}


class Notifications(Protocol):
    """From some folders and none below them, so that .git, .kg and ignored folders use up none of the limit."""

    folders: set[Path]
    is_listening: bool
    is_exact: bool
    """Whether `take` names every change that was made there before it was called."""

    def add(self, folder: Path) -> None:
        """If it can."""

    def take(self) -> list[tuple[Path, bool]]:
        """The paths named since the last time, each with whether it came or went, and was not only written to."""

    def close(self) -> None: ...


def listen(folders: Collection[Path]) -> Notifications:
    return Inotify(folders) if sys.platform == "linux" else Portable(folders)


class Inotify:
    """Linux's own queue. `watchfiles` reads it in a thread, some time later, and does not say when it overflows."""

    def __init__(self, folders: Collection[Path]) -> None:
        self._libc, self.folders = ctypes.CDLL(None, use_errno=True), set[Path]()
        self._watched: dict[int, list[Path]] = defaultdict(list)
        self._queue = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self.is_listening = self.is_exact = bool(self._queue >= 0)
        for folder in folders:
            self.add(folder)

    def add(self, folder: Path) -> None:
        if not self.is_listening or folder in self.folders:
            return
        name, disk = os.fsencode(folder), (ctypes.c_ulong * 32)()
        if (number := self._libc.inotify_add_watch(self._queue, name, _WRITTEN | _CAME_OR_WENT)) >= 0:
            self._watched[number].append(folder)
            self.folders.add(folder)
        elif ctypes.get_errno() in (errno.ENOSPC, errno.ENOMEM):
            self.close()
        self.is_exact &= number >= 0 and self._libc.statfs(name, disk) == 0 and disk[0] in _LOCAL

    def take(self) -> list[tuple[Path, bool]]:
        told: list[tuple[Path, bool]] = []
        for number, mask, name in dict.fromkeys(self._events()):
            folders = self.folders if mask & _OVERFLOW else self._watched[number]
            told += [(folder / name, not mask & _WRITTEN) for folder in folders]
        return told

    def _events(self) -> Iterator[tuple[int, int, str]]:
        with suppress(BlockingIOError):
            while self.is_listening:
                events, start = os.read(self._queue, 2**16), 0
                while start < len(events):
                    number, mask, _, length = _EVENT.unpack_from(events, start)
                    start += _EVENT.size + length
                    yield number, mask, os.fsdecode(events[start - length : start].rstrip(b"\0"))

    def close(self) -> None:
        if self.is_listening:
            self.is_listening = self.is_exact = False
            os.close(self._queue)


class Portable:
    def __init__(self, folders: Collection[Path]) -> None:
        self.folders, self.is_listening, self.is_exact = set(folders), False, False
        # The caller does the waiting, and has its own way with disks that send nothing.
        self._batches: Generator[set[tuple[Change, str]], None, None] = watch(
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
        if folders:
            with suppress(*_FAILURES):
                # It starts to listen only when it is first asked.
                next(self._batches)
                self.is_listening = True

    def add(self, folder: Path) -> None:
        pass

    def take(self) -> list[tuple[Path, bool]]:
        try:
            batch = next(self._batches) if self.is_listening else set()
        except _FAILURES:
            self.close()
            return []
        return [(Path(path), change is not Change.modified) for change, path in batch]

    def close(self) -> None:
        self._batches.close()
        self.is_listening = False
