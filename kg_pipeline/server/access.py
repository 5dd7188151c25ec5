"""Who may ask what: the checks that every request passes first, its workspace, and its right to write."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from secrets import compare_digest
from typing import Annotated

from fastapi import Depends, Path, Request, Response
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kg_pipeline import Workspace
from kg_pipeline.config.settings import is_loopback
from kg_pipeline.server.errors import RefusedError, failure, gathering
from kg_pipeline.store.tokens import Grant, grant_of

LARGEST_BODY = 16 * 2**20
_POLICY = "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
_HEADERS = {
    "Content-Security-Policy": f"{_POLICY}; require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_OPEN_TO_ALL = ("/api/health", "/api/openapi.json")
_NO_TOKEN = (
    "Send `Authorization: Bearer TOKEN`, with the token in the link of `kg serve` or one from `kg token create`."
)
_TOO_LARGE = f"A request's body may have {LARGEST_BODY // 2**20} MiB at most. Send it in parts."


@dataclass(frozen=True)
class Served:
    workspaces: Mapping[str, Workspace]
    """By name. A request's name is only ever a key here, and never part of a path."""
    read_only: bool


def _grant(request: Request) -> Grant | None:
    """None for the server's own token, which opens everything."""
    grant: Grant | None = request.scope["kg.grant"]
    return grant


def groups_of(request: Request) -> list[str] | None:
    return grant.readers if (grant := _grant(request)) else None


def visible(request: Request) -> dict[str, Workspace]:
    served: Served = request.app.state.served
    grant = _grant(request)
    return {name: one for name, one in served.workspaces.items() if not grant or str(one.path) == grant.workspace}


def why_no_writing(request: Request) -> str | None:
    served: Served = request.app.state.served
    if served.read_only:
        return "This server is read-only. Start it without --read-only."
    if (grant := _grant(request)) and grant.scope != "write":
        return "This token may only read. `kg token create --write` makes one that may write."
    return None


async def _to_read(request: Request, workspace: Annotated[str, Path(description="Its folder's name.")]) -> Workspace:
    # Another token's workspace is no different from one that does not exist.
    if not (found := visible(request).get(workspace)):
        raise RefusedError("not_found", "There is no such workspace. /api/workspaces lists them.")
    groups = groups_of(request)
    return found if groups is None else found.reading_as(*groups)


Reader = Annotated[Workspace, Depends(_to_read)]


async def _to_write(request: Request, workspace: Reader) -> Workspace:
    if reason := why_no_writing(request):
        raise RefusedError("forbidden", reason)
    grant = _grant(request)
    return workspace.acting_as(grant.label.strip()[:100] or f"token {grant.id}") if grant else workspace


Writer = Annotated[Workspace, Depends(_to_write)]


class Guard:
    """Every request passes it first, so that nothing is read or written without a token, or by another site's page."""

    def __init__(self, app: ASGIApp, own_token: str | None) -> None:
        self._app, self._own_token = app, own_token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        is_api = scope["path"].startswith("/api/")

        async def reply(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS | {"Cache-Control": "no-store" if is_api else "no-cache"})
                if notes:
                    headers["Kg-Notes"] = json.dumps([note[:500] for note in notes[:5]])
            await send(message)

        with gathering() as notes:
            if refusal := self._refusal(scope, is_api):
                await refusal(scope, receive, reply)
                return
            if (messages := await _read(receive)) is None:
                await failure("too_large", _TOO_LARGE)(scope, receive, reply)
                return

            async def replay() -> Message:
                return messages.pop(0) if messages else await receive()

            await self._app(scope, replay, reply)

    def _refusal(self, scope: Scope, is_api: bool) -> Response | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", "").lower(), headers.get("origin", "").lower()
        # A name that its owner points at 127.0.0.1 makes their page our own origin. It would still have no token.
        if self._own_token and not is_loopback(f"http://{host}"):
            return failure(
                "forbidden", "This server answers only at localhost. Behind a proxy, start it with --tokens."
            )
        is_foreign = origin not in ("", f"http://{host}", f"https://{host}")
        if is_foreign or (is_api and headers.get("sec-fetch-site", "none") not in ("none", "same-origin")):
            return failure("forbidden", "Pages of other sites may not use this server.")
        if is_api and scope["path"] not in _OPEN_TO_ALL:
            scheme, _, token = headers.get("authorization", "").partition(" ")
            token = token.strip() if scheme.lower() == "bearer" else ""
            is_own = self._own_token and compare_digest(token.encode(), self._own_token.encode())
            if not (grant := grant_of(token)) and not is_own:
                return failure("unauthorized", _NO_TOKEN)
            scope["kg.grant"] = grant
        length = headers.get("content-length", "")
        return failure("too_large", _TOO_LARGE) if length.isdecimal() and int(length) > LARGEST_BODY else None


async def _read(receive: Receive) -> list[Message] | None:
    """None if it is too large, which a body sent in chunks does not say beforehand."""
    messages, size = [], 0
    while True:
        messages.append(message := await receive())
        if (size := size + len(message.get("body", b""))) > LARGEST_BODY:
            return None
        if not message.get("more_body"):
            return messages
