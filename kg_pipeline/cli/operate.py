"""The commands that look after the log."""

import sys
from collections.abc import Iterator

import click

from kg_pipeline import KgError
from kg_pipeline.cli.app import Call, command
from kg_pipeline.cli.listings import Row, problem_line
from kg_pipeline.cli.terminal import abridged, counted, safe

_MOST = 20


@command
def compact(call: Call) -> None:
    """Pack the log's small segments into few that say the same."""
    counts = call.workspace().compact()
    call.answer(counts, [f"The log had {counted(counts['before'], 'segment')}, and has {counts['after']:,}."])


@command
def verify(call: Call) -> None:
    """Check the log, and compare the graph with a replay of it."""
    found = call.workspace().verify()
    lines = [problem_line(one) for one in found["problems"]]
    if found["ok"]:
        lines.append("The log is whole." if found["not_replayed"] else "The log is whole, and gives this very graph.")
    if found["not_replayed"]:
        lines.append(f"It was not replayed, as {found['not_replayed']}")
    call.answer(found, lines, ok=found["ok"])


@command
@click.argument("out", metavar="FOLDER")
def backup(call: Call, out: str) -> None:
    """Copy the log to a new folder, also during a run."""
    made = call.workspace().backup(out)
    told = f"Copied {counted(made['commits'], 'commit')} ({made['bytes'] / 1e6:,.1f} MB) to {made['path']}."
    call.answer(made, [safe(told), "`kg repair` takes from it whatever the log comes to lack."])


@command
@click.option("--from", "backup", metavar="BACKUP", help="A folder from `kg backup`. By default, the last one.")
def repair(call: Call, backup: str | None) -> None:
    """Save all that is intact in a damaged log.

    It says what is lost.
    """
    done = call.workspace().repair(backup)
    call.answer(done, map(safe, _repaired(done)), ok=not done["failures"])


def _repaired(done: Row) -> Iterator[str]:
    if not done["damaged"] and not done["restored"]:
        yield "The log is whole, and there was nothing to repair."
        return
    yield f"Repaired {abridged(done['damaged'], _MOST)}." if done["damaged"] else "The log is whole."
    if done["restored"]:
        yield f"Taken from {done['backup']}: {', '.join(f'{kind} {n:,}' for kind, n in done['restored'].items())}."
    if done["set_aside"]:
        yield f"The damaged files are kept in {done['set_aside']}."
    yield "Lost:" if done["lost"] else "Nothing is lost."
    yield from (f"  {problem_line(one)}" for one in done["lost"])
    if done["lost"]:
        yield "If a backup has any of that, `kg repair --from BACKUP` adds it, also later."
    yield from (f"Failed: {problem_line(one)}" for one in done["failures"])


@command
@click.argument("document")
@click.option("--yes", is_flag=True, help="Do not ask first.")
def purge(call: Call, document: str, yes: bool) -> None:
    """Erase a deleted document for good.

    All its versions go, from the log and from all that is derived. DOCUMENT is its id, or a folder or a file of
    documents that are no longer read.
    """
    workspace = call.workspace()
    if not yes:
        click.echo("\n".join(_erased("This would erase", workspace.purge(document, dry_run=True))), err=True)
        if call.as_json or not sys.stdin.isatty():
            raise KgError("Nothing was erased. It cannot be undone, so add --yes.")
        if not click.confirm("It cannot be undone. Erase it?", err=True):
            return
    done = workspace.purge(document)
    failures = [f"{problem_line(one)} The next run finishes the purge." for one in done["failures"]]
    call.answer(done, [*_erased("Erased", done), *failures, "Backups and exports are not touched."], ok=not failures)


def _erased(verb: str, found: Row) -> Iterator[str]:
    nouns = {"versions": "version", "extractions": "extraction", "replies": "reply"}
    nouns |= {"messages": "message", "judgements": "judgement"}
    counts = (counted(found[kind], noun, kind) for kind, noun in nouns.items() if found[kind])
    yield safe(f"{verb} {abridged(found['documents'], _MOST)}: {', '.join(counts)}.")
    if found["untouched"]:
        yield safe(f"Not kg's, and left alone with any copy of the text: {abridged(found['untouched'], _MOST)}.")
    for chunk in found["kept"]:
        place = f"{chunk['document']}, characters {chunk['start']} to {chunk['end']}"
        yield safe(f"The text of {place} stays, since {', '.join(chunk['shared_with'])} has or had it too.")
