"""The commands that build the graph and keep it up to date. What they print is in summaries.py."""

import json
import shlex
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import click

from kg_pipeline import KgError, RunReport, Workspace
from kg_pipeline.api.workspace import DEBOUNCE, SILENCE
from kg_pipeline.cli import summaries
from kg_pipeline.cli.app import SOME_FAILED, Call, as_reader, command
from kg_pipeline.cli.interrupts import ending_promptly, stopped_by_signals
from kg_pipeline.cli.terminal import safe
from kg_pipeline.schema.reports import Pass
from kg_pipeline.store.paths import at_home


@command
@click.argument("directory", metavar="[DIR]", required=False)
@click.option("--dry-run", is_flag=True, help="Only say what would be extracted, and what that would cost.")
@click.option("--redo", metavar="NAME", help="Extract again what this method or model has found.")
@click.option("--allow-empty", is_flag=True, help="Remove the documents of a source that has become empty.")
@click.option("--thorough", is_flag=True, help="Look through all of Slack's and GitHub's history for edits.")
def run(call: Call, directory: str | None, dry_run: bool, redo: str | None, allow_empty: bool, thorough: bool) -> None:
    """Build a folder's graph, redoing only what changed.

    DIR is any folder of notes, documents and conversations, and needs no set-up.
    """
    call.choose(directory)
    if dry_run and redo is not None:
        raise KgError("A dry run cannot foresee a redo. Leave out --dry-run or --redo.")
    if dry_run:
        estimate = call.workspace().dry_run()
        call.answer(asdict(estimate), summaries.estimate_summary(estimate, _where(call)))
    else:
        with ending_promptly(call):
            report = call.workspace().run(redo=redo, allow_empty=allow_empty, thorough=thorough)
        _report(call, report)


@command
@click.argument("directory", metavar="[DIR]", required=False)
def init(call: Call, directory: str | None) -> None:
    """Write a starter kg.toml, a sample rule and a .kgignore.

    It overwrites nothing.
    """
    folder = Path(directory or call.folder or ".")
    if not folder.exists():
        folder.mkdir(parents=True)
    workspace = Workspace(folder)
    written = [path.relative_to(workspace.path).as_posix() for path in workspace.init()]
    said = f"Wrote {', '.join(written)} in {workspace.path}." if written else f"{workspace.path} is set up already."
    call.answer({"written": written}, [safe(said), safe(f"Next: kg run {shlex.quote(str(folder))}")])


@command
@as_reader
def status(call: Call) -> None:
    """Show what is published, what is stale and what failed."""
    found = call.workspace().status()
    call.answer(asdict(found), summaries.status_summary(found, _where(call)))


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


@command
@click.option("--revoke", is_flag=True, help="Take the acceptance back.")
def trust(call: Call, revoke: bool) -> None:
    """Accept the servers and remote sources in kg.toml.

    Your text and your key may then be sent to those servers, from any of your workspaces. The sources may be read
    with your credentials, into this workspace alone.
    """
    origins = call.workspace().trust(revoke=revoke)
    when, lines = "no longer" if revoke else "now", []
    for origin in origins:
        use = "trusted with your text and key" if origin.startswith("http") else "read into this workspace"
        lines.append(safe(f"{origin} is {when} {use}."))
    call.answer(
        {"revoked" if revoke else "trusted": origins},
        lines,
        "kg.toml names no server beyond this machine, and no remote source.",
    )


@command
def rebuild(call: Call) -> None:
    """Derive everything again from the log alone."""
    with ending_promptly(call):
        report = call.workspace().rebuild()
    _report(call, report)


def _where(call: Call) -> str:
    """What a suggested command needs to find the workspace."""
    is_here = not call.folder or Path(call.folder).resolve() == Path.cwd()
    return "" if is_here else f" -w {shlex.quote(str(call.folder))}"


def _report(call: Call, report: RunReport) -> None:
    call.answer(asdict(report), summaries.run_summary(report, _where(call)))
    if not report.ok:
        if call.as_json:
            click.echo("\n".join(summaries.by_reason(report.failures)), err=True)
        sys.exit(SOME_FAILED)


def _target(call: Call, path: str | None) -> tuple[Workspace, Path | None]:
    if path and (file := at_home(path).absolute()).is_file():
        return call.workspace() if call.folder else Workspace.find(file.parent, progress=call.bars), file
    if path and not at_home(path).exists():
        raise KgError(f"{path} does not exist. Name a folder, or create the transcript first; it may be empty.")
    call.choose(path)
    return call.workspace(), None
