"""A file's bytes, if it is a plain file, is within its limit and holds still; and its text."""

import os
import re
import stat
from pathlib import Path

from kg_pipeline.schema import limits
from kg_pipeline.schema.documents import Notice
from kg_pipeline.schema.errors import KgError

NO_FILE = "a pipe, a socket or a device, and no file"
VANISHED = "it was moved or deleted while the sources were read. Run again."
_TRIES = 3

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
# As browsers read these labels.
_SUPERSETS = {"iso8859-1": "cp1252", "shift_jis_2004": "cp932", "euc_kr": "cp949"}
_FORMATTING = bytes.maketrans(b"\x01\x02\x03\x07\x08\x0b\x0c\x0f\x16\x1a\x1d\x1f", b" " * 12)
_OTHER_SCRIPT = re.compile(r"(?:([^\0-\xa0])(?!\1)){5}")
"""How Cyrillic, Greek or Japanese looks when it is read as Windows-1252, and no Western word does."""


class UnreadableError(Exception):
    """A file or a line cannot be read; the message says why and what to do."""

    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(reason)
        self.line = line

    def notice(self, name: str) -> Notice:
        return Notice(f"{name}:{self.line}" if self.line else name, str(self))


class TooLargeError(UnreadableError):
    """Known from the file's size alone."""


def encoding_of(content: bytes, label: str = "") -> str | None:
    """None for what is no text. Valid Unicode counts before a label, which editors leave as it was when they save."""
    import chardet.registry

    named = chardet.registry.lookup_encoding(label)
    # Only one code page is on offer: among several, a text with a few accents is often given the wrong one.
    code_page = "cp1252" if named is None or named in _UNICODE else _SUPERSETS.get(named, named)
    return chardet.detect(
        # It would take the formatting and the colours of IRC and terminals for signs of a binary file.
        content.translate(_FORMATTING).replace(b"\x1b[", b" ["),
        max_bytes=len(content) + 1,
        include_encodings=(*_UNICODE, code_page),
        no_match_encoding=None,
        compat_names=False,
    )["encoding"]


def text_of(content: bytes, label: str = "") -> str:
    """Without a byte-order mark. What would be misread is refused."""
    encoding = encoding_of(content, label)
    try:
        if encoding not in _UNICODE:
            _refuse_stray_bytes(content)
        text = content.decode(encoding) if encoding else None
    except UnicodeDecodeError as error:
        line = content[: error.start].decode(error.encoding, errors="ignore").count("\n") + 1
        reason = "this line is cut short or mixes encodings. Mend it, and save the file as UTF-8."
        raise UnreadableError(reason, line) from None
    if text is None or (encoding == "cp1252" and _OTHER_SCRIPT.search(text)):
        raise UnreadableError("this is not text in any known encoding. Save it as UTF-8, or list it in .kgignore.")
    return text


def decode(content: bytes, label: str = "") -> str:
    """A file's text, with `\\n` line ends."""
    text = text_of(content, label).replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise UnreadableError("this line has a NUL character. Remove it, or list the file in .kgignore.", line)
    return text


def _refuse_stray_bytes(content: bytes) -> None:
    """UTF-8 with a few bad bytes passes for a code page, and every accent in it would be misread."""
    patched = content.decode(errors="replace")
    bad = patched.count("\ufffd")
    if len(patched) - len(patched.encode("ascii", errors="ignore")) - bad >= 3 * bad:
        content.decode()  # Raises, with the place of the first.


def folders_of(name: str) -> list[str]:
    """Outermost first, each with its slash. pathlib would take one from an address."""
    return [name[: gap.end()] for gap in re.finditer("/", name)]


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
        # Loading the library would add a seventh to an idle run.
        return content.decode() if re.fullmatch(rb"[\t\n -~]*", content) else decode(content)
    except UnreadableError as error:
        raise KgError(f"{name}:{error.line or 1}: it cannot be read as text. Save it as UTF-8.") from None


def _without_waiting(path: str, flags: int) -> int:
    """Opening a pipe would wait for a writer."""
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0))
