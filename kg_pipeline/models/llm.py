"""The port to a language model."""

from typing import Literal, Protocol

from kg_pipeline.schema.chat import Reply, Request

Fault = Literal["passing", "adapted", "refused", "declined", "fatal"]


class LlmError(Exception):
    """A call failed. The message never holds the key.

    A `passing` fault may go away by itself. After `adapted`, the provider has given up an option that the server does
    not take, and the call can be made again at once, with at most `reply_tokens` if that is given. `refused` is about
    this one request, and `fatal` about all of them. `declined` is a working service's verdict on this one text.

    `used` is the input and output tokens that the call cost, or None if it may have been paid for and nobody says.
    """

    def __init__(
        self,
        fault: Fault,
        message: str,
        retry_after: float | None = None,
        *,
        used: tuple[int, int] | None = (0, 0),
        reply_tokens: int | None = None,
    ) -> None:
        super().__init__(message)
        self.fault, self.retry_after, self.used, self.reply_tokens = fault, retry_after, used, reply_tokens


class LlmProvider(Protocol):
    def complete(self, request: Request, reply_tokens: int) -> Reply:
        """Makes exactly one call, and may be called from many threads. Raises `LlmError`."""
