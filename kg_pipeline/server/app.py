"""The HTTP API and the explorer as one ASGI application."""

import ipaddress
import logging
import secrets
import socket
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import NotRequired

import anyio.to_thread
import uvicorn
from fastapi import Depends, FastAPI, Request
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from typing_extensions import TypedDict

from kg_pipeline import KgError, Workspace
from kg_pipeline.server.access import Guard, Served, groups_of, visible, why_no_writing
from kg_pipeline.server.errors import DOCUMENTED, Notes, answer_failures
from kg_pipeline.server.routes import decisions, documents, graph, review, rules, state
from kg_pipeline.server.routes.parameters import Listed, listed, refuse_unknown_parameters
from kg_pipeline.store.tokens import grants
from kg_pipeline.text.unicode import storable

_EXPLORER = Path(__file__).with_name("explorer")
_THREADS = 256
"""Most of them only wait: for a group's commit, or for the graph."""


class Health(TypedDict):
    ok: bool


class Access(TypedDict):
    name: str
    can_write: bool
    readers: list[str] | None
    why_not: NotRequired[str]


def create_app(folders: Mapping[str, Path], *, own_token: str | None = None, read_only: bool = False) -> FastAPI:
    """`own_token` opens every workspace. A server that has one answers only at localhost."""
    workspaces = {name: Workspace(folder, progress=Notes(), background=True) for name, folder in folders.items()}

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        anyio.to_thread.current_default_thread_limiter().total_tokens = _THREADS
        for workspace in () if read_only else workspaces.values():
            workspace.resume(watch=True)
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
    async def health() -> Health:
        """Needs no token."""
        return {"ok": True}

    @app.get("/api/workspaces", tags=["state"], dependencies=bearer)
    async def list_workspaces(request: Request) -> Listed[Access]:
        """Those that the caller may see. One that it may not write to says `why_not`.

        `readers` are the caller's groups, and null for the owner, who sees every document.
        """
        groups = groups_of(request)
        if reason := why_no_writing(request):
            return listed(
                [Access(name=name, can_write=False, readers=groups, why_not=reason) for name in visible(request)]
            )
        return listed([Access(name=name, can_write=True, readers=groups) for name in visible(request)])

    for routes in (state, documents, decisions, graph, review, rules):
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


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, workspaces: Iterable[Workspace]) -> None:
        super().__init__(config)
        self._workspaces = workspaces

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # First, so that a request which waits for a run gets its answer.
        for workspace in self._workspaces:
            workspace.close()
        # Any other that has to be given up would be logged with a traceback.
        logging.getLogger("uvicorn.error").disabled = True
        await super().shutdown(sockets)


def serve(
    folders: Iterable[Path],
    host: str,
    port: int,
    *,
    tokens: bool,
    read_only: bool,
    on_start: Callable[[str, str | None], None],
) -> None:
    """Until Ctrl-C. `on_start` is told the address, and the server's own token, which ends with it.

    A server for other machines has none: what it prints may go to a log.
    """
    named: dict[str, Path] = {}
    for folder in dict.fromkeys(folders):
        if named.setdefault(name := storable(folder.name) or "root", folder) != folder:
            raise KgError(f'{named[name]} and {folder} would both be called "{name}". Serve them on two ports.')
    family, address = _resolve(host, port)
    is_shared = tokens or not ipaddress.ip_address(address[0].partition("%")[0]).is_loopback
    if is_shared and not any(map(grants, named.values())):
        cause = "--tokens was given" if tokens else f"{host} can be reached from other machines"
        raise KgError(f"{cause}, so only tokens from `kg token create` are taken, and there is none. Make one.")
    own_token = None if is_shared else secrets.token_hex(24)
    app = create_app(named, own_token=own_token, read_only=read_only)
    try:
        listener = socket.create_server(address, family=family, backlog=1024)
    except OSError as error:
        raise KgError(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another with --port.") from None
    with listener:
        # Accepted sockets inherit it. Without it, each reply waits 40 ms for the client to acknowledge its headers.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        shown = f"[{address[0]}]" if family == socket.AF_INET6 else address[0]
        on_start(f"http://{shown}:{listener.getsockname()[1]}", own_token)
        config = uvicorn.Config(app, log_level="warning", ws="none", server_header=False, timeout_graceful_shutdown=3)
        _Server(config, app.state.served.workspaces.values()).run([listener])


def _resolve(host: str, port: int) -> tuple[socket.AddressFamily, tuple[str, int]]:
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
    except (OSError, UnicodeError):
        raise KgError(f'"{host}" is no address. Give one of this machine\'s, such as 127.0.0.1.') from None
    return family, (str(address[0]), port)
