"""Following a workspace as it changes."""

import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import click

from kg_pipeline import KgError, Workspace
from kg_pipeline.api.watching import DEBOUNCE, SILENCE
from kg_pipeline.cli import summaries
from kg_pipeline.cli.app import Call, command
from kg_pipeline.cli.interrupts import stopped_by_signals
from kg_pipeline.schema.reports import Pass
from kg_pipeline.store.paths import at_home


@command
@click.argument("path", metavar="[PATH]", required=False)
@click.option("--debounce", metavar="S", default=DEBOUNCE, show_default=True, help="Seconds from a change to a pass.")
@click.option(
    "--silence", metavar="S", default=SILENCE, show_default=True, help="Seconds of silence before the LLM reads a tail."
)
def watch(call: Call, path: str | None, debounce: float, silence: float) -> None:
    """Keep the graph up to date as files change, until Ctrl-C.

    PATH is a folder, or a file in a workspace, such as a growing transcript. No LLM is called unless kg.toml sets
    llm.unattended = true. With --json, passes go to stderr, and the one value is printed at the end.
    """
    workspace, file = _target(call, path)
    count, last = 0, None

    def show(made: Pass) -> None:
        nonlocal count, last
        count, last = count + 1, asdict(made)
        call.bars.close()
        click.echo(f"{made.at[11:19]}  {summaries.pass_summary(made)}", err=call.as_json)

    with suppress(KeyboardInterrupt), stopped_by_signals() as stop:
        call.bars.note(f"Watching {file or workspace.path}. Ctrl-C stops.")
        workspace.watch(file, debounce=debounce, silence=silence, stop=stop, on_pass=show)
    if call.as_json:
        click.echo(json.dumps({"passes": count, "last_pass": last}, indent=2))


def _target(call: Call, path: str | None) -> tuple[Workspace, Path | None]:
    if path and (file := at_home(path).absolute()).is_file():
        return call.workspace() if call.folder else Workspace.find(file.parent, progress=call.bars), file
    if path and not at_home(path).exists():
        raise KgError(f"{path} does not exist. Name a folder, or create the transcript first; it may be empty.")
    if path and call.folder and Path(path).resolve() != Path(call.folder).resolve():
        raise KgError(f"Two workspaces were named, {path} and {call.folder}. Name one.")
    call.folder = path or call.folder
    return call.workspace(), None
