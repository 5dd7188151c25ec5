"""The commands of `kg`."""

import functools
import json
import shlex
import sys
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import click

from kg_pipeline import KgError, RunReport, Workspace
from kg_pipeline.cli import answers, summaries
from kg_pipeline.cli.terminal import Bars, safe

SOME_FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
_WORKSPACE_HELP = "The workspace. By default, the nearest one at or above the current folder."


@dataclass
class _Call:
    folder: str | None
    as_json: bool
    bars: Bars

    def workspace(self) -> Workspace:
        return Workspace(self.folder, progress=self.bars) if self.folder else Workspace.find(progress=self.bars)

    def answer(self, value: Any, lines: Iterable[str], if_empty: str = "") -> None:
        self.bars.close()
        click.echo(json.dumps(value, indent=2) if self.as_json else "\n".join(lines).rstrip() or if_empty)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.option("-w", "--workspace", "folder", metavar="DIR", help=_WORKSPACE_HELP)
@click.version_option(package_name="kg-pipeline", prog_name="kg")
def main(folder: str | None) -> None:
    """Turn a folder of notes and minutes into a graph of people, relations, decisions and tasks.

    Start with `kg run FOLDER`.
    """
    # A legacy code page must not turn a name into a traceback.
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")


def _command(function: Callable[..., None]) -> click.Command:
    """Add the options that every command has, and turn a user's mistake into a message."""

    @functools.wraps(function)
    def command(folder: str | None, as_json: bool, **options: Any) -> None:
        call = _Call(folder or click.get_current_context().find_root().params["folder"], as_json, Bars())
        try:
            return function(call, **options)
        except BrokenPipeError:
            raise
        except KgError as error:
            message, code = str(error), BAD_INPUT
        except OSError as error:
            message = f"{error.filename or 'kg'}: {error.strerror or error}. "
            message += "Check the path, its permissions and the free space."
            code = BAD_INPUT
        except KeyboardInterrupt:
            message, code = "Stopped. What was extracted is kept, and the next run goes on from there.", INTERRUPTED
        finally:
            call.bars.close()
        click.echo(safe(message), err=True)
        if as_json:
            click.echo(json.dumps({"error": message}))
        sys.exit(code)

    made = main.command()(command)
    made.params += [
        click.Option(["-w", "--workspace", "folder"], metavar="DIR", help=_WORKSPACE_HELP),
        click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON value."),
    ]
    return made


@_command
@click.argument("directory", metavar="[DIR]", required=False)
def init(call: _Call, directory: str | None) -> None:
    """Write a starter kg.toml and a sample rule."""
    folder = Path(directory or call.folder or ".")
    if not folder.exists():
        folder.mkdir(parents=True)
    workspace = Workspace(folder)
    written = [path.relative_to(workspace.path).as_posix() for path in workspace.init()]
    said = f"Wrote {', '.join(written)} in {folder}." if written else f"{folder} is set up already."
    call.answer({"written": written}, [safe(said), safe(f"Next: kg run {shlex.quote(str(folder))}")])


@_command
@click.argument("directory", metavar="[DIR]", required=False)
@click.option("--dry-run", is_flag=True, help="Only say what would be extracted, and what that would cost.")
def run(call: _Call, directory: str | None, dry_run: bool) -> None:
    """Bring the graph up to date, redoing only what changed.

    DIR is any folder of Markdown, text or JSON Lines files, and needs no set-up.
    """
    if directory and call.folder and Path(directory).resolve() != Path(call.folder).resolve():
        raise KgError(f"Two workspaces were named, {directory} and {call.folder}. Name one.")
    call.folder = directory or call.folder
    if dry_run:
        estimate = call.workspace().dry_run()
        call.answer(asdict(estimate), summaries.estimate_summary(estimate))
    else:
        _report(call, call.workspace().run())


@_command
@click.option("--revoke", is_flag=True, help="Take the acceptance back.")
def trust(call: _Call, revoke: bool) -> None:
    """Accept the servers in this workspace's kg.toml.

    Your text and your key may then be sent to them, from any of your workspaces.
    """
    origins = call.workspace().trust(revoke=revoke)
    lines = [f"{origin} is {'no longer' if revoke else 'now'} trusted with your text and key." for origin in origins]
    call.answer({"revoked" if revoke else "trusted": origins}, lines, "kg.toml names no server beyond this machine.")


@_command
def rebuild(call: _Call) -> None:
    """Derive everything again from the log alone."""
    _report(call, call.workspace().rebuild())


def _report(call: _Call, report: RunReport) -> None:
    is_here = not call.folder or Path(call.folder).resolve() == Path.cwd()
    call.answer(
        asdict(report), summaries.run_summary(report, "" if is_here else f" -w {shlex.quote(str(call.folder))}")
    )
    if not report.ok:
        if call.as_json:
            click.echo("\n".join(summaries.by_reason(report.failures)), err=True)
        sys.exit(SOME_FAILED)


@_command
def status(call: _Call) -> None:
    """Show what is published, what is stale and what failed."""
    found = call.workspace().status()
    call.answer(asdict(found), summaries.status_summary(found))


@_command
@click.argument("query", nargs=-1, required=True)
@click.option("-k", type=click.IntRange(min=1), default=5, show_default=True, help="How many results.")
@click.option(
    "--among", type=click.Choice(["passages", "entities", "decisions"]), default="passages", show_default=True
)
def search(call: _Call, query: tuple[str, ...], k: int, among: Any) -> None:
    """Find passages by keywords and by meaning."""
    hits = call.workspace().search(" ".join(query), k=k, among=among)
    call.answer(hits, answers.hit_lines(hits, among), "Nothing matches.")


@_command
@click.argument("name", nargs=-1, required=True)
def show(call: _Call, name: tuple[str, ...]) -> None:
    """Show all that is known of an entity, by name, alias or id."""
    entity = call.workspace().show(" ".join(name))
    call.answer(entity, answers.entity_lines(entity))


@_command
@click.option("--outcome", type=click.Choice(["pass", "flag", "reject"], case_sensitive=False), help="Only these.")
def decisions(call: _Call, outcome: Any) -> None:
    """List decisions with their sentences and verdicts."""
    found = call.workspace().decisions(outcome=outcome and outcome.upper())
    call.answer(found, answers.decision_lines(found), "No decisions.")


@_command
@click.option("--owner", metavar="NAME", help="Only this person's.")
def tasks(call: _Call, owner: str | None) -> None:
    """List tasks with their owners and due dates."""
    found = call.workspace().tasks(owner=owner)
    call.answer(found, answers.task_lines(found), "No tasks.")


@_command
@click.option("--format", default="jsonl", show_default=True, metavar="[jsonl|csv|parquet]")
@click.option("--out", required=True, metavar="DIR", help="The folder to write, one file a table.")
def export(call: _Call, format: str, out: str) -> None:
    """Write every table to a folder."""
    files = call.workspace().export(out, format=format.lower())
    names = ", ".join(path.name for path in files)
    call.answer({"files": [str(path) for path in files]}, [safe(f"Wrote {names} to {out}")])
