"""What every request passes first, so that nothing is read or written without a token, or by another site's page."""

import json
from secrets import compare_digest

from fastapi import Response
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kg_pipeline.config.addresses import is_loopback
from kg_pipeline.server.errors import failure
from kg_pipeline.server.notes import gathering
from kg_pipeline.store.tokens import grant_of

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


class Guard:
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
