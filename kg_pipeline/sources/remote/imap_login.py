"""Where the password or token of a mailbox comes from."""

import os
import re
import shlex
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from kg_pipeline.sources.remote.connector import TIMEOUT, UnavailableError

_NETRC_WORD = re.compile(
    r'(?P<key>machine|login|user|password|account|port)\s+(?:"(?P<quoted>(?:\\.|[^"\\\n])*)"|(?P<bare>\S+))'
    r"|default\b|#.*|macdef\s.*(?:\n.+)*|(?P<stray>\S+)"
)


@dataclass(frozen=True)
class Credential:
    secret: str = field(repr=False)
    origin: str
    is_token: bool = False


def credential_of(user: str, host: str) -> Credential:
    """The file comes first: it says which host a password is for, so no other host gets to see it."""
    file = os.environ.get("NETRC") or "~/.netrc"
    if password := _password_in(file, user, host):
        return Credential(password, file)
    if command := os.environ.get("KG_IMAP_TOKEN_COMMAND"):
        return Credential(_output_of(command), "$KG_IMAP_TOKEN_COMMAND", is_token=True)
    for name in ("KG_IMAP_TOKEN", "KG_IMAP_PASSWORD"):
        if secret := os.environ.get(name, "").strip("\r\n"):
            return Credential(secret, f"${name}", is_token=name == "KG_IMAP_TOKEN")
    raise UnavailableError(
        f'it needs a password. Add "machine {host} login {user} password …" to ~/.netrc, or set $KG_IMAP_PASSWORD.'
    )


def _password_in(file: str, user: str, host: str) -> str | None:
    """A `default` entry is not used: it was not meant for this host.

    Python's `netrc` keeps one login for each host, and fails on a comment after a blank line.
    """
    try:
        text = Path(file).expanduser().read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        return None
    except (OSError, UnicodeError):
        raise UnavailableError(f"{file} cannot be read. Check its permissions, and save it as UTF-8.") from None
    entries: list[dict[str, str]] = [{}]
    for word in _NETRC_WORD.finditer(text):
        if word["key"] == "machine" or word[0] == "default":
            entries.append({})
        if word["key"]:
            entries[-1][word["key"]] = word["bare"] or re.sub(r"\\(.)", r"\1", word["quoted"])
        elif word["stray"] and entries[-1].get("machine", "").lower() == host and entries[-1].get("password"):
            line = text.count("\n", 0, word.start()) + 1
            raise UnavailableError(f'{file}:{line} has a word too many. Put a password with spaces in "double quotes".')
    for entry in entries:
        login = entry.get("login", entry.get("user", user))
        if entry.get("machine", "").lower() == host and login.casefold() == user.casefold():
            return entry.get("password")
    return None


def _output_of(command: str) -> str:
    try:
        done = subprocess.run(
            shlex.split(command), stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=TIMEOUT, check=True
        )
        (token,) = done.stdout.split()
    except (OSError, ValueError, IndexError, subprocess.SubprocessError):
        raise UnavailableError("$KG_IMAP_TOKEN_COMMAND failed, or printed no single token. Run it yourself.") from None
    return token
