"""GitHub's REST API for one repository: its token, pages, redirects, limits and faults."""

import os
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, NamedTuple

import httpx

from kg_pipeline.sources.remote.connector import TIMEOUT, Poll, UnavailableError

Item = dict[str, Any]

PAGE = 100
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_PAUSES = (0, 0.5)
_MOST_REDIRECTS, _MOST_WAITS = 5, 2
_NEEDS = "It needs read access to the repository's issues and pull requests."
_NOT_GITHUB = "the answer is not as GitHub's API gives it. Check $GITHUB_API_URL and any proxy."
_certificates = cache(httpx.create_ssl_context)
"""Loading them takes longer than an idle poll."""


class GoneError(UnavailableError):
    """Of the whole repository, unless that still answers."""


class ServerError(UnavailableError):
    """Of the whole service, unless the repository still answers."""


class Page(NamedTuple):
    content: Any
    """None if it has not changed."""
    next: str | None
    etag: str | None
    was_moved: bool


@contextmanager
def opened(poll: Poll) -> Iterator["Api"]:
    base = _base()
    token, origin = _token(base.host)
    headers = {
        "Authorization": f"Bearer {token}",
        "Accept": "application/vnd.github+json",
        "X-GitHub-Api-Version": "2022-11-28",
        "User-Agent": "kg-pipeline",
    }
    with httpx.Client(headers=headers, timeout=TIMEOUT, verify=_certificates()) as client:
        yield Api(poll, client, base, origin)


def _base() -> httpx.URL:
    with suppress(httpx.InvalidURL):
        url = httpx.URL(os.environ.get("GITHUB_API_URL", "").strip() or "https://api.github.com")
        if (
            url.host
            and not url.userinfo
            and (url.scheme == "https" or (url.scheme == "http" and url.host in _LOOPBACK))
        ):
            return url
    raise UnavailableError("$GITHUB_API_URL must be written like https://github.example.com/api/v3. Correct it.")


def _token(host: str) -> tuple[str, str]:
    """And where it is from."""
    tokens = ((os.environ.get(name, "").strip(), f"${name}") for name in ("GH_TOKEN", "GITHUB_TOKEN"))
    token, origin = next((one for one in tokens if one[0]), None) or (_from_gh(host), "`gh auth token`")
    if not token:
        raise UnavailableError("there is no token for GitHub. Set $GH_TOKEN, or run `gh auth login`.")
    if not re.fullmatch(r"[!-~]+", token):
        raise UnavailableError(f"the token from {origin} has a space or an odd character in it. Copy it again.")
    return token, origin


def _from_gh(host: str) -> str:
    command = ["gh", "auth", "token", "--hostname", host.removeprefix("api.")]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=TIMEOUT, check=True)
    except (OSError, subprocess.SubprocessError):
        return ""
    return done.stdout.decode(errors="replace").strip()


class Api:
    def __init__(self, poll: Poll, client: httpx.Client, base: httpx.URL, origin: str) -> None:
        self._poll, self._client, self._base, self._token = poll, client, base, f"the token from {origin}"
        self._repository = f"{str(base).rstrip('/')}/repos/{poll.address.place}"

    def url(self, path: str, **query: str | int) -> str:
        return str(httpx.URL(self._repository + path, params=query or None))

    def all(self, path: str) -> list[Item]:
        """By id, since paging may repeat some."""
        items: dict[int, Item] = {}
        url: str | None = self.url(path, per_page=PAGE)
        while url:
            page, count = self.list(url), len(items)
            items |= {one["id"]: one for one in page.content}
            if (url := page.next) and len(items) == count:
                raise ServerError("GitHub's pages lead in a circle. Run again later.")
        return [items[key] for key in sorted(items)]

    def list(self, url: str, etag: str | None = None) -> Page:
        if not isinstance((page := self.get(url, etag)).content, list | None):
            raise UnavailableError(_NOT_GITHUB)
        return page

    def get(self, url: str, etag: str | None = None) -> Page:
        for moves in range(_MOST_REDIRECTS):
            answer = self._within_limits(url, {"If-None-Match": etag} if etag else {})
            if etag and answer.status_code == 304:
                return Page(None, None, etag, bool(moves))
            if answer.has_redirect_location:
                url = str(answer.url.join(answer.headers["Location"]))
                continue
            self._check(answer)
            with suppress(ValueError):
                if isinstance(content := answer.json(), dict | list):
                    following = answer.links.get("next", {}).get("url")
                    return Page(content, following, answer.headers.get("ETag"), bool(moves))
            break
        raise UnavailableError(_NOT_GITHUB)

    def _within_limits(self, url: str, headers: dict[str, str]) -> httpx.Response:
        answer = self._sent(url, headers)
        for waits in range(_MOST_WAITS + 1):
            if (seconds := _rest_asked(answer, waits)) is None:
                break
            if waits == _MOST_WAITS:
                raise UnavailableError("GitHub keeps asking to slow down. Wait: a later poll goes on.", seconds + 60)
            self._poll.wait(seconds)
            answer = self._sent(url, headers)
        return answer

    def _sent(self, url: str, headers: dict[str, str]) -> httpx.Response:
        target, base = httpx.URL(url), self._base
        if (target.scheme, target.netloc) != (base.scheme, base.netloc):
            raise UnavailableError("the API points to another host, which gets no token. Check $GITHUB_API_URL.")
        for pause in _PAUSES:
            self._poll.wait(pause)
            try:
                if (answer := self._client.get(target, headers=headers)).status_code < 500:
                    return answer
                fault: UnavailableError = ServerError("GitHub has a fault of its own. Run again later.")
            except httpx.HTTPError as error:
                fault = UnavailableError(f"{base.host} {_why_unreached(error)}")
                if isinstance(error, httpx.TimeoutException):
                    break
        raise fault from None

    def _check(self, answer: httpx.Response) -> None:
        match answer.status_code:
            case 200:
                return
            case 401:
                raise UnavailableError(f"GitHub refuses {self._token}, which may have expired. Get a new one.")
            case 403 if "X-GitHub-SSO" in answer.headers:
                raise UnavailableError(f"its organization needs single sign-on. On GitHub, authorize {self._token}.")
            case 403:
                raise UnavailableError(f"GitHub does not let {self._token} read it. {_NEEDS}")
            case 404 | 410:
                # GitHub answers so for a private repository too.
                raise GoneError(f"there is no such repository, or {self._token} cannot see it. {_NEEDS}")
        raise ServerError(f"GitHub refuses a request, with status {answer.status_code}. Run again later.")


def _why_unreached(error: httpx.HTTPError) -> str:
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return "has a certificate that is not trusted. If your company signs its own, set $SSL_CERT_FILE."
    return "cannot be reached, or broke off. Check the network and $GITHUB_API_URL, and run again."


def _rest_asked(answer: httpx.Response, waits: int) -> float | None:
    """In seconds, if the answer is that of a primary or a secondary rate limit."""
    headers = answer.headers
    if answer.status_code not in (403, 429):
        return None
    if (seconds := headers.get("Retry-After", "")).isdecimal():
        return float(seconds)
    if headers.get("X-RateLimit-Remaining") == "0" and (reset := headers.get("X-RateLimit-Reset", "")).isdecimal():
        return max(int(reset) - time.time(), 0) + 1
    return 60.0 * 2**waits if answer.status_code == 429 or "rate limit" in answer.text.lower() else None
