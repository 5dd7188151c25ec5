"""A folder of a mailbox, over IMAP. It is opened read-only, so no message is marked as read."""

import imaplib
import re
import ssl
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any
from unicodedata import normalize
from urllib.parse import unquote, urlsplit

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientAbortError, IMAPClientError

from kg_pipeline.schema import limits
from kg_pipeline.schema.errors import did_you_mean
from kg_pipeline.sources.formats.mail import why_unsaid_in
from kg_pipeline.sources.remote.connector import TIMEOUT, Entry, Poll, UnavailableError
from kg_pipeline.sources.remote.imap_login import Credential, credential_of

_BATCH_BYTES = 10 * limits.MB
_BATCH_MESSAGES = 200
_AFTER_A_REFUSAL = 15 * 60
"""Seconds. Providers lock an account after a few wrong passwords in a row."""
_WHEN_BUSY = 120
# The response codes of RFC 5530, and Gmail's and Exchange's own words.
_BUSY = re.compile(r"(?i)\[(?:UNAVAILABLE|LIMIT|INUSE|OVERQUOTA)\]|throttled|too many|bandwidth limit")
# A search is answered in one line, and the usual limit is reached at 150,000 messages.
imaplib._MAXLINE = 100 * limits.MB  # type: ignore[attr-defined]


@contextmanager
def connect(poll: Poll) -> Iterator["Mailbox"]:
    account, _, folder = poll.address.place.partition("/")
    user, _, server = account.rpartition("@")
    try:
        where = urlsplit(f"//{server}")
        user, host, port = unquote(user), where.hostname or "", where.port or 993
    except ValueError:
        raise UnavailableError(f"{server} is no host and port. Write it like imap.example.com:993.") from None
    credential = credential_of(user, host)
    with _asking(poll, host):
        client = IMAPClient(host, port, ssl_context=ssl.create_default_context(), timeout=TIMEOUT)
    # Otherwise it hands every message to `logging`.
    client._imap.debug = 0
    try:
        with _asking(poll, host):
            _log_in(client, user, credential)
            name = _folder_named(folder, client.list_folders())
        yield Mailbox(poll, client, name)
        with suppress(OSError, IMAPClientError):
            client.logout()
    finally:
        # After a fault, a goodbye would wait for the timeout once more.
        with suppress(OSError):
            client.shutdown()


