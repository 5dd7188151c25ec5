"""What the compliance suite needs of a place that documents live in."""

from contextlib import AbstractContextManager, contextmanager
from typing import Protocol


class Service(Protocol):
    """Empty at first. The fixture that gives one has put its credentials and its endpoint in the environment."""

    address: str
    """The entry of `sources`."""
    secret: str
    """The credential, which nothing may show or store."""
    faults: tuple[str, ...]
    """Which of "outage", "expired", "limited" and "cut short" it can have."""

    def put(self, number: int, text: str) -> None:
        """Make a document that says this, or make that of this number say it instead. Numbers run from 1 to 28."""

    def delete(self, number: int) -> None: ...

    def downloads(self) -> int:
        """How many contents it has handed out so far, counted at its end."""

    def fault(self, kind: str) -> AbstractContextManager[None]:
        """Meanwhile it has this fault, however often it is asked. `put` and `delete` are not called then."""


class Faulty:
    """For a service that looks at `has_fault` before each answer."""

    has_fault = None

    @contextmanager
    def fault(self, kind):
        self.has_fault = kind
        try:
            yield
        finally:
            self.has_fault = None
