"""A file's bytes, if it is a plain file, is within its limit and holds still."""

import os
import stat
from pathlib import Path

from kg_pipeline.schema import limits
from kg_pipeline.schema.errors import KgError
from kg_pipeline.sources.decoding import UnreadableError, decode

NO_FILE = "a pipe, a socket or a device, and no file"
VANISHED = "it was moved or deleted while the sources were read. Run again."
_TRIES = 3


class TooLargeError(UnreadableError):
    """Known from the file's size alone."""


def stamp_of(found: os.stat_result) -> str:
    """An edit can leave both size and time as they were. No edit leaves a POSIX ctime, though.

    Without the device, whose number differs between the machines that mount one disk.
    """
    return f"{found.st_ino} {found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"


def read_whole(path: Path, limit: int) -> bytes:
    """One state of the file, and never the start of one with the end of the next."""
    earlier = b""
    for _ in range(_TRIES):
        with open(path, "rb", opener=_without_waiting) as file:
            if not stat.S_ISREG((found := os.fstat(file.fileno())).st_mode):
                raise UnreadableError(f"this is {NO_FILE}. Put a file in its place, or delete it.")
            if found.st_size > limit:
                raise TooLargeError(limits.too_large("this file", found.st_size, limit))
            stamp, content = stamp_of(found), file.read(found.st_size)
            # A live call's file may never hold still, but it only grows.
            if stamp == stamp_of(os.fstat(file.fileno())) or (earlier and content.startswith(earlier)):
                return content
        earlier = content
    raise UnreadableError("this file keeps changing while it is read. Run again once it has been written.")


def read_settings(path: Path, name: str) -> str:
    """The text of a file that steers the run, so that one which cannot be taken stops it."""
    try:
        content = read_whole(path, limits.LARGEST_SETTINGS)
    except TooLargeError as error:
        raise KgError(f"{name}: {error} Shorten it.") from None
    except UnreadableError as error:
        raise KgError(f"{name}: {error}") from None
    except OSError as error:
        raise KgError(f"{name}: {error.strerror}. Check the path, and that it is a readable file.") from None
    try:
        return decode(content)
    except UnreadableError as error:
        raise KgError(f"{name}:{error.line or 1}: it cannot be read as text. Save it as UTF-8.") from None


def _without_waiting(path: str, flags: int) -> int:
    """Opening a pipe would wait for a writer."""
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0))
