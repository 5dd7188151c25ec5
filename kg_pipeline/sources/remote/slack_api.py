"""Slack's Web API, with each of its faults told as a cause and a fix."""

import logging
import os
import re
from collections.abc import Iterator
from http.client import HTTPException
from typing import Any
from urllib.request import Request

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError

from kg_pipeline.sources.remote.connector import LIMITED, TIMEOUT, Poll, UnavailableError

Json = dict[str, Any]

CUT_SHORT = "Slack's answer was cut short, or is not as its API documents. A later poll tries again."
NO_CHANNEL = (
    "Slack shows the token no such channel. Check its name. "
    "For a private one, invite the app to it, and give the app the scopes groups:read and groups:history."
)
_DOWN = "Slack cannot be reached, or is down. Check the network, and $SLACK_API_URL if you set it."
_TOKENS = "SLACK_BOT_TOKEN", "SLACK_USER_TOKEN"
_SAFE_URL = re.compile(r"https://[^\s@]+|http://(?:localhost|127\.0\.0\.1|\[::1\])(?::\d+)?(?:/\S*)?")
_BAD_TOKEN = {"not_authed", "invalid_auth", "token_expired", "token_revoked", "account_inactive"}
_PASSING = {"internal_error", "fatal_error", "service_unavailable", "request_timeout"}
_SCOPE = re.compile(r"\b(?:channels|groups|users):(?:read|history)\b")
_MOST_TRIES = 3


class RefusedError(UnavailableError):
    def __init__(self, code: str, reason: str, seconds: float = 0) -> None:
        super().__init__(reason, seconds)
        self.code = code


class _Client(WebClient):
    def _perform_urllib_http_request_internal(self, url: str, req: Request) -> Json:
        # urllib would send the token on to wherever a redirect leads.
        req.add_unredirected_header("Authorization", req.headers.pop("Authorization"))
        return super()._perform_urllib_http_request_internal(url, req)


class Api:
    def __init__(self, poll: Poll) -> None:
        self._poll = poll
        self.variable = next((name for name in _TOKENS if os.environ.get(name, "").strip()), "")
        if not self.variable:
            raise UnavailableError("there is no token. Set $SLACK_BOT_TOKEN to your Slack app's, or $SLACK_USER_TOKEN.")
        if not re.fullmatch(r"[!-~]+", token := os.environ[self.variable].strip()):
            raise UnavailableError(f"${self.variable} is no token. Copy it again from the app's OAuth & Permissions.")
        if not _SAFE_URL.fullmatch(url := os.environ.get("SLACK_API_URL") or WebClient.BASE_URL):
            raise UnavailableError("$SLACK_API_URL must be an https address, such as https://slack-gov.com/api/.")
        # The library would log people's words.
        silent = logging.Logger(__name__, logging.CRITICAL)
        self._client = _Client(token, url, int(TIMEOUT), logger=silent, retry_handlers=[])
        # Left to urllib, which also heeds $NO_PROXY.
        self._client.proxy = None

    def call(self, method: str, may_wait: bool = True, **arguments: object) -> Json:
        pause = 0.0
        for _ in range(_MOST_TRIES):
            self._poll.wait(pause)
            try:
                return dict(self._client.api_call(method, params=arguments).data)  # type: ignore[arg-type]
            except SlackApiError as error:
                fault = self._refusal(error.response)
            except (OSError, HTTPException, ValueError) as error:
                is_silent = isinstance(getattr(error, "reason", error), TimeoutError)
                fault = RefusedError("silent" if is_silent else "down", _DOWN)
            if not (fault.code == "down" or (fault.code == "ratelimited" and may_wait)):
                break
            pause = fault.seconds
        raise fault from None

    def listed(self, method: str, key: str, **arguments: Any) -> Iterator[Json]:
        cursor = None
        while True:
            answer = self.call(method, cursor=cursor, limit=999, **arguments)
            yield from answer[key]
            if not (cursor := next_cursor(answer, cursor)):
                return

    def _refusal(self, response: Any) -> RefusedError:
        body = response.data if isinstance(response.data, dict) else {}
        code = str(body.get("error"))
        if response.status_code == 429 or code == "ratelimited":
            asked = next((value for name, value in response.headers.items() if name.lower() == "retry-after"), "")
            return RefusedError("ratelimited", LIMITED, int(asked) if asked.isdecimal() else 60)
        # Anything but a plain code is somebody else's page, which may quote the request.
        if response.status_code >= 500 or code in _PASSING or not re.fullmatch(r"[a-z_]{1,40}", code):
            return RefusedError("down", _DOWN)
        if code in _BAD_TOKEN:
            reason = f"Slack refuses the token ({code}). Set ${self.variable} to a current one."
        elif code == "missing_scope":
            scopes = " or ".join(_SCOPE.findall(str(body.get("needed")))) or "that reads this channel"
            reason = f"the app lacks the scope {scopes}. Add it under OAuth & Permissions, and install the app again."
        elif code == "not_in_channel":
            reason = "the app is not in this channel. There, type /invite and the app's name."
        elif code == "channel_not_found":
            reason = NO_CHANNEL
        else:
            reason = f"Slack refuses to answer ({code}). Ask the workspace's admin whether the app may read it."
        return RefusedError(code, reason)


def next_cursor(answer: Json, last: str | None) -> str | None:
    """None after the last page. A page may be short, or even empty, and still not be the last."""
    cursor = (answer.get("response_metadata") or {}).get("next_cursor") or None
    if (answer.get("has_more") and not cursor) or (cursor and cursor == last):
        raise UnavailableError(CUT_SHORT)
    return cursor
