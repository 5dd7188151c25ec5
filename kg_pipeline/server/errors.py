"""Every failure as `{error, kind}`, with a status that says whose it is, and the notes that go with an answer."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Literal

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from kg_pipeline import Progress
from kg_pipeline.schema import errors

Kind = Literal[
    "invalid",
    "unauthorized",
    "forbidden",
    "not_found",
    "conflict",
    "no_graph",
    "misconfigured",
    "too_large",
    "unavailable",
]
_STATUS: dict[Kind, int] = {
    "invalid": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "conflict": 409,
    "no_graph": 409,
    "misconfigured": 409,
    "too_large": 413,
    "unavailable": 503,
}
_KINDS: dict[type[Exception], Kind] = {
    errors.NotFoundError: "not_found",
    errors.NoGraphError: "no_graph",
    errors.ConflictError: "conflict",
    errors.MisconfiguredError: "misconfigured",
    errors.StoreError: "unavailable",
    errors.ModelUnavailableError: "unavailable",
}
_said: ContextVar[list[str] | None] = ContextVar("notes", default=None)


class Failure(BaseModel):
    error: str
    kind: Kind


DOCUMENTED: dict[int | str, dict[str, Any]] = {"4XX": {"model": Failure}, 503: {"model": Failure}}


class RefusedError(Exception):
    def __init__(self, kind: Kind, message: str) -> None:
        super().__init__(message)
        self.kind = kind


def failure(kind: Kind, message: str, status: int | None = None, headers: Any = None) -> Response:
    headers = {"WWW-Authenticate": "Bearer"} if kind == "unauthorized" else headers
    # As ASCII, since the message may quote half a character.
    body = json.dumps({"error": message, "kind": kind})
    return Response(body, status or _STATUS[kind], headers, "application/json")


def answer_failures(app: FastAPI) -> None:
    for cause in (errors.KgError, RefusedError, RequestValidationError, HTTPException, OSError):
        app.add_exception_handler(cause, _answer)


async def _answer(request: Request, error: Exception) -> Response:
    match error:
        case RefusedError():
            return failure(error.kind, str(error))
        case RequestValidationError():
            return failure("invalid", "\n".join(map(_explain, error.errors()[:10])))
        case HTTPException(__cause__=UnicodeDecodeError()):
            return failure("invalid", "The body is not UTF-8. Encode it as that.")
        case HTTPException():
            hint = "" if error.status_code == 400 else " /api/openapi.json lists the routes."
            kind: Kind = "not_found" if error.status_code == 404 else "invalid"
            return failure(kind, f"{error.detail}.{hint}", error.status_code, error.headers)
        case OSError():
            return failure("unavailable", f"{error.strerror or error}. Check the workspace's permissions and space.")
    return failure(next((kind for cause, kind in _KINDS.items() if isinstance(error, cause)), "invalid"), str(error))


def _explain(problem: Any) -> str:
    if problem["type"] == "json_invalid":
        return f"The body is not valid JSON at character {problem['loc'][1] + 1} ({problem['ctx']['error']})."
    if tuple(problem["loc"]) == ("body",):
        return "The body must be a JSON object, sent with Content-Type: application/json."
    return f"{'.'.join(map(str, problem['loc'][1:]))}: {problem['msg']}."


class Notes(Progress):
    def note(self, message: str) -> None:
        if (said := _said.get()) is not None and message not in said:
            said.append(message)


@contextmanager
def gathering() -> Iterator[list[str]]:
    said: list[str] = []
    token = _said.set(said)
    try:
        yield said
    finally:
        _said.reset(token)
