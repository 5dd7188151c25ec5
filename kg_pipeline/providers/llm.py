"""The port to a language model."""

from typing import Literal, Protocol

from kg_pipeline.model.chat import Reply, Request

Fault = Literal["passing", "timeout", "adapted", "refused", "fatal"]


class LlmError(Exception):
    """A call failed. The message never holds the key.

    A `passing` fault or a `timeout` may go away by itself; the latter may have been paid for.
    After `adapted`, the provider has given up an option that
    the server does not take, and the call can be made again at once. `refused` is about this one request, and
    `fatal` about all of them.
    """

    def __init__(self, fault: Fault, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.fault = fault
        self.retry_after = retry_after


class LlmProvider(Protocol):
    def complete(self, request: Request, reply_tokens: int) -> Reply:
        """Makes exactly one call, and may be called from many threads. Raises `LlmError`."""
