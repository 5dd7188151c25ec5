"""The parameters and answers that many routes share."""

from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request
from pydantic import BaseModel, ConfigDict

from kg_pipeline import Workspace
from kg_pipeline.schema.errors import did_you_mean
from kg_pipeline.server.errors import RefusedError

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


class Listed(BaseModel):
    items: list[Row]
    total: int


def listed(rows: Sequence[Row]) -> Listed:
    """Of a method that pages, or ranks."""
    return Listed(items=list(rows), total=getattr(rows, "total", len(rows)))


def paged(rows: Sequence[Row], limit: int, offset: int) -> Listed:
    return Listed(items=list(rows[offset:][:limit]), total=len(rows))


def written(workspace: Workspace, answer: Row, wait: float) -> Row:
    """With `graph`, which says whether that has caught up."""
    return answer | {"graph": workspace.wait(wait)}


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
