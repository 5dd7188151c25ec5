"""What a server sends back: an answer, or a complaint and its cause; and what those tell of the room that it has."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from kg_pipeline.models.endpoints import Endpoint
from kg_pipeline.models.vectors import encodable
from kg_pipeline.schema.chat import Ending, LlmError, Reply, Request, likely_tokens, most_tokens, was_truncated

_LONGEST = 300
_MODERATED = re.compile(
    r"(?i)content.?(?:filter|policy|management)|moderat|flagged|guardrail|usage polic|prohibited.content"
    r"|data_inspection_failed"
)
# Not "quota" or "billing" alone, which Gemini says of a limit by the minute.
_NO_CREDIT = re.compile(
    r"(?i)insufficient.(?:quota|credit|balance|fund)|credit balance|(?:out of|no|more) credits?\b|credits are depleted"
    r"|billing.(?:hard.limit|not.active|error)|API usage limit|spend(?:ing)?.(?:limit|cap)|key limit exceeded"
    r"|budget.(?:has been )?exceeded"
)
_WRONG_KEY = re.compile(r"(?i)API.key.(?:not valid|invalid|expired)|(?:invalid|incorrect|pass a valid).API.key")
_NO_ROOM = re.compile(
    r"(?i)context.{0,12}(?:length|size|window|limit)|maximum context|max_model_len|too many tokens"
    r"|(?:prompt|input|text)\b.{0,30}too (?:long|large)|token count.{0,20}exceeds|\btokens\W.{0,30}must be <="
    r"|less than \d+ tokens"
)

_SHORTEST_REPLY = 64
_MARGIN = 1.1
_TOOL_TOKENS = 200
"""What a chat template makes of our one tool, at most."""
_SIZE = re.compile(
    r"(?:context length (?:is(?: only)?|of) |max_model_len=(?:max_total_tokens=)?|must be <= |\d > )(\d+)"
)
_PROMPT = re.compile(
    r"(\d+) (?:in (?:the|your) (?:messages|prompt)|`?inputs?`? tokens|of text input|tokens from the input|\+ \d)"
)
_CEILING = re.compile(r"(?:supports at most|less than or equal to) `?(\d+)|> (\d+), which is the maximum")
_ABOUT_THE_REPLY = re.compile(r"max_(?:completion_|new_)?tokens|output tokens|(?:in|for) the (?:completion|output)")

# Any other reason is a failure, so that one which nobody foresaw cannot pass for a whole reply.
_WHOLE = re.compile(
    r"|stop(?:_sequence|_word)?|eos(?:_token)?|end(?:_turn)?|complete|tool_(?:calls?|use)|function_call"
)
_CUT = re.compile(r"(?:model_)?length|max_(?:output_)?tokens|model_context_window_exceeded")
_FILTERED = re.compile(r"filter|safety|refusal|recitation|sensitive|prohibited|blocklist|guardrail")
_REASONING = ("extra_content", "reasoning_details", "reasoning_content")
"""What Gemini, OpenRouter and DeepSeek want back with a turn that called a tool."""


@dataclass(frozen=True)
class Complaint:
    """What a server says is wrong. Servers agree on neither status nor words, so the cause is read from both."""

    status: int
    """Of the response; or, for an error inside a 200, the one that the error gives itself, if it does."""
    said: str
    codes: str = ""
    """The error's `code` and `type`."""
    is_embedded: bool = False
    retry_after: float | None = None

    def __str__(self) -> str:
        return f"HTTP {self.status} ({_shortened(self.said)})"

    @property
    def is_moderation(self) -> bool:
        return self.status < 500 and self.status not in (401, 402, 404, 429) and self._says(_MODERATED)

    @property
    def is_out_of_credit(self) -> bool:
        return self.status == 402 or self._says(_NO_CREDIT)

    @property
    def is_wrong_key(self) -> bool:
        return self.status == 401 or (self.status == 400 and self._says(_WRONG_KEY))

    @property
    def is_too_long(self) -> bool:
        # A 429 speaks of too many tokens a minute.
        return self.status == 413 or (self.status in (200, 400, 422, 500) and self._says(_NO_ROOM))

    def _says(self, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.search(f"{self.codes} {self.said}"))


