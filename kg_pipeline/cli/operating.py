"""`kg ui`, and its workers."""

import json
import os
import socket
import sys
from pathlib import Path

import click

from kg_pipeline.cli.app import SOME_FAILED, Call, command
from kg_pipeline.cli.terminal import safe


@command
@click.argument("data", required=False, metavar="[DATA]")
@click.option("--port", type=click.IntRange(0, 65535), default=3000, show_default=True, help="0 takes a free one.")
def ui(call: Call, data: str | None, port: int) -> None:
    """Run Dagster, which keeps each folder in DATA up to date.

    By default, DATA is $KG_DATA or else data/. It holds several workspaces, so -w is refused.
    """
    _refuse_one_workspace(call)
    from kg_pipeline.defs.ui import serve

    def announce(url: str, home: Path) -> None:
        told = f"Starting Dagster at {url}, with its files in {home}. Ctrl-C stops it."
        click.echo(json.dumps({"url": url, "home": str(home)}) if call.as_json else safe(told))

    if serve(data, port, announce):
        sys.exit(SOME_FAILED)


@command
@click.argument("data", required=False, metavar="[DATA]")
@click.option("--name", help="How Dagster's log calls it. By default, this machine's name and the process's id.")
def worker(call: Call, data: str | None, name: str | None) -> None:
    """Take steps from `kg ui` over Celery, for the same DATA, until stopped. -w is refused."""
    _refuse_one_workspace(call)
    from kg_pipeline.defs.broker import work

    name = name or f"{socket.gethostname()}-{os.getpid()}"
    work(data, name, lambda: call.answer({"name": name}, [safe(f"{name} is waiting for steps. Ctrl-C stops it.")]))


def _refuse_one_workspace(call: Call) -> None:
    if call.folder:
        raise click.UsageError("This takes no -w. Name the folder that holds the workspaces, as DATA.")
