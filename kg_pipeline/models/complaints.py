"""What a server says is wrong. Servers agree on neither the status nor the words, so the cause is read from both."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from kg_pipeline.models.endpoints import Endpoint
from kg_pipeline.models.vectors import encodable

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


@dataclass(frozen=True)
class Complaint:
    status: int
    """Of the response; or, for an error inside a 200, the one that the error gives itself, if it does."""
    said: str
    codes: str = ""
    """The error's `code` and `type`."""
    is_embedded: bool = False
    retry_after: float | None = None

    def __str__(self) -> str:
        return f"HTTP {self.status} ({shortened(self.said)})"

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


def shortened(said: str) -> str:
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