def complaint_in(response: Any, endpoint: Endpoint) -> Complaint | None:
    """None if the HTTP response holds no error."""
    body = None
    with suppress(ValueError, RecursionError):
        body = response.json()
    # Gemini wraps its errors in a list.
    body = _first(body) or _fields(body)
    # A router answers 200 before the model has begun, and so has to put a later error into the body.
    error = body.get("error") or _first(body.get("choices")).get("error")
    if response.is_success and not error:
        return None
    details = _fields(error) or body
    metadata, status = _fields(details.get("metadata")), response.status_code
    if response.is_success and re.fullmatch(r"[45]\d\d", code := str(details.get("code"))):
        status = int(code)
    # Not the rest of the metadata, which quotes the user's text.
    parts = [
        details.get("message") or (error if isinstance(error, str) else None if metadata else response.text),
        metadata.get("reasons") and f"Flagged for {json.dumps(metadata['reasons'], ensure_ascii=False)}.",
        metadata.get("raw"),
    ]
    said = endpoint.without_key(" ".join(str(part) for part in parts if part))
    # OpenAI quotes both ends of a wrong key around a row of asterisks.
    said = " ".join("[key]" if "****" in word else word for word in said.split()) or response.reason_phrase
    codes = f"{details.get('code')} {details.get('type')} {metadata.get('error_type')}"
    return Complaint(status, said, codes, response.is_success, _retry_after(response.headers.get("retry-after")))


def _shortened(said: str) -> str:
    """A server's or a model's words, fit for one line of a report."""
    return encodable(" ".join(said.split()))[:_LONGEST]


