"""What a service has to do to be a source: list its files, and hand out those that are asked for.

To add one, give it a form in `config/addresses.py`, a row in `_MODULES`, and a module with a `connect`.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from importlib import import_module
from math import inf
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from kg_pipeline.config.addresses import Address

TIMEOUT = 20.0
"""Seconds of silence after which a service counts as down."""
LONGEST_WAIT = 90.0
LIMITED = "its rate limit is used up. Wait: a later poll goes on from here."
_MODULES = {"s3": "buckets", "gs": "buckets", "az": "buckets", "imaps": "imap"}
_EXTRAS = {"imaps": "imap"}


class UnavailableError(Exception):
    """Says what is wrong and how to mend it, in our own words: a service's may quote a credential.

    The same fault gives the same text each time, since a new text starts a run.
    """

    def __init__(self, reason: str, seconds: float = 0) -> None:
        super().__init__(reason)
        self.seconds = seconds
        """For so long, the service has asked to be left alone."""


class OutOfTimeError(Exception):
    """No fault: a later poll goes on from here."""


class Entry(NamedTuple):
    name: str
    """In full, such as `s3://bucket/notes/a.md`. Its ending tells its format."""
    version: str
    """Changes whenever its content does."""
    size: int = 0
    """In bytes, if the listing tells."""


@dataclass
class Poll:
    """One visit to one source."""

    address: Address
    root: Path
    """The workspace."""
    cursor: dict[str, Any] = field(default_factory=dict)
    """The connector's own, as JSON, without anybody's words. It is kept even if the poll fails at any point."""
    is_thorough: bool = True
    """Whether to look even for changes of which the service gives no cheap sign."""
    copy_of: Callable[[str], bytes | None] = lambda name: None
    """A file's content as it was last fetched."""
    deadline: float = inf
    """By `time.monotonic`."""
    hidden_until: str = ""
    """For the connector to set: files whose names sort before this may exist, though the service lists them no more."""

    def wait(self, seconds: float = 0) -> None:
        """Before each request, and for as long as the service asks. It ends a poll that may not take so long."""
        if seconds > LONGEST_WAIT:
            raise UnavailableError(LIMITED, seconds)
        if time.monotonic() + seconds > self.deadline:
            raise OutOfTimeError
        time.sleep(seconds)


class Connector(Protocol):
    """Both raise `UnavailableError` for a fault of the whole source."""

    def entries(self) -> Iterator[Entry]:
        """Every file there is. What is missing gets deleted, so a listing that may be incomplete must raise."""

    def fetch(self, entries: Sequence[Entry]) -> Iterator[tuple[Entry, bytes | UnavailableError]]:
        """In any order, each with its content or its own fault. One that has gone meanwhile is left out."""


def connect(poll: Poll) -> AbstractContextManager[Connector]:
    scheme = poll.address.scheme
    try:
        module = import_module(f"kg_pipeline.sources.remote.{_MODULES.get(scheme, scheme)}")
        connected: AbstractContextManager[Connector] = module.connect(poll)
    except ImportError:
        raise UnavailableError(missing_extra(_EXTRAS.get(scheme, scheme))) from None
    return connected


def missing_extra(extra: str) -> str:
    return f"it needs the {extra} extra. In the repository, run `pip install '.[{extra}]'`."
