"""One exchange with a language model, in no provider's terms."""

import json
import re
from dataclasses import dataclass
from typing import Any, Literal

Message = dict[str, Any]
"""In the shape of OpenAI's chat API, which every compatible server shares."""
Format = Literal["json_schema", "json_object", "text"]

_PLAIN = re.compile(r"[A-Za-z ]+")


@dataclass(frozen=True)
class Request:
    messages: list[Message]
    schema: dict[str, Any] | None
    """What the reply must follow. None when `tools` are offered, as servers seldom take both."""
    tools: list[dict[str, Any]] | None = None

    def as_text(self) -> str:
        extras = (json.dumps(part, separators=(",", ":")) for part in (self.schema, self.tools) if part)
        return "".join(message.get("content") or "" for message in self.messages) + "".join(extras)


@dataclass(frozen=True)
class Reply:
    content: str = ""
    ending: Literal["whole", "cut", "too_long"] = "whole"
    """"cut" at the limit on a reply's length; "too_long" where the server had no room for the question."""
    tool_calls: str = "[]"
    """A JSON list of `{id, name, args}`."""
    input_tokens: int = 0
    output_tokens: int = 0


def likely_tokens(text: str) -> int:
    """Without a tokenizer, which differs by model: four characters a token, and one for each beyond ASCII."""
    ascii_length = len(text.encode("ascii", errors="ignore"))
    return (ascii_length + 3) // 4 + len(text) - ascii_length


def most_tokens(text: str) -> int:
    """A generous bound: a token for three letters or spaces, and for each byte of anything else."""
    other = _PLAIN.sub("", text)
    return (len(text) - len(other)) // 3 + len(other.encode()) + 32
