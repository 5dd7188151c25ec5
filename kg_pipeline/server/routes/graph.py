from typing import Annotated, Literal

from fastapi import APIRouter, Query

from kg_pipeline.schema.query_results import Chain, Hit, Neighbourhood, Why
from kg_pipeline.schema.results import Entity, Memory, Profile, Record, RecordGroup, TimelineEvent
from kg_pipeline.server.access import Reader
from kg_pipeline.server.routes.parameters import (
    PAGE,
    Count,
    Day,
    Limit,
    Listed,
    Name,
    Offset,
    Route,
    Row,
    Words,
    listed,
)

router = APIRouter(tags=["graph"], route_class=Route)
Types = Annotated[list[str], Query(default_factory=list)]


@router.get("/search")
def search(
    workspace: Reader,
    q: Words,
    k: Count = 5,
    among: Literal["passages", "entities", "decisions"] = "passages",
    type: str | None = None,
    source: Annotated[str | None, Query(max_length=1000)] = None,
    channel: str | None = None,
    since: Day = None,
    until: Day = None,
    as_of: Day = None,
    graph: bool = True,
) -> Listed[Hit]:
    """By keywords, by meaning and through the graph."""
    when = {"since": since, "until": until, "as_of": as_of}
    return listed(workspace.search(q, k=k, among=among, type=type, source=source, channel=channel, graph=graph, **when))


@router.get("/entities")
def entities(
    workspace: Reader, containing: str | None = None, type: str | None = None, limit: Limit = PAGE, offset: Offset = 0
) -> Listed[Entity]:
    """The most mentioned first."""
    return listed(workspace.entities(containing, type=type, limit=limit, offset=offset))


@router.get("/entity")
def entity(workspace: Reader, name: Name, as_of: Day = None, limit: Limit = PAGE) -> Profile:
    """With its merges, relations, decisions, tasks and mentions: `limit` of each, of their `totals`."""
    return workspace.show(name, as_of=as_of, limit=limit)


@router.get("/timeline")
def timeline(workspace: Reader, name: Name, limit: Limit = PAGE, offset: Offset = 0) -> Listed[TimelineEvent]:
    """An entity's facts, decisions, tasks and events by date."""
    return listed(workspace.timeline(name, limit=limit, offset=offset))


@router.get("/neighbours")
def neighbours(
    workspace: Reader,
    name: Name,
    type: Types,
    entity_type: Types,
    depth: Annotated[int, Query(ge=1, le=6)] = 1,
    direction: Literal["both", "out", "in"] = "both",
    as_of: Day = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = PAGE,
    offset: Offset = 0,
) -> Neighbourhood:
    """The best of what is around an entity. `type` chooses the edges to follow, and `entity_type` what to list."""
    return workspace.neighbours(
        name,
        depth=depth,
        types=type,
        entity_types=entity_type,
        direction=direction,
        as_of=as_of,
        limit=limit,
        offset=offset,
    )


@router.get("/path")
def path(
    workspace: Reader, a: Name, b: Name, type: Types, depth: Annotated[int, Query(ge=1, le=12)] = 6, as_of: Day = None
) -> Chain:
    """The shortest chain between two entities."""
    return workspace.path_between(a, b, depth=depth, types=type, as_of=as_of)


@router.get("/why")
def why(workspace: Reader, id: Name) -> Why:
    """What an entity, a fact, a decision, a record, a memory or a judgement rests on."""
    return workspace.why(id)


@router.get("/records")
def records(
    workspace: Reader,
    kind: str | None = None,
    document: str | None = None,
    owner: str | None = None,
    unowned: bool = False,
    status: Literal["open", "done", "cancelled"] | None = None,
    as_of: Day = None,
    by_due: bool = False,
    limit: Limit = PAGE,
    offset: Offset = 0,
) -> Listed[Record]:
    """Tasks, events and the ontology's own classes of record. `by_due` puts first what is open and due soonest."""
    wanted: Row = {"document": document, "owner": owner, "unowned": unowned, "status": status, "as_of": as_of}
    return listed(workspace.records(kind, **wanted, by_due=by_due, limit=limit, offset=offset))


@router.get("/record-groups")
def record_groups(
    workspace: Reader,
    by: Literal["owner", "document"],
    kind: str | None = None,
    containing: str | None = None,
    limit: Limit = PAGE,
    offset: Offset = 0,
) -> Listed[RecordGroup]:
    """How many records each owner or each document has. `containing` is part of a name, a path or a date."""
    return listed(workspace.record_groups(by, kind, containing=containing, limit=limit, offset=offset))


@router.get("/recall")
def recall(
    workspace: Reader,
    q: Annotated[str, Query(max_length=4000)] = "",
    action: Annotated[str, Query(max_length=4000)] = "",
    k: Count = 5,
    agent: str | None = None,
    user: str | None = None,
) -> Listed[Memory]:
    """The rules of agents' instruction files that bear on a question or an action."""
    return listed(workspace.recall(q, action=action, k=k, agent=agent, user=user))
