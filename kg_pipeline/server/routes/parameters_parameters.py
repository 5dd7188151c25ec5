"""A misspelt filter must not pass for no filter."""

from functools import cache

from fastapi import FastAPI, Request

from kg_pipeline.schema.errors import did_you_mean
from kg_pipeline.server.errors import RefusedError


async def refuse_unknown_parameters(request: Request) -> None:
    for name in request.query_params:
        if name not in (known := _parameters(request.app)[request.scope["route"].name]):
            hint = did_you_mean(name, known) or f" It takes {', '.join(known) or 'none'}."
            raise RefusedError("invalid", f'This route has no parameter "{name[:100]}".{hint}')


@cache
def _parameters(app: FastAPI) -> dict[str, list[str]]:
    operations = (one for methods in app.openapi()["paths"].values() for one in methods.values())
    return {
        one["operationId"]: [given["name"] for given in one.get("parameters", ()) if given["in"] == "query"]
        for one in operations
    }
