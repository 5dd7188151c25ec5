"""Listening on an address."""

import ipaddress
import logging
import secrets
import socket
from collections.abc import Callable, Iterable
from pathlib import Path

import uvicorn

from kg_pipeline import KgError, Workspace
from kg_pipeline.server.app import create_app
from kg_pipeline.store.tokens import grants
from kg_pipeline.text.unicode import storable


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
