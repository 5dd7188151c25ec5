"""A chat completion as servers send it, and whether it is an answer."""

import json
import re
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from kg_pipeline.models.complaints import shortened
from kg_pipeline.models.context_window import ContextWindow
from kg_pipeline.models.endpoints import Endpoint
from kg_pipeline.models.llm import LlmError
from kg_pipeline.models.vectors import encodable
from kg_pipeline.schema.chat import Ending, Reply, Request, likely_tokens

# Any other reason is a failure, so that one which nobody foresaw cannot pass for a whole reply.
_WHOLE = re.compile(
    r"|stop(?:_sequence|_word)?|eos(?:_token)?|end(?:_turn)?|complete|tool_(?:calls?|use)|function_call"
)
_CUT = re.compile(r"(?:model_)?length|max_(?:output_)?tokens|model_context_window_exceeded")
_FILTERED = re.compile(r"filter|safety|refusal|recitation|sensitive|prohibited|blocklist|guardrail")
_REASONING = ("extra_content", "reasoning_details", "reasoning_content")
"""What Gemini, OpenRouter and DeepSeek want back with a turn that called a tool."""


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
        told = f"finish reason: {shortened(endpoint.without_key(reasons))}"
        text = "".join(block.text for block in message.blocks() if block.type == "text")
        content = endpoint.without_key(encodable(text))
        used = (
            usage.input_tokens() or likely_tokens(request.as_text()),
            usage.completion_tokens or likely_tokens(content),
        )
        if refusal := (message.refusal or "".join(block.refusal for block in message.blocks())).strip():
            raise LlmError("declined", f'the model refused: "{shortened(endpoint.without_key(refusal))}"', used=used)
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
