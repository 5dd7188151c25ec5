"""A Maildir on this machine, as mbsync, offlineimap or a mail server keeps one. Nothing in it is changed."""

import os
import re
import stat
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

from kg_pipeline.schema import limits
from kg_pipeline.schema.ids import digest
from kg_pipeline.sources.files import UnreadableError, read_whole
from kg_pipeline.sources.formats.mail import why_unsaid_in
from kg_pipeline.sources.remote.connector import Entry, OutOfTimeError, Poll, UnavailableError
from kg_pipeline.store.paths import at_home

_PARTS = ("new", "cur")
_TRIES = 5
# Where a file system allows no colon, programs write one of the others.
_FLAGS = re.compile(r"[:;!]2,")
_TRASHED, _DRAFT = "T", "D"


class _Message(NamedTuple):
    path: str
    found: os.stat_result


def connect(poll: Poll) -> nullcontext["Maildir"]:
    written = at_home(poll.address.place)
    folder = Path(os.path.normpath(poll.root.resolve() / written))
    # The user trusted what looked like a folder of the workspace.
    if not written.is_absolute() and folder.resolve() != folder:
        raise UnavailableError("its path leads through a link. Name the folder itself, as in maildir://~/Maildir.")
    return nullcontext(Maildir(poll, folder))


class Maildir:
    def __init__(self, poll: Poll, folder: Path) -> None:
        self._poll, self._folder = poll, folder
        self._messages: dict[str, _Message] = {}

    def entries(self) -> Iterator[Entry]:
        self._messages = self._listing()
        # A rename keeps both size and time.
        for name, (_, found) in self._messages.items():
            yield Entry(name, f"{found.st_size} {found.st_mtime_ns}", found.st_size)

    def fetch(self, entries: Sequence[Entry]) -> Iterator[tuple[Entry, bytes | UnavailableError]]:
        for _ in range(_TRIES):
            moved = []
            for entry in (one for one in entries if one.name in self._messages):
                self._poll.wait()
                try:
                    yield entry, _content(self._messages[entry.name])
                except FileNotFoundError:
                    moved.append(entry)
            if not (entries := moved):
                return
            self._messages = self._listing()
        raise OutOfTimeError

    def _listing(self) -> dict[str, _Message]:
        files, unsaid = self._settled_files(), self._unsaid_flags()
        by_unique = {}
        # A message that is linked into cur/ before it leaves new/ counts once, with its flags.
        for message in files:
            unique, *flags = _FLAGS.split(message.path.rpartition(os.sep)[2], maxsplit=1)
            by_unique[unique] = message, "".join(flags).partition(",")[0]
        # Programs add a UID or a size after a comma, also later.
        stems = Counter(unique.partition(",")[0] for unique in by_unique)
        return {
            self._name(stem if stems[stem := unique.partition(",")[0]] == 1 else unique): message
            for unique, (message, flags) in sorted(by_unique.items())
            if unsaid.isdisjoint(flags)
        }

    def _name(self, unique: str) -> str:
        safe = re.sub(r"[^\w.=+-]|^\.", "_", unique, flags=re.ASCII)[:150]
        return f"{self._poll.address.prefix}{safe if safe and safe == unique else f'{safe}-{digest(unique)[:8]}'}.eml"

    def _settled_files(self) -> list[_Message]:
        """A file that is renamed while its folder is read may show under neither name, so two readings must agree."""
        for _ in range(_TRIES):
            self._poll.wait()
            before = self._reading()
            with suppress(FileNotFoundError):
                files = [_Message(path, os.lstat(path)) for path in before[1]]
                if self._reading() == before:
                    return [one for one in files if not stat.S_ISDIR(one.found.st_mode)]
        raise UnavailableError("it keeps changing while it is read. Run again once the mail program has finished.")

    def _reading(self) -> tuple[list[int], list[str]]:
        times, paths = [], []
        try:
            for part in (self._folder / part for part in _PARTS):
                if part.is_symlink():
                    raise UnavailableError(f"its {part.name}/ is a link. Name the Maildir that it leads to.")
                with os.scandir(part) as found:
                    paths += sorted(one.path for one in found if not one.name.startswith("."))
                times.append(part.stat().st_mtime_ns)
        except (FileNotFoundError, NotADirectoryError):
            inner = sorted(found.parent.name for found in self._folder.glob("*/cur"))
            fix = f"Name one inside it: {', '.join(inner[:20])}." if inner else "Check the path, or mount its disk."
            raise UnavailableError(f"there is no Maildir, which is a folder with new/ and cur/ in it. {fix}") from None
        except OSError as error:
            raise UnavailableError(f"it cannot be read ({error.strerror}). Check its disk and permissions.") from None
        return times, paths

    def _unsaid_flags(self) -> set[str]:
        """Dovecot gives a letter to each keyword, such as $Junk."""
        flags, file = {_TRASHED, _DRAFT}, self._folder / "dovecot-keywords"
        if file.is_file() and not file.is_symlink():
            keywords = re.findall(r"(?m)^(\d\d?) (\S+)", read_whole(file, limits.LARGEST_SETTINGS).decode("latin-1"))
            flags |= {chr(ord("a") + int(number)) for number, keyword in keywords if why_unsaid_in([keyword])}
        return flags


def _content(message: _Message) -> bytes | UnavailableError:
    try:
        if not stat.S_ISREG(os.lstat(message.path).st_mode):
            return UnavailableError("this is a link or a pipe, which is not followed. Put the mail in its place.")
        return read_whole(Path(message.path), limits.LARGEST_MAIL)
    except FileNotFoundError:
        raise
    except OSError as error:
        return UnavailableError(f"this mail cannot be read ({error.strerror}). Check its permissions.")
    except UnreadableError as error:
        return UnavailableError(str(error))
