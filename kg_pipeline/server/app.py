"""The HTTP API and the explorer as one ASGI application."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

import anyio.to_thread
from fastapi import Depends, FastAPI, Request
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles

from kg_pipeline import Workspace
from kg_pipeline.server.access import Served, visible, why_no_writing
from kg_pipeline.server.errors import DOCUMENTED, answer_failures
from kg_pipeline.server.guard import Guard
from kg_pipeline.server.notes import Notes
from kg_pipeline.server.routes import decisions, documents, graph, state
from kg_pipeline.server.routes import review as judging
from kg_pipeline.server.routes import rules as governing
from kg_pipeline.server.routes.parameters import Listed, Row, listed
from kg_pipeline.server.routes.parameters_parameters import refuse_unknown_parameters

_EXPLORER = Path(__file__).with_name("explorer")
_THREADS = 256
"""Most of them only wait: for a group's commit, or for the graph."""


def create_app(folders: Mapping[str, Path], *, own_token: str | None = None, read_only: bool = False) -> FastAPI:
    """`own_token` opens every workspace. A server that has one answers only at localhost."""
    workspaces = {name: Workspace(folder, progress=Notes(), background=True) for name, folder in folders.items()}

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        anyio.to_thread.current_default_thread_limiter().total_tokens = _THREADS
        for workspace in () if read_only else workspaces.values():
            workspace.resume()
        yield
        for workspace in workspaces.values():
            workspace.close()

    app = FastAPI(
        title="kg-pipeline",
        version=version("kg-pipeline"),
        lifespan=lifespan,
        openapi_url="/api/openapi.json",
        # These pages would load their scripts from the internet.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        responses=DOCUMENTED,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.served = Served(workspaces, read_only)
    app.add_middleware(Guard, own_token=own_token)
    answer_failures(app)
    # The guard checks the token. This only tells OpenAPI of it.
    bearer = [Depends(HTTPBearer(auto_error=False))]

    @app.get("/api/health", tags=["state"])
    async def health() -> dict[str, bool]:
        """Needs no token."""
        return {"ok": True}

    @app.get("/api/workspaces", tags=["state"], dependencies=bearer)
    async def list_workspaces(request: Request) -> Listed:
        """Those that the caller may see. One that it may not write to says `why_not`."""
        reason = why_no_writing(request)
        rights: Row = {"can_write": False, "why_not": reason} if reason else {"can_write": True}
        return listed([{"name": name} | rights for name in visible(request)])

    for routes in (state, documents, decisions, graph, judging, governing):
        app.include_router(
            routes.router,
            prefix="/api/workspaces/{workspace}",
            dependencies=[*bearer, Depends(refuse_unknown_parameters)],
        )

    @app.get("/", include_in_schema=False)
    @app.get("/w/{view:path}", include_in_schema=False)
    async def explorer() -> FileResponse:
        return FileResponse(_EXPLORER / "index.html")

    app.mount("/static", StaticFiles(directory=_EXPLORER))
    return app
