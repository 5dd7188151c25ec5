from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Depends, Response

from kg_pipeline.schema.results import Decision, Precedent
from kg_pipeline.schema.review_results import Emitted
from kg_pipeline.server.access import Reader, Writer
from kg_pipeline.server.routes.parameters import (
    PAGE,
    Count,
    Day,
    Limit,
    Listed,
    Offset,
    Route,
    Row,
    Wait,
    WithGraph,
    Words,
    listed,
)
from kg_pipeline.sources.supplied import emitted_schema

router = APIRouter(tags=["decisions"], route_class=Route)


async def _filters(
    outcome: Literal["PASS", "FLAG", "REJECT"] | None = None,
    approver: str | None = None,
    about: str | None = None,
    channel: str | None = None,
    policy_ref: str | None = None,
    min_confidence: float | None = None,
    active_on: Day = None,
    as_of: Day = None,
) -> Row:
    return dict(locals())


Filters = Annotated[Row, Depends(_filters)]


class EmittedWithGraph(Emitted, WithGraph):
    pass


@router.post(
    "/decisions",
    responses={
        422: {
            "model": EmittedWithGraph,
            "description": "The rules rejected it. The body is as for 200, with the audit.",
        }
    },
    openapi_extra={"requestBody": {"content": {"application/json": {"schema": emitted_schema()}}}},
)
def emit(
    workspace: Writer, decision: Annotated[dict[str, Any], Body()], response: Response, wait: Wait = 0
) -> EmittedWithGraph:
    """Put a decision through the gate, and log it with its answer. A `key` makes a retry safe."""
    answer = workspace.emit(decision)
    if answer["outcome"] == "REJECT":
        response.status_code = 422
    return {**answer, "graph": workspace.wait(wait)}


@router.get("/decisions")
def decisions(
    workspace: Reader,
    filters: Filters,
    needs_review: bool | None = None,
    current: bool = False,
    since: Day = None,
    until: Day = None,
    newest_first: bool = False,
    limit: Limit = PAGE,
    offset: Offset = 0,
) -> Listed[Decision]:
    """Oldest first by default, each with its sentence and its audit. An emitted one is listed at once."""
    return listed(
        workspace.decisions(
            **filters,
            needs_review=needs_review,
            current=current,
            since=since,
            until=until,
            newest_first=newest_first,
            limit=limit,
            offset=offset,
        )
    )


@router.get("/precedents")
def precedents(
    workspace: Reader, q: Words, filters: Filters, k: Count = 5, include_rejected: bool = False
) -> Listed[Precedent]:
    """Past decisions that are like a text."""
    return listed(workspace.precedents(q, k=k, include_rejected=include_rejected, **filters))
