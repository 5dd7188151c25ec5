"""Chat and embeddings from any OpenAI-compatible server, through langchain-openai."""

import re
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import numpy as np
import openai
from langchain_openai import ChatOpenAI, OpenAIEmbeddings
from langsmith import tracing_context

from kg_pipeline.config.settings import Llm, is_loopback, origin_of
from kg_pipeline.models.completions import Complaint, Completion, ContextWindow, complaint_in
from kg_pipeline.models.endpoints import Endpoint
from kg_pipeline.models.vectors import encodable, unit_rows
from kg_pipeline.schema.chat import Format, LlmError, Reply, Request
from kg_pipeline.schema.errors import ModelUnavailableError
from kg_pipeline.schema.reports import Progress

_FORMATS: tuple[Format, ...] = ("json_schema", "json_object", "text")
# The last tells the client itself how to hand a response back.
_HEADERS = {"host", "accept", "accept-encoding", "connection", "content-length", "content-type", "user-agent"}
_HEADERS |= {"x-stainless-raw-response"}
_ABOUT_FORMAT = re.compile(r"(?i)response.?format|json.?(?:schema|object|mode)|grammar|structured")
_MALFORMED = (openai.APIError, ValueError, TypeError, LookupError, AttributeError, RecursionError)
_TEXTS_PER_CALL, _SHORTEST_TEXT = 64, 32


def untraced() -> AbstractContextManager[None]:
    """LangChain would send each prompt to LangSmith if the environment happened to be set up for that."""
    return tracing_context(enabled=False)


def _only_our_headers(key: str, request: Any) -> None:
    """The client adds keys and account names from variables that the user set for other programs."""
    for header in set(request.headers) - _HEADERS:
        del request.headers[header]
    request.headers["authorization"] = f"Bearer {key}"


def _no_retry_if_too_long(endpoint: Endpoint, response: Any) -> None:
    """llama.cpp says so with a 500, which the client would try again."""
    if response.status_code == 500:
        response.read()
        if (complaint := complaint_in(response, endpoint)) and complaint.is_too_long:
            response.headers["x-should-retry"] = "false"


def _connection(endpoint: Endpoint, timeout: float) -> dict[str, Any]:
    endpoint.require_trust()
    # A redirect, or a proxy before a local server, would take the text somewhere that nobody accepted.
    options: dict[str, Any] = {"follow_redirects": False, "trust_env": not is_loopback(endpoint.address)}
    # Never empty, or the client would fall back on $OPENAI_API_KEY.
    key = endpoint.key or "none"
    options["event_hooks"] = {
        "request": [partial(_only_our_headers, key)],
        "response": [partial(_no_retry_if_too_long, endpoint)],
    }
    return {
        "base_url": endpoint.address,
        "api_key": key,
        "timeout": timeout,
        "openai_proxy": None,
        "http_client": openai.DefaultHttpxClient(**options),
    }


def _post(client: Any, **arguments: Any) -> Any:
    """The HTTP response, whatever its status. LangChain's own results drop errors, refusals and signatures."""
    try:
        return client.with_raw_response.create(**arguments).http_response
    except openai.APIStatusError as error:
        return error.response


