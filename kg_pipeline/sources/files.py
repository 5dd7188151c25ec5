"""A file's bytes, if it is a plain file, is within its limit and holds still; and its text."""

import codecs
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from kg_pipeline.schema import limits
from kg_pipeline.schema.errors import KgError


class UnreadableError(Exception):
    """A file or a line cannot be read; the message says why and what to do."""

    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(reason)
        self.line = line


_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# Without those that terminals and IRC use.
_CONTROL = re.compile(r"[\x01\x04-\x06\x10-\x15\x17-\x19\x1c\x1e]")


def decode(content: bytes) -> str:
    """The text with `\\n` line ends and no byte-order mark."""
    declared = next((encoding for mark, encoding in _MARKS if content.startswith(mark)), "utf-8-sig")
    try:
        text: str | None = content.decode(declared)
    except UnicodeDecodeError as error:
        _refuse_if_damaged(content, declared, error.start)
        text = None
    if text is None or "\0" in text:
        text = _detect(content)
    if text and 0 < text.count("\0") < len(text) / 20 and not _is_binary(text[:8000]):
        line = text.count("\n", 0, text.index("\0")) + 1
        raise UnreadableError("this line has a NUL character. Remove it, or list the file in .kgignore.", line)
    if text is None or "\0" in text or _is_binary(text[:8000]):
        raise UnreadableError("this is not text in any known encoding. Save it as UTF-8, or list it in .kgignore.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def each_line(text: str) -> Iterator[str]:
    """As `text.split("\\n")`, without a second copy of a large file."""
    start = 0
    while (end := text.find("\n", start)) >= 0:
        yield text[start:end]
        start = end + 1
    yield text[start:]


def _is_binary(head: str) -> bool:
    return bool(re.match(r"%PDF-\d\.\d\s", head)) or len(_CONTROL.findall(head)) > 10 + len(head) / 10


def _refuse_if_damaged(content: bytes, encoding: str, at: int) -> None:
    """Unicode with a few bad bytes would pass for a legacy code page, and every accent in it be misread."""
    patched = content.decode(encoding, errors="replace")
    bad = patched.count("\ufffd")
    if len(patched) - len(patched.encode("ascii", errors="ignore")) - bad >= 3 * bad:
        line = content[:at].decode(encoding, errors="ignore").count("\n") + 1
        raise UnreadableError("this line is cut short or mixes encodings. Mend it, and save the file as UTF-8.", line)


def _detect(content: bytes) -> str | None:
    from charset_normalizer import from_bytes

    matches = from_bytes(content)
    if (best := matches.best()) is None:
        return None
    # A few accents fit many code pages equally well, and Windows-1252 is by far the likeliest of them.
    for match in matches:
        if "cp1252" in match.could_be_from_charset and match.coherence >= best.coherence - 0.1:
            return str(match)
    return str(best)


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
