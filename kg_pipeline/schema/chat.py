"""One exchange with a language model, in no provider's terms."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

Message = dict[str, Any]
"""In the shape of OpenAI's chat API, which every compatible server shares."""
Format = Literal["json_schema", "json_object", "text"]
Ending = Literal["whole", "cut", "too_long"]
Fault = Literal["passing", "adapted", "refused", "declined", "fatal"]

TEXT: dict[str, Any] = {"type": "string"}
_THINKING = re.compile(r"\A\s*<think(?:ing)?>.*?(?:</think(?:ing)?>|\Z)", re.DOTALL)
_PLAIN = re.compile(r"[A-Za-z ]+")
_WORD = re.compile(r"\w+")
_RUN = re.compile(r"(\W)\1+")
_USUAL_CONTEXT = 2048
"""The least that Ollama has ever had by default."""
_SMALLEST_CONTEXT = 256
"""No prompt of ours would fit into less, so a smaller count is a placeholder, or leaves out what was cached."""
_ROUND_FIGURE = 1000
"""Far likelier to be a placeholder than a context's size."""


@dataclass(frozen=True)
class Request:
    messages: list[Message]
    schema: dict[str, Any] | None
    """What the reply must follow. None when `tools` are offered, as servers seldom take both."""
    tools: list[dict[str, Any]] | None = None

    def said(self) -> str:
        """The part that every server counts. Some apply the schema without showing it to the model."""
        return "".join(message.get("content") or "" for message in self.messages)

    def as_text(self) -> str:
        extras = (json.dumps(part, separators=(",", ":")) for part in (self.schema, self.tools) if part)
        return self.said() + "".join(extras)


@dataclass(frozen=True)
class Reply:
    content: str = ""
    ending: Ending = "whole"
    """"cut" at the limit on a reply's length; "too_long" where the server had no room for the whole question."""
    tool_calls: str = "[]"
    """A JSON list of `{id, name, args, with_call, with_turn}`. The last two hold fields that the server wants back."""
    input_tokens: int = 0
    output_tokens: int = 0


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


def object_of(**properties: Any) -> dict[str, Any]:
    """A JSON schema as strict servers want it: closed, with every key required."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def list_of(item: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": item}


def objects_in(content: str) -> Iterator[dict[str, Any]]:
    """A reply's JSON objects, past any thinking, prose or code fence around them."""
    answer = _THINKING.sub("", content)
    for brace in re.finditer(r"\{", answer):
        with suppress(ValueError, RecursionError):
            yield json.JSONDecoder(strict=False).raw_decode(answer, brace.start())[0]


def likely_tokens(text: str) -> int:
    """Without a tokenizer, which differs by model: four characters a token, and one for each beyond ASCII."""
    ascii_length = len(text.encode("ascii", errors="ignore"))
    return (ascii_length + 3) // 4 + len(text) - ascii_length


def most_tokens(text: str) -> int:
    """A generous bound: a token for three letters or spaces, and for each byte of anything else."""
    other = _PLAIN.sub("", text)
    return (len(text) - len(other)) // 3 + len(other.encode()) + 32


def was_truncated(request: Request, counted: int, *, is_known_to: bool = False) -> bool:
    """Whether a server that counted so many input tokens has dropped some of the prompt, as Ollama does silently.

    With a server that `is_known_to` do so, less proof is needed.
    """
    if not is_known_to and (counted < _SMALLEST_CONTEXT or counted == _ROUND_FIGURE):
        return False
    said = request.said()
    # Ollama keeps as many tokens as its context holds, or half of them, give or take a few.
    if counted >= _SMALLEST_CONTEXT // 2 and any((counted + off).bit_count() == 1 for off in range(-3, 2)):
        if counted >= _USUAL_CONTEXT - 1 and (is_known_to or counted.bit_count() == 1):
            return counted < most_tokens(said)
        # An honest count may fall there by chance, but hardly so far short.
        return counted < 0.85 * len(_RUN.sub(" ", said)) / 4
    # Some servers count only what their cache lacked, which is the last message.
    fresh = likely_tokens(request.messages[-1].get("content") or "")
    if 0.75 * fresh <= counted <= 1.25 * fresh + 32:
        return False
    # A word is a token at least.
    return counted < len(_WORD.findall(said))


def no_room(what: str, reply: Reply) -> str:
    """The cause of a "too_long" reply, and the way out."""
    cut = f", and cut the prompt to {reply.input_tokens:,} tokens without saying so" if reply.input_tokens else ""
    way_out = "Give it a larger context, of 8,192 tokens at least (for Ollama, OLLAMA_CONTEXT_LENGTH)"
    return f"the server has no room for {what}{cut}. {way_out}"
