"""The commands that serve: `kg serve` and its tokens, `kg mcp`, and `kg ui` with its workers."""

import json
import os
import socket
import sys
import webbrowser
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

import click

from kg_pipeline import Workspace
from kg_pipeline.cli.app import SOME_FAILED, Call, as_reader, command, main, named
from kg_pipeline.cli.interrupts import stopped_by_signals
from kg_pipeline.cli.terminal import safe
from kg_pipeline.defs import broker
from kg_pipeline.defs import ui as defs_ui
from kg_pipeline.server import app
from kg_pipeline.server.mcp import server
from kg_pipeline.store import tokens


@command
@click.argument("folders", nargs=-1, metavar="[DIR]...")
@click.option("--host", default="127.0.0.1", show_default=True, help="Any but loopback implies --tokens.")
@click.option("--port", type=click.IntRange(0, 65535), default=8737, show_default=True, help="0 takes a free one.")
@click.option("--tokens", is_flag=True, help="Take only tokens from `kg token create`, as behind a proxy.")
@click.option("--read-only", is_flag=True, help="Refuse every write.")
@click.option("--open/--no-open", "opens", default=None, help="Open a browser. By default, if run from a terminal.")
def serve(
    call: Call, folders: tuple[str, ...], host: str, port: int, tokens: bool, read_only: bool, opens: bool | None
) -> None:
    """Serve the explorer and the HTTP API.

    It serves this workspace, or each DIR.
    """
    paths = [Workspace(folder).path for folder in folders] or [call.workspace().path]

    def announce(url: str, token: str | None) -> None:
        # A browser never sends what follows the #, so it reaches no log and no Referer.
        link = f"{url}/#token={token}" if token else url
        told = f"Serving {', '.join(path.name for path in paths)}{'' if token else ', with tokens'}. Ctrl-C stops it."
        click.echo(json.dumps({"url": url, "link": link, "token": token}) if call.as_json else f"{safe(told)}\n{link}")
        if opens or (opens is None and sys.stdout.isatty() and token):
            Thread(target=_browse, args=[pages.enter_context(_redirect_to(link))], daemon=True).start()

    # This loads the server, while Ctrl-C still means an interruption and not an orderly stop.
    start = app.serve
    with suppress(KeyboardInterrupt), stopped_by_signals(), ExitStack() as pages:
        start(paths, host, port, tokens=tokens, read_only=read_only, on_start=announce)


@contextmanager
def _redirect_to(link: str) -> Iterator[str]:
    """The address of a page that only this user can read. Every user can read a browser's command line."""
    with TemporaryDirectory(prefix="kg-serve-") as folder:
        (page := Path(folder, "open.html")).touch(0o600)
        page.write_text(f'<!doctype html><meta http-equiv="refresh" content="0;url={escape(link)}"><title>kg</title>')
        yield page.as_uri()


def _browse(address: str) -> None:
    # Without xdg-open, click opens only what starts with http.
    if click.launch(address):
        webbrowser.open(address)


@main.group()
def token() -> None:
    """Make, list and revoke the tokens that open a workspace over HTTP."""


@named("create", token)
@click.option("--write", is_flag=True, help="It may also emit, review, add documents and change the rules.")
@click.option("--label", default="", help="Who it is for.")
@as_reader
def create_token(call: Call, write: bool, label: str) -> None:
    """Print a new token that opens this workspace over HTTP.

    It cannot be shown again. With no --reader, it sees only the documents that are open to all.
    """
    secret, grant = tokens.create(call.workspace().path, "write" if write else "read", label, call.readers)
    call.answer({"id": grant.id, "scope": grant.scope, "readers": grant.readers, "token": secret}, [secret])


@named("list", token)
def list_tokens(call: Call) -> None:
    """List this workspace's tokens by id."""
    found = tokens.grants(call.workspace().path)
    rows = [{name: value for name, value in asdict(one).items() if name != "hash"} for one in found]
    named = (f"{one.label} (reads {', '.join(one.readers)})".strip() if one.readers else one.label for one in found)
    lines = (
        safe(f"{one.id}  {one.scope:<5}  {one.created_at[:10]}  {name}") for one, name in zip(found, named, strict=True)
    )
    call.answer(rows, lines, "No tokens. `kg token create` makes one.")


@named("revoke", token)
@click.argument("id")
def revoke_token(call: Call, id: str) -> None:
    """End a token, also for a server that is running."""
    tokens.revoke(call.workspace().path, id)
    call.answer({"id": id}, [f"Revoked {id}."])


@command
@click.option("--read-only", is_flag=True, help="Offer no tool that writes.")
@as_reader
def mcp(call: Call, read_only: bool) -> None:
    """Give an agent tools over stdin and stdout, as an MCP server."""
    server.serve(call.workspace().path, call.readers, read_only=read_only)


@command
@click.argument("data", required=False, metavar="[DATA]")
@click.option("--port", type=click.IntRange(0, 65535), default=3000, show_default=True, help="0 takes a free one.")
def ui(call: Call, data: str | None, port: int) -> None:
    """Run Dagster, which keeps each folder in DATA up to date.

    By default, DATA is $KG_DATA or else data/. It holds several workspaces, so -w is refused.
    """
    _refuse_one_workspace(call)

    def announce(url: str, home: Path) -> None:
        told = f"Starting Dagster at {url}, with its files in {home}. Ctrl-C stops it."
        click.echo(json.dumps({"url": url, "home": str(home)}) if call.as_json else safe(told))

    if defs_ui.serve(data, port, announce):
        sys.exit(SOME_FAILED)


@command
@click.argument("data", required=False, metavar="[DATA]")
@click.option("--name", help="How Dagster's log calls it. By default, this machine's name and the process's id.")
def worker(call: Call, data: str | None, name: str | None) -> None:
    """Take steps from `kg ui` over Celery, until stopped.

    DATA is the same as for `kg ui`, and -w is refused.
    """
    _refuse_one_workspace(call)
    name = name or f"{socket.gethostname()}-{os.getpid()}"
    broker.work(
        data, name, lambda: call.answer({"name": name}, [safe(f"{name} is waiting for steps. Ctrl-C stops it.")])
    )


def _refuse_one_workspace(call: Call) -> None:
    if call.folder:
        raise click.UsageError("This takes no -w. Name the folder that holds the workspaces, as DATA.")
