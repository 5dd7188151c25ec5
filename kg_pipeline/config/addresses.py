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
        parts = (part for part in self.place.removeprefix("~/").split("/") if part not in _NO_NAMES)
        return f"{self.scheme}://{'/'.join(parts)}/"


def is_remote(name: str) -> bool:
    """Of a source or a file. No path in a workspace has two slashes in a row."""
    return "://" in name


def address_of(source: str) -> Address:
    """In one spelling. The error completes "must be …", and never repeats what may hold a password."""
    scheme, _, place = source.partition("://")
    scheme, place = scheme.lower(), place.rstrip("/")
    if scheme not in FORMS:
        raise ValueError(f"a path, or an address such as {', '.join(FORMS.values())}")
    if scheme != "maildir" and _WITH_PASSWORD.match(place):
        raise ValueError(f"{FORMS[scheme]}, with no password or token in it: those come from the environment")
    if scheme == "imaps":
        place = re.sub(r"(?i)^([^/]*)(?:/inbox)?$", r"\1/INBOX", place)
    elif scheme in ("github", "slack"):
        place = place.lower().removesuffix(".git").replace("/#", "/").replace(".slack.com/", "/")
    has_odd_step = scheme != "maildir" and not _NO_NAMES.isdisjoint(place.split("/"))
    if has_odd_step or not place.isprintable() or not re.fullmatch(_SHAPES[scheme], place):
        raise ValueError(f"written like {FORMS[scheme]}")
    return Address(scheme, place)