class OpenAiChat:
    def __init__(self, endpoint: Endpoint, settings: Llm, progress: Progress) -> None:
        self._endpoint, self._settings, self._progress = endpoint, settings, progress
        # Retries are the caller's, who counts them against the caps.
        self._chat = ChatOpenAI(model=settings.model or "", max_retries=0, **_connection(endpoint, settings.timeout))
        # Ollama knows only the old name of the limit, and OpenAI's reasoning models only the new.
        is_openai = origin_of(endpoint.address) == "https://api.openai.com"
        self._limit = "max_completion_tokens" if is_openai else "max_tokens"
        self._window = ContextWindow()
        self._takes_temperature = True
        self._format = _FORMATS[0]
        self._format_works = self._key_works = False

    def complete(self, request: Request, reply_tokens: int) -> Reply:
        """Makes exactly one call, and may be called from many threads. Raises `LlmError`."""
        reply_tokens = self._window.fitted(request, reply_tokens)
        # In the extra body, the client passes these on untouched.
        body: dict[str, Any] = {self._limit: reply_tokens}
        if self._takes_temperature:
            body["temperature"] = self._settings.temperature
        format = self._format if request.schema else "text"
        if format != "text":
            schema = {"json_schema": {"name": "facts", "strict": True, "schema": request.schema}}
            body["response_format"] = {"type": format, **(schema if format == "json_schema" else {})}
        if request.tools:
            body["tools"] = request.tools
        answer = self._send(request, body)
        if isinstance(answer, Completion):
            self._key_works = True
            self._format_works |= bool(request.schema)
            return answer.as_reply(request, self._endpoint, self._window)
        if error := self._verdict(answer):
            raise error
        if shorter := self._window.shorter(request, reply_tokens, answer):
            raise LlmError("adapted", str(answer), reply_tokens=shorter)
        if answer.is_too_long:
            return Reply(ending="too_long")
        raise self._fault(answer, body, format)

    def _send(self, request: Request, body: dict[str, Any]) -> Completion | Complaint:
        address = self._endpoint.address
        try:
            asked = {"model": self._settings.model, "messages": request.messages, "stream": False}
            response = _post(self._chat.client, **asked, extra_body=body)
            return complaint_in(response, self._endpoint) or Completion.model_validate(response.json())
        except openai.APITimeoutError:
            raise LlmError(
                "passing", f"no reply within {self._settings.timeout:g} s (llm.timeout)", used=None
            ) from None
        except openai.APIConnectionError as error:
            cause = self._endpoint.without_key(str(error.__cause__ or error))
            # A connection that was made and then lost may have been charged for.
            used = (0, 0) if type(error.__cause__).__name__ == "ConnectError" else None
            raise LlmError("passing", f"{address} cannot be reached ({cause})", used=used) from None
        except _MALFORMED:
            raise LlmError("passing", f"{address} did not answer as a chat API does", used=None) from None

    def _verdict(self, complaint: Complaint) -> LlmError | None:
        """On the text or on the account, which no other way of asking would change."""
        if complaint.is_moderation:
            self._key_works = True
            return LlmError("declined", f"the service's content filter blocked the text, {complaint}")
        if complaint.is_out_of_credit:
            return LlmError("fatal", f"the account is out of credit, {complaint}")
        if complaint.is_wrong_key or (complaint.status == 403 and not (self._key_works or complaint.is_embedded)):
            return LlmError("fatal", f"the server refuses the key, {complaint}. Set ${self._endpoint.key_variable}")
        return None

    def _fault(self, complaint: Complaint, body: dict[str, Any], format: Format) -> LlmError:
        status, said, message = complaint.status, complaint.said, str(complaint)
        # An error inside a 200 may come after the model has begun, and been paid for.
        used = None if complaint.is_embedded else (0, 0)
        if complaint.is_embedded and status < 400:
            message = f"{self._endpoint.address} did not answer as a chat API does, but with an error, {message}"
            return LlmError("passing", message, used=used)
        if not complaint.is_embedded and (status in (404, 405) or status < 400):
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
            return LlmError("refused", message, used=used)
        else:
            return LlmError("passing", message, complaint.retry_after, used=used)
        return LlmError("adapted", message)


class EndpointEmbedder:
    def __init__(self, endpoint: Endpoint, model: str, progress: Progress) -> None:
        self.id = model
        self._endpoint, self._progress = endpoint, progress
        self._embeddings = OpenAIEmbeddings(model=model, max_retries=3, **_connection(endpoint, 120))
        self._has_cut = False

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        texts = [encodable(text) or " " for text in texts]
        batches = (texts[start : start + _TEXTS_PER_CALL] for start in range(0, len(texts), _TEXTS_PER_CALL))
        try:
            vectors = np.array([vector for batch in batches for vector in self._vectors(batch)], np.float32)
            if vectors.ndim != 2 or len(vectors) != len(texts) or not np.isfinite(vectors).all():
                raise ValueError("it did not give one vector for each text")
        except _MALFORMED as error:
            cause = self._endpoint.without_key(str(error))
            raise self._failure(cause, f"Check that it is running, and ${self._endpoint.key_variable}.") from None
        return unit_rows(vectors)

    def _vectors(self, texts: list[str]) -> list[Any]:
        """A text is cut only when it is refused alone, so its vector does not depend on its batch."""
        response = _post(self._embeddings.client, model=self.id, input=texts, encoding_format="float")
        if not (complaint := complaint_in(response, self._endpoint)):
            return [row["embedding"] for row in sorted(response.json()["data"], key=lambda row: row.get("index") or 0)]
        if complaint.is_out_of_credit:
            raise self._failure(str(complaint), "The account is out of credit.")
        # Servers have too many words for it to know them all, so any bad request may be about length.
        may_fit = complaint.is_too_long or (complaint.status in (400, 422) and not complaint.is_wrong_key)
        if may_fit and (half := len(texts) // 2):
            return self._vectors(texts[:half]) + self._vectors(texts[half:])
        if not may_fit or len(texts[0]) <= _SHORTEST_TEXT:
            raise ValueError(str(complaint))
        vectors = self._vectors([texts[0][: len(texts[0]) * 3 // 4]])
        if not self._has_cut:
            self._has_cut = True
            self._progress.note(f"{self.id} takes only the beginning of a long text, {complaint}.")
        return vectors

    def _failure(self, cause: str, advice: str) -> ModelUnavailableError:
        return ModelUnavailableError(f'{self._endpoint.address} gave no embeddings from "{self.id}": {cause}. {advice}')
