"""Posting one JSON message to a webhook."""

import os
import time
from http.client import HTTPException
from typing import Any, NamedTuple
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, ProxyHandler, Request, build_opener

from kg_pipeline.config.settings import is_loopback

_TOKEN = "KG_WEBHOOK_TOKEN"
_TIMEOUT = 10
_PAUSES = (0.2, 1.0)
_PASSING = (408, 425, 429)


class Refusal(NamedTuple):
    reason: str
    is_down: bool
    """The next message would fare no better."""


class _NoRedirects(HTTPRedirectHandler):
    """The user has accepted one server, and not wherever that may point."""

    def redirect_request(self, *_: Any) -> None:
        return None


def post(address: str, key: str, body: str) -> Refusal | None:
    """None once the receiver has acknowledged the message with a 2xx."""
    headers = {"Content-Type": "application/json", "Idempotency-Key": key, "User-Agent": "kg-pipeline"}
    if token := os.environ.get(_TOKEN, "").strip():
        if not (token.isascii() and token.isprintable()):
            return Refusal(f"${_TOKEN} has a character that no token has", True)
        headers["Authorization"] = f"Bearer {token}"
    opener = build_opener(_NoRedirects, ProxyHandler({} if is_loopback(address) else None))
    for pause in (*_PAUSES, 0):
        try:
            opener.open(Request(address, body.encode(), headers), timeout=_TIMEOUT).close()
            return None
        except HTTPError as error:
            error.close()
            refusal = Refusal(f"it answered HTTP {error.code}", error.code >= 500 or error.code in _PASSING)
        except (OSError, HTTPException, ValueError) as error:
            refusal = Refusal(f"it cannot be reached ({getattr(error, 'reason', None) or type(error).__name__})", True)
        if not refusal.is_down:
            break
        time.sleep(pause)
    return refusal
