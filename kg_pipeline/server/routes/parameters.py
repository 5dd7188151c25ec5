"""The parameters and answers that many routes share."""

from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, Generic, TypeVar, get_type_hints

from fastapi import FastAPI, Query, Request
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict
from typing_extensions import TypedDict

from kg_pipeline.schema.errors import did_you_mean
from kg_pipeline.schema.results import CatchUp
from kg_pipeline.server.errors import RefusedError

T = TypeVar("T")
Row = dict[str, Any]
Limit = Annotated[int, Query(ge=0, le=1000, description="How many to give. 0 only counts.")]
Offset = Annotated[int, Query(ge=0, le=2**31, description="How many to skip.")]
Count = Annotated[int, Query(ge=1, le=100)]
Words = Annotated[str, Query(min_length=1, max_length=4000)]
Name = Annotated[str, Query(min_length=1, max_length=4000, description="A name, an alias or an id.")]
Day = Annotated[str | None, Query(max_length=100, description='Such as 2024-03-01, "March 2024" or today.')]
Wait = Annotated[float, Query(ge=0, le=600, description="Seconds to wait for the graph to have this write.")]
PAGE = 50


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Route(APIRoute):
    """Its return type is for OpenAPI alone. As a response model it would copy each answer, and reorder its keys."""

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        options["responses"] = {200: {"model": get_type_hints(endpoint)["return"]}, **(options.get("responses") or {})}
        options["response_model"] = Any
        super().__init__(path, endpoint, **options)


class WithGraph(TypedDict):
    graph: CatchUp


class Listed(TypedDict, Generic[T]):
    items: list[T]
    total: int


def listed(rows: list[T]) -> Listed[T]:
    """Of a method that pages, or ranks."""
    return {"items": rows, "total": getattr(rows, "total", len(rows))}


def paged(rows: list[T], limit: int, offset: int) -> Listed[T]:
    return {"items": rows[offset:][:limit], "total": len(rows)}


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