class Mailbox:
    """A UID names one content for as long as the folder's UIDVALIDITY stays, so the two make name and version."""

    def __init__(self, poll: Poll, client: IMAPClient, folder: str) -> None:
        self._poll, self._client, self._folder = poll, client, folder

    def entries(self) -> Iterator[Entry]:
        # The count and the search differ if a message is deleted between them.
        for _ in range(3):
            with _asking(self._poll, self._client.host):
                status = self._client.select_folder(self._folder, readonly=True)
                validity, uids = str(status[b"UIDVALIDITY"]), set(self._client.search("ALL"))
                if len(uids) >= status[b"EXISTS"]:
                    uids -= set(self._client.search(_unsaid(status.get(b"FLAGS", ()))))
                    break
        else:
            raise UnavailableError(
                "the server lists fewer messages than the folder has. If this lasts, move some to another folder."
            )
        prefix = self._poll.address.prefix
        return (Entry(f"{prefix}{validity}-{uid}.eml", validity) for uid in sorted(uids))

    def fetch(self, entries: Sequence[Entry]) -> Iterator[tuple[Entry, bytes | UnavailableError]]:
        for start in range(0, len(entries), _BATCH_MESSAGES):
            by_uid = {
                int(entry.name.removesuffix(".eml").rpartition("-")[2]): entry
                for entry in entries[start : start + _BATCH_MESSAGES]
            }
            sizes = {}
            for uid, size in self._fetched(list(by_uid), "RFC822.SIZE"):
                if isinstance(size, UnavailableError):
                    yield by_uid[uid], size
                elif size > limits.LARGEST_MAIL:
                    cause = limits.too_large("this mail", size, limits.LARGEST_MAIL)
                    yield by_uid[uid], UnavailableError(f"{cause} Move it to another folder.")
                else:
                    sizes[uid] = size
            for batch in _batches(sizes):
                yield from ((by_uid[uid], content) for uid, content in self._fetched(batch, "BODY.PEEK[]"))

    def _fetched(self, uids: list[int], item: str) -> Iterator[tuple[int, Any]]:
        with _asking(self._poll, self._client.host):
            try:
                answers = self._client.fetch(uids, [item])
            except IMAPClientError as error:
                if isinstance(error, IMAPClientAbortError) or _BUSY.search(str(error)):
                    raise
                answers = None
        if answers is not None:
            key = item.replace(".PEEK", "").encode()
            # What was deleted meanwhile is missing, NIL or empty (RFC 2180).
            yield from ((uid, answer[key]) for uid, answer in answers.items() if answer.get(key))
        elif len(uids) > 1:
            # One damaged message fails the whole command.
            yield from self._fetched(uids[: len(uids) // 2], item)
            yield from self._fetched(uids[len(uids) // 2 :], item)
        else:
            yield uids[0], UnavailableError("the server does not hand out this mail. Move it to another folder.")


@contextmanager
def _asking(poll: Poll, host: str) -> Iterator[None]:
    poll.wait()
    try:
        yield
    except ssl.SSLCertVerificationError as error:
        raise UnavailableError(
            f"the certificate of {host} is not trusted ({error.verify_message.rstrip('.')}). "
            "Check the host's name, or set $SSL_CERT_FILE to the certificate of your own authority."
        ) from None
    except (OSError, IMAPClientError, ValueError, KeyError) as error:
        if _BUSY.search(str(error)):
            raise UnavailableError(f"{host} is busy or limits requests. Wait for a later poll.", _WHEN_BUSY) from None
        if "authenticated but not connected" in str(error):
            raise UnavailableError(
                f"{host} took the login, but does not open the mailbox. Have IMAP allowed for it and for the token.",
                _AFTER_A_REFUSAL,
            ) from None
        if isinstance(error, OSError | IMAPClientAbortError):
            raise UnavailableError(
                f"{host} cannot be reached, or broke off. Check the network, the host, and that the port is "
                "that of IMAP over TLS (993)."
            ) from None
        raise UnavailableError(f"{host} refused to show the folder. Check that this user may read it.") from None


def _log_in(client: IMAPClient, user: str, credential: Credential) -> None:
    try:
        if credential.is_token:
            client.oauth2_login(user, credential.secret)
        # LOGIN carries only ASCII, and a line break would end the command.
        elif client.has_capability("AUTH=PLAIN") or not re.fullmatch("[ -~]*", user + credential.secret):
            client.plain_login(user, credential.secret)
        else:
            client.login(user, credential.secret)
    except IMAPClientError as error:
        if isinstance(error.__context__, IMAPClientAbortError):
            raise error.__context__ from None
        if _BUSY.search(str(error)):
            raise
        kind, fix = (
            ("token", "Get a new one.")
            if credential.is_token
            else ("password", "Correct it. Gmail needs an app password, and Microsoft 365 a token in $KG_IMAP_TOKEN.")
        )
        raise UnavailableError(
            f"{client.host} refused the {kind} of {user} from {credential.origin}. {fix}", _AFTER_A_REFUSAL
        ) from None


def _folder_named(written: str, listed: list[tuple[tuple[bytes, ...], bytes | None, str]]) -> str:
    """The server's name for it. An address may part its levels by "/", whatever the server parts them by."""
    wanted = {normalize("NFC", one) for one in (written, unquote(written))}
    paths = []
    for flags, separator, name in listed:
        uses = [flag.decode(errors="replace").lower() for flag in flags]
        if "\\noselect" in uses or "\\nonexistent" in uses:
            continue
        path = re.sub(r"(?i)^inbox(?=/|$)", "INBOX", name.replace((separator or b"/").decode(), "/"))
        if wanted.isdisjoint(normalize("NFC", one) for one in (name, path)):
            paths.append(path)
        elif reason := why_unsaid_in(uses):
            raise UnavailableError(f"mail in this folder is not read, since it is {reason}. Name another folder.")
        else:
            return name
    near = did_you_mean(written, paths) or f" It has {', '.join(sorted(paths)[:20])}."
    raise UnavailableError(f'the mailbox has no folder "{written}".{near}')


def _unsaid(flags: Sequence[bytes]) -> list[str | bytes]:
    """A search for mail that is not read. It names only keywords of this folder, as some servers know none."""
    keywords = [flag for flag in flags if flag[:1] != b"\\" and flag.isascii() and why_unsaid_in([flag.decode()])]
    return [*(word for keyword in keywords for word in ("OR", "KEYWORD", keyword)), "OR", "DELETED", "DRAFT"]


def _batches(sizes: Mapping[int, int]) -> Iterator[list[int]]:
    batch: list[int] = []
    total = 0
    for uid, size in sizes.items():
        if batch and total + size > _BATCH_BYTES:
            yield batch
            batch, total = [], 0
        batch.append(uid)
        total += size
    if batch:
        yield batch
