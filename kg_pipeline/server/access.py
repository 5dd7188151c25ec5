"""Which workspace a request is for, and whether it may read or write there."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Path, Request

from kg_pipeline import Workspace
from kg_pipeline.server.errors import RefusedError
from kg_pipeline.store.tokens import Grant


@dataclass(frozen=True)
class Served:
    workspaces: Mapping[str, Workspace]
    """By name. A request's name is only ever a key here, and never part of a path."""
    read_only: bool


def _grant(request: Request) -> Grant | None:
    """None for the server's own token, which opens everything."""
    grant: Grant | None = request.scope["kg.grant"]
    return grant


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
    return found


Reader = Annotated[Workspace, Depends(_to_read)]


async def _to_write(request: Request, workspace: Reader) -> Workspace:
    if reason := why_no_writing(request):
        raise RefusedError("forbidden", reason)
    return workspace


Writer = Annotated[Workspace, Depends(_to_write)]
