"""The `kg` group, and what all of its commands share."""

import functools
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from kg_pipeline import KgError, Workspace
from kg_pipeline.cli.terminal import Bars, safe
from kg_pipeline.schema.errors import did_you_mean
from kg_pipeline.schema.readers import groups_in
from kg_pipeline.store import derived
from kg_pipeline.store.paths import Paths

SOME_FAILED, BAD_INPUT, REJECTED, INTERRUPTED = 1, 2, 3, 130
STOPPED = "Stopped. What was extracted is kept, and the next run goes on from there."
SECTIONS = ("build", "read", "review", "rules", "serve", "operate")
"""Of `kg --help` and the reference. Each is a module of this folder, and lists its commands in the module's order."""
_FIRST = ("run", "decisions", "search", "show", "serve")
_WORKSPACE_HELP = "The workspace. By default, the nearest one at or above the current folder."
by_whom = click.option("--by", metavar="NAME", help="Who is doing this. By default, the system's user.")
as_reader = click.option(
    "--reader", "readers", multiple=True, metavar="GROUP", help="Only open documents and this group's. Repeatable."
)


@dataclass
class Call:
    folder: str | None
    as_json: bool
    bars: Bars
    by: str | None = None
    readers: Sequence[str] = ()

    def workspace(self) -> Workspace:
        found = Workspace(self.folder, progress=self.bars) if self.folder else Workspace.find(progress=self.bars)
        if self.readers:
            self._note_unknown_groups(found.path)
            found = found.reading_as(*self.readers)
        return found if self.by is None else found.acting_as(self.by)

    def _note_unknown_groups(self, root: Path) -> None:
        if read := derived.Derived(Paths(root)).receipt("source_documents"):
            for group in sorted(set(groups_in(self.readers)) - (known := read.details["closed"]).keys()):
                self.bars.note(f'No document names the group "{group}".{did_you_mean(group, known)}')

    def choose(self, folder: str | None) -> None:
        """For a command that also takes its workspace as an argument."""
        if folder and self.folder and Path(folder).resolve() != Path(self.folder).resolve():
            raise KgError(f"Two workspaces were named, {folder} and {self.folder}. Name one.")
        self.folder = folder or self.folder

    def answer(self, value: Any, lines: Iterable[str], if_empty: str = "", *, ok: bool = True) -> None:
        """Print the value with --json, and else the lines. Unless it is `ok`, that ends the command with 1."""
        self.bars.close()
        if self.as_json:
            # Indenting takes five times as long, and only a reader needs it.
            print(json.dumps(value, indent=2 if sys.stdout.isatty() else None), flush=True)
        else:
            click.echo("\n".join(lines).rstrip() or if_empty)
        if not ok:
            sys.exit(SOME_FAILED)

    def say_error(self, message: str) -> None:
        self.bars.close()
        click.echo(safe(message), err=True)
        if self.as_json:
            click.echo(json.dumps({"error": message}))


def _commands(group: click.Group) -> Iterator[tuple[str, click.Command]]:
    for name, one in group.commands.items():
        if isinstance(one, click.Group):
            yield from ((f"{name} {part}", inner) for part, inner in _commands(one))
        else:
            yield name, one


class _Main(click.Group):
    def sections(self) -> dict[str, dict[str, click.Command]]:
        """Each section's commands, by the words that follow `kg`."""
        found: dict[str, dict[str, click.Command]] = {section: {} for section in SECTIONS}
        for name, one in _commands(self):
            found[one.callback.__module__.rpartition(".")[2]][name] = one
        return found

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        lines = {name: one.short_help or "" for name, one in _commands(self)}
        width = max(map(len, lines))
        for heading, names in {"start with these": _FIRST, **self.sections()}.items():
            with formatter.section(heading.capitalize()):
                formatter.write_dl([(name.ljust(width), lines[name]) for name in names])
        click.Command.format_options(self, ctx, formatter)


@click.group(cls=_Main, context_settings={"help_option_names": ["-h", "--help"]})
@click.option("-w", "--workspace", "folder", metavar="DIR", help=_WORKSPACE_HELP)
@click.version_option(package_name="kg-pipeline", prog_name="kg")
def main(folder: str | None) -> None:
    """Turn a folder of notes and minutes into a graph of people, relations, decisions and tasks.

    Start with `kg run FOLDER`. `kg COMMAND --help` says more of each command.
    """
    # A legacy code page must not turn a name into a traceback.
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")


def named(name: str, group: click.Group = main) -> Callable[[Callable[..., None]], click.Command]:
    """For a command in a group, or one whose name no function can have."""
    return functools.partial(command, name=name, group=group)


def command(function: Callable[..., None], name: str | None = None, group: click.Group = main) -> click.Command:
    """Add the options that every command has, and turn a user's mistake into a message."""

    @functools.wraps(function)
    def guarded(
        folder: str | None, as_json: bool, by: str | None = None, readers: Sequence[str] = (), **options: Any
    ) -> None:
        call = Call(folder or click.get_current_context().find_root().params["folder"], as_json, Bars(), by, readers)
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
            message, code = STOPPED, INTERRUPTED
        finally:
            call.bars.close()
        call.say_error(message)
        sys.exit(code)

    # Left to itself, click would cut a first line to fit.
    made = group.command(name, short_help=(function.__doc__ or "").partition("\n")[0])(guarded)
    made.params += [
        click.Option(["-w", "--workspace", "folder"], metavar="DIR", help=_WORKSPACE_HELP),
        click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON value."),
    ]
    return made
