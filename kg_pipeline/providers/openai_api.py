"""Chat and embeddings from any OpenAI-compatible server, through langchain-openai."""

import json
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any

import numpy as np
import openai
from langchain_core.messages import AIMessage
from langchain_openai import ChatOpenAI, OpenAIEmbeddings
from langsmith import tracing_context

from kg_pipeline.model.addresses import is_loopback, origin_of
from kg_pipeline.model.chat import Format, Reply, Request, likely_tokens
from kg_pipeline.model.errors import ModelUnavailableError
from kg_pipeline.model.progress import Progress
from kg_pipeline.model.settings import Llm
from kg_pipeline.providers.endpoints import Endpoint
from kg_pipeline.providers.llm import LlmError
from kg_pipeline.providers.vectors import encodable, unit_rows

_FORMATS: tuple[Format, ...] = ("json_schema", "json_object", "text")
# The last tells the client itself how to hand a response back.
_HEADERS = {"host", "accept", "accept-encoding", "connection", "content-length", "content-type", "user-agent"}
_HEADERS |= {"x-stainless-raw-response"}
_NO_ROOM = re.compile(r"(?i)context.{0,12}(?:length|size|window)|too many tokens|prompt is too long|maximum context")
_ABOUT_FORMAT = re.compile(r"(?i)response.?format|json.?(?:schema|object|mode)|grammar|structured")


def untraced() -> AbstractContextManager[None]:
    """LangChain would send each prompt to LangSmith if the environment happened to be set up for that."""
    return tracing_context(enabled=False)


def _only_our_headers(key: str, request: Any) -> None:
    """The client adds keys and account names from variables that the user set for other programs."""
    for header in set(request.headers) - _HEADERS:
        del request.headers[header]
    request.headers["authorization"] = f"Bearer {key}"


def _connection(endpoint: Endpoint, timeout: float) -> dict[str, Any]:
    endpoint.require_trust()
    # A redirect, or a proxy before a local server, would take the text somewhere that nobody accepted.
    options: dict[str, Any] = {"follow_redirects": False, "trust_env": not is_loopback(endpoint.address)}
    # Never empty, or the client would fall back on $OPENAI_API_KEY.
    key = endpoint.key or "none"
    return {
        "base_url": endpoint.address,
        "api_key": key,
        "timeout": timeout,
        "openai_proxy": None,
        "http_client": openai.DefaultHttpxClient(event_hooks={"request": [partial(_only_our_headers, key)]}, **options),
    }


