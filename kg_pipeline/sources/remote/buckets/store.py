"""What differs between the clouds."""

from enum import Enum, auto
from typing import NamedTuple, Protocol

from aiohttp import ClientError, ClientSSLError


class Object(NamedTuple):
    key: str
    version: str
    size: int
    is_archived: bool = False


class Fault(Enum):
    NO_CREDENTIALS = auto()
    BAD_CREDENTIALS = auto()
    FORBIDDEN = auto()
    NO_BUCKET = auto()
    MISSING = auto()
    CHANGED = auto()
    ARCHIVED = auto()
    LIMITED = auto()
    DOWN = auto()
    CERTIFICATE = auto()
    REFUSED = auto()


class Store(Protocol):
    """One bucket. It tries nothing twice."""

    log_in: str
    """How to give it credentials, as a command without its full stop."""
    permissions: str
    settings: str
    """The variables that say where it is."""

    async def open(self, *, anonymously: bool) -> None: ...

    async def close(self) -> None: ...

    async def page(self, prefix: str, token: str | None) -> tuple[list[Object], str | None]:
        """In the order of their keys, and the token of the next page."""

    async def read(self, wanted: Object) -> bytes:
        """That version, and no other."""

    def fault_of(self, error: Exception) -> Fault: ...


def fault_of_status(status: int) -> Fault:
    known = {
        401: Fault.BAD_CREDENTIALS,
        403: Fault.FORBIDDEN,
        404: Fault.MISSING,
        408: Fault.DOWN,
        412: Fault.CHANGED,
        429: Fault.LIMITED,
    }
    return known.get(status, Fault.REFUSED if 300 <= status < 500 else Fault.DOWN)


def fault_of_network(error: BaseException) -> Fault:
    """For an error that comes with no answer of the service."""
    causes: list[BaseException | None] = [error]
    while causes[-1] and len(causes) < 10:
        causes.append(causes[-1].__cause__ or causes[-1].__context__)
    if any(isinstance(cause, ClientSSLError) for cause in causes):
        return Fault.CERTIFICATE
    return Fault.DOWN if any(isinstance(cause, ClientError | OSError) for cause in causes) else Fault.REFUSED
