"""The addresses of remote sources, as `sources` names them."""

import re
from typing import NamedTuple

FORMS = {
    "s3": "s3://bucket/prefix",
    "gs": "gs://bucket/prefix",
    "az": "az://container/prefix",
    "imaps": "imaps://user@host/FOLDER",
    "maildir": "maildir://~/Maildir",
    "github": "github://owner/repo",
    "slack": "slack://workspace/channel",
}
_BUCKET = r"[\w$][\w.-]*(?:/[^?]*)?"
_SHAPES = {
    **dict.fromkeys(("s3", "gs", "az"), _BUCKET),
    "imaps": r"[^\s/:]+@(?:[\w.-]+|\[[0-9a-f:]+\])(?::\d{1,5})?/.+",
    "maildir": r".*[^/.~].*",
    "github": r"[\w-]+/[\w.-]+",
    "slack": r"[\w-]+/[^\s/:@?]+",
}
_NO_NAMES = {"", ".", ".."}
_WITH_PASSWORD = re.compile(r"[^/@]*:.*@|.*\?\w+=")


class Address(NamedTuple):
    scheme: str
    place: str
    """What follows `://`."""

    def __str__(self) -> str:
        return f"{self.scheme}://{self.place}"

    @property
    def prefix(self) -> str:
        """Starts the names of its files."""
        return as_named(f"{self}/")


def is_remote(name: str) -> bool:
    """Of a source or a file. No path in a workspace has two slashes in a row."""
    return "://" in name


def as_named(pattern: str) -> str:
    """An address, or a pattern that starts with one, as the names of files spell it."""
    start, gap, place = pattern.partition("://")
    if not gap or (scheme := start.lower().lstrip("!")) not in FORMS:
        return pattern
    parts = _spelt(scheme, place).removeprefix("~/").split("/")
    return f"{start.lower()}://{'/'.join(one for one in parts if one not in _NO_NAMES)}{'/' * place.endswith('/')}"


def _spelt(scheme: str, place: str) -> str:
    if scheme in ("github", "slack"):
        return re.sub(r"(?<=/)#|\.slack\.com(?=/)|\.git(?=/|$)", "", place.lower())
    return re.sub(r"(?i)^([^/]*)/inbox(?=/|$)", r"\1/INBOX", place) if scheme == "imaps" else place


def address_of(source: str) -> Address:
    """In one spelling. The error completes "must be …", and never repeats what may hold a password."""
    scheme, _, place = source.partition("://")
    scheme, place = scheme.lower(), place.rstrip("/")
    if scheme not in FORMS:
        raise ValueError(f"a path, or an address such as {', '.join(FORMS.values())}")
    if scheme != "maildir" and _WITH_PASSWORD.match(place):
        raise ValueError(f"{FORMS[scheme]}, with no password or token in it: those come from the environment")
    place = _spelt(scheme, f"{place}/INBOX" if scheme == "imaps" and "/" not in place else place)
    has_odd_step = scheme != "maildir" and not _NO_NAMES.isdisjoint(place.split("/"))
    if has_odd_step or not place.isprintable() or not re.fullmatch(_SHAPES[scheme], place):
        raise ValueError(f"written like {FORMS[scheme]}")
    return Address(scheme, place)
