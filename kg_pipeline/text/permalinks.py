"""Where a piece of evidence can be seen in the service that it came from."""

import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote

_BUCKETS = "s3", "gs", "az"
_MESSAGE = re.compile(r"imaps://([^/]+)@([^/@]+)/(.+)/(\d+)-(\d+)\.eml")
# A file may give any `uri`, and a program may put a link on a page.
_ADDRESS = re.compile(r"(?i)(?!javascript:|vbscript:|data:)[a-z][a-z\d+.-]+:\S")


def turn_at(turns: Sequence[Mapping[str, Any]] | None, offset: int) -> Mapping[str, Any]:
    """Empty outside any turn."""
    begun = bisect_right(turns or (), offset, key=lambda turn: turn["start"])
    return turns[begun - 1] if turns and begun and offset < turns[begun - 1]["end"] else {}


def permalink(source: str, uri: str | None, turn: Mapping[str, Any]) -> str | None:
    """Of a document, or of one of its turns if `turn` is not empty."""
    scheme = source.partition("://")[0] if "://" in source else None
    if scheme in _BUCKETS:
        return source
    if message := _MESSAGE.fullmatch(source):
        user, host, folder, validity, uid = message.groups()
        # RFC 5092's form. Its own scheme would mean another port, with no TLS.
        return f"imaps://{quote(user)}@{host}/{quote(folder)};UIDVALIDITY={validity}/;UID={uid}"
    key = turn.get("id")
    if scheme == "maildir":
        return f"mid:{quote(key.strip('<>'), safe='@')}" if key else None
    if not uri or not _ADDRESS.match(uri):
        return None
    if key and scheme == "github":
        return f"{uri}#{quote(key)}"
    if key and scheme == "slack":
        thread = f"?thread_ts={quote(turn['answers'])}&cid={uri.rpartition('/')[2]}" if turn.get("answers") else ""
        return f"{uri}/p{quote(key.replace('.', ''))}{thread}"
    return uri