def _fields(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _first(items: Any) -> dict[str, Any]:
    return _fields(items[0]) if isinstance(items, list) and items else {}


def _retry_after(header: str | None) -> float | None:
    if header and re.fullmatch(r"\d+(?:\.\d+)?", header):
        return float(header)
    with suppress(ValueError, TypeError):
        return max((parsedate_to_datetime(header or "") - datetime.now(UTC)).total_seconds(), 0)
    return None


class ContextWindow:
    """Some servers, such as vLLM, refuse a limit on the reply that would not fit beside the prompt."""

    def __init__(self) -> None:
        self._size: int | None = None
        self._ceiling: int | None = None
        """On any reply of this model."""
        self._density = 1.0
        """The server's last count of a prompt, as a multiple of our guess."""
        self._cuts_at = -1
        self._openings: dict[int, int] = {}
        """The count of each conversation's first two messages, by their hash."""

    def fitted(self, request: Request, reply_tokens: int) -> int:
        """A limit that is likely to be taken, so that not every request has to be turned down first."""
        room = self._size - int(_guess(request) * self._density * _MARGIN) if self._size else 0
        # Whether there is really no room is for the server to say.
        return min(reply_tokens, self._ceiling or reply_tokens, room if room >= _SHORTEST_REPLY else reply_tokens)

    def has_cut(self, request: Request, counted: int, *, is_known_to: bool) -> bool:
        """Whether the server dropped some of the prompt. One that is only a little too long shows by an earlier one."""
        sent = most_tokens(request.said()) if is_known_to else _guess(request)
        if counted == self._cuts_at < sent or was_truncated(request, counted, is_known_to=is_known_to):
            self._cuts_at = counted
            return True
        self._density = counted / _guess(request)
        return is_known_to and self._has_left_out_a_turn(request, counted)

    def _has_left_out_a_turn(self, request: Request, counted: int) -> bool:
        """Ollama makes room in a conversation by dropping its oldest messages, the first of which is the text."""
        opening, rest = (Request(part, None).said() for part in (request.messages[:2], request.messages[2:]))
        if not rest:
            self._openings[hash(opening)] = counted - (_TOOL_TOKENS if request.tools else 0)
            return False
        # A conversation has to grow by about what was added, at its own rate of tokens.
        before = self._openings.get(hash(opening), 0)
        return counted < before * (1 + 0.85 * len(rest) / len(opening))

    def shorter(self, request: Request, refused: int, complaint: Complaint) -> int | None:
        """The limit to ask again with. None if a shorter reply would not help."""
        if not _ABOUT_THE_REPLY.search(complaint.said):
            return None
        if 0 < (ceiling := _number(_CEILING, complaint)) < refused:
            self._ceiling = ceiling
            return ceiling
        if not complaint.is_too_long:
            return None
        size, prompt = _number(_SIZE, complaint), _number(_PROMPT, complaint)
        self._size = size or self._size
        # Newer versions of vLLM stop counting at the first token too many.
        if size and prompt and prompt + refused > size + 1 and "at least" not in complaint.said:
            self._density = prompt / _guess(request)
            limit = size - prompt
        else:
            guess = self.fitted(request, refused)
            limit = guess if guess < refused else refused // 2
        return limit if limit >= _SHORTEST_REPLY else None


def _guess(request: Request) -> int:
    return max(likely_tokens(request.said()), 1)


def _number(pattern: re.Pattern[str], complaint: Complaint) -> int:
    found = pattern.search(complaint.said)
    return int(found[found.lastindex or 0]) if found else 0


class _Part(BaseModel):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    def reasoning(self) -> dict[str, Any]:
        return {name: value for name in _REASONING if (value := (self.model_extra or {}).get(name))}


class _Function(_Part):
    name: str | None = None
    arguments: Any = None

    def args(self) -> dict[str, Any]:
        with suppress(ValueError, RecursionError):
            args = json.loads(self.arguments) if isinstance(self.arguments, str) else self.arguments
            return args if isinstance(args, dict) else {}
        return {}


class _ToolCall(_Part):
    id: str | None = None
    function: _Function = _Function()


class _Block(_Part):
    type: str = "text"
    text: str = ""
    refusal: str = ""


class _Message(_Part):
    content: str | list[_Block] | None = None
    refusal: str | None = None
    tool_calls: list[_ToolCall] | None = None

    def blocks(self) -> list[_Block]:
        return self.content if isinstance(self.content, list) else [_Block(text=encodable(self.content or ""))]


class _Choice(_Part):
    message: _Message | None = None
    finish_reason: str | None = None
    native_finish_reason: str | None = None
    """Behind a router, the provider's own."""


class _Cached(_Part):
    cached_tokens: int | None = None


class _Usage(_Part):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _Cached | None = None
    cache_read_input_tokens: int | None = None

    def input_tokens(self) -> int:
        """With those from the prompt cache, which most servers have counted already, but not all."""
        counted = self.prompt_tokens or 0
        cached = (self.prompt_tokens_details or _Cached()).cached_tokens or self.cache_read_input_tokens or 0
        return counted + cached if cached > counted else counted


class Completion(_Part):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None
    system_fingerprint: str | None = None

    def as_reply(self, request: Request, endpoint: Endpoint, window: ContextWindow) -> Reply:
        """Raises `LlmError` unless the model was let to answer."""
        choice, usage = self.choices[0], self.usage or _Usage()
        message, reason = choice.message or _Message(), (choice.finish_reason or "").casefold()
        reasons = ", ".join(dict.fromkeys(filter(None, (reason, (choice.native_finish_reason or "").casefold()))))
        told = f"finish reason: {_shortened(endpoint.without_key(reasons))}"
        text = "".join(block.text for block in message.blocks() if block.type == "text")
        content = endpoint.without_key(encodable(text))
        used = (
            usage.input_tokens() or likely_tokens(request.as_text()),
            usage.completion_tokens or likely_tokens(content),
        )
        if refusal := (message.refusal or "".join(block.refusal for block in message.blocks())).strip():
            raise LlmError("declined", f'the model refused: "{_shortened(endpoint.without_key(refusal))}"', used=used)
        if _FILTERED.search(reasons):
            raise LlmError("declined", f"the service's content filter stopped the reply ({told})", used=used)
        if window.has_cut(request, used[0], is_known_to=self.system_fingerprint == "fp_ollama"):
            return Reply(content, "too_long", "[]", *used)
        if not _WHOLE.fullmatch(reason) and not _CUT.fullmatch(reason):
            raise LlmError("passing", f"the server broke off the reply ({told})", used=used)
        calls = [
            {"id": call.id, "name": call.function.name, "args": call.function.args()}
            | {"with_call": call.reasoning(), "with_turn": {} if number else message.reasoning()}
            for number, call in enumerate(message.tool_calls or ())
        ]
        ending: Ending = "cut" if _CUT.fullmatch(reason) else "whole"
        return Reply(content, ending, endpoint.without_key(json.dumps(calls)), *used)