class OpenAiChat:
    def __init__(self, endpoint: Endpoint, settings: Llm, progress: Progress) -> None:
        self._endpoint, self._settings, self._progress = endpoint, settings, progress
        # Retries are the caller's, who counts them against the caps.
        self._chat = ChatOpenAI(
            model=settings.model or "",
            max_retries=0,
            use_responses_api=False,
            output_version="v0",
            **_connection(endpoint, settings.timeout),
        )
        # Ollama knows only the old name of the limit, and OpenAI's reasoning models only the new.
        is_openai = origin_of(endpoint.address) == "https://api.openai.com"
        self._limit = "max_completion_tokens" if is_openai else "max_tokens"
        self._takes_temperature = True
        self._format = _FORMATS[0]
        self._format_works = False

    def complete(self, request: Request, reply_tokens: int) -> Reply:
        # In the extra body, the client passes these on untouched, and hands back a cut reply instead of raising.
        body: dict[str, Any] = {self._limit: reply_tokens}
        if self._takes_temperature:
            body["temperature"] = self._settings.temperature
        format = self._format if request.schema else "text"
        if format != "text":
            schema = {"json_schema": {"name": "facts", "strict": True, "schema": request.schema}}
            body["response_format"] = {"type": format, **(schema if format == "json_schema" else {})}
        if request.tools:
            body["tools"] = request.tools
        try:
            with untraced():
                message = self._chat.invoke(request.messages, extra_body=body)
        except openai.APIStatusError as error:
            if error.status_code == 413 or (error.status_code == 400 and _NO_ROOM.search(error.response.text)):
                return Reply(ending="too_long")
            raise self._refusal(error, body, format) from None
        except openai.APITimeoutError:
            raise LlmError("timeout", f"no reply within {self._settings.timeout:g} s (llm.timeout)") from None
        except openai.APIConnectionError as error:
            cause = self._endpoint.without_key(str(error.__cause__ or error))
            # A connection that was made and then lost may have been charged for.
            was_never_made = type(error.__cause__).__name__ == "ConnectError"
            raise LlmError(
                "passing" if was_never_made else "timeout", f"{self._endpoint.address} cannot be reached ({cause})"
            ) from None
        except (openai.APIError, ValueError, TypeError, LookupError, AttributeError):
            # It answered, and so may have charged, as after a timeout.
            raise LlmError("timeout", f"{self._endpoint.address} did not answer as a chat API does") from None
        self._format_works |= bool(request.schema)
        return self._reply(message, request)

    def _reply(self, message: AIMessage, request: Request) -> Reply:
        content = self._endpoint.without_key(encodable(message.text))
        calls = [{"id": call["id"], "name": call["name"], "args": call["args"]} for call in message.tool_calls]
        calls += [{"id": call["id"], "name": call["name"], "args": {}} for call in message.invalid_tool_calls]
        usage: Any = message.usage_metadata or {}
        return Reply(
            content,
            "cut" if message.response_metadata.get("finish_reason") == "length" else "whole",
            self._endpoint.without_key(json.dumps(calls)),
            usage.get("input_tokens") or likely_tokens(request.as_text()),
            usage.get("output_tokens") or likely_tokens(content),
        )

    def _refusal(self, error: openai.APIStatusError, body: dict[str, Any], format: Format) -> LlmError:
        status, said = error.status_code, _said(error, self._endpoint)
        message = f"HTTP {status} ({said})"
        if status in (401, 403):
            return LlmError("fatal", f"the server refuses the key, {message}. Set ${self._endpoint.key_variable}")
        if status == 402 or "insufficient_quota" in error.response.text:
            return LlmError("fatal", f"the account is out of credit, {message}")
        if status in (404, 405) or status < 400:
            return LlmError("fatal", f"{message}. Check llm.model, and llm.base_url, which usually ends in /v1")
        is_bad_request = status in (400, 415, 422, 501)
        if is_bad_request and "max_tokens" in body and "max_completion_tokens" in said:
            self._limit = "max_completion_tokens"
        elif is_bad_request and "temperature" in body and "temperature" in said:
            self._takes_temperature = False
            self._progress.note(f"{self._settings.model} takes no temperature, so none is sent.")
        elif (
            format != "text"
            and not self._format_works
            and (is_bad_request or (status == 500 and _ABOUT_FORMAT.search(said)))
        ):
            self._format = _FORMATS[_FORMATS.index(format) + 1]
            self._progress.note(f"The server refuses the response format {format}; asking for {self._format} instead.")
        elif is_bad_request or (status < 500 and status not in (408, 409, 429)):
            # The format was not at fault after all.
            self._format = self._format if self._format_works else _FORMATS[0]
            return LlmError("refused", message)
        else:
            return LlmError("passing", message, _retry_after(error.response.headers.get("retry-after")))
        return LlmError("adapted", message)


def _said(error: openai.APIStatusError, endpoint: Endpoint) -> str:
    detail = error.body.get("message") if isinstance(error.body, dict) else error.body
    # OpenAI quotes both ends of a wrong key around a row of asterisks.
    words = re.sub(r"\S*\*{4,}\S*", "[key]", endpoint.without_key(str(detail or error.response.text)))
    return encodable(" ".join(words.split()))[:200] or error.response.reason_phrase


def _retry_after(header: str | None) -> float | None:
    if header and re.fullmatch(r"\d+(?:\.\d+)?", header):
        return float(header)
    with suppress(ValueError, TypeError):
        return max((parsedate_to_datetime(header or "") - datetime.now(UTC)).total_seconds(), 0)
    return None


class EndpointEmbedder:
    def __init__(self, endpoint: Endpoint, model: str) -> None:
        self.id = model
        self._endpoint = endpoint
        # With the check on, the client downloads a tokenizer and sends token ids, which only OpenAI takes.
        self._client = OpenAIEmbeddings(
            model=model, check_embedding_ctx_length=False, chunk_size=64, max_retries=3, **_connection(endpoint, 120)
        )

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        try:
            vectors = np.array(self._client.embed_documents([encodable(text) or " " for text in texts]), np.float32)
            if vectors.ndim != 2 or len(vectors) != len(texts) or not np.isfinite(vectors).all():
                raise ValueError("it did not give one vector for each text")
        except (openai.APIError, ValueError, TypeError, LookupError, AttributeError) as error:
            cause = (
                f"HTTP {error.status_code}: {_said(error, self._endpoint)}"
                if isinstance(error, openai.APIStatusError)
                else str(error)
            )
            raise ModelUnavailableError(
                f'{self._endpoint.address} gave no embeddings from "{self.id}" ({self._endpoint.without_key(cause)}). '
                f"Check that it is running, and ${self._endpoint.key_variable}."
            ) from None
        return unit_rows(vectors)
