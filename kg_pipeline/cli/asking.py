"""Commands that read the graph."""

from collections.abc import Callable
from typing import Any

import click

from kg_pipeline.cli import answers
from kg_pipeline.cli.app import Call, command
from kg_pipeline.cli.records import record_lines
from kg_pipeline.cli.terminal import safe


def _as_of(meaning: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option("--as-of", metavar="DATE", help=f'{meaning} DATE is such as 2024-03-01, "March 2024" or today.')


def _none(things: str, as_of: str | None) -> str:
    return safe(f"{things} as of {as_of}." if as_of else f"{things}.")


@command
@click.argument("query", nargs=-1, required=True)
@click.option("-k", type=click.IntRange(min=1), default=5, show_default=True, help="How many results.")
@click.option(
    "--among", type=click.Choice(["passages", "entities", "decisions"]), default="passages", show_default=True
)
@_as_of("Only in documents dated by then.")
def search(call: Call, query: tuple[str, ...], k: int, among: Any, as_of: str | None) -> None:
    """Find passages by keywords and by meaning."""
    hits = call.workspace().search(" ".join(query), k=k, among=among, as_of=as_of)
    call.answer(hits, answers.hit_lines(hits, among), _none("Nothing matches", as_of))


@command
@click.argument("name", nargs=-1, required=True)
@_as_of("Only what held on that day.")
def show(call: Call, name: tuple[str, ...], as_of: str | None) -> None:
    """Show all that is known of an entity, by name, alias or id."""
    entity = call.workspace().show(" ".join(name), as_of=as_of)
    call.answer(entity, answers.entity_lines(entity))


@command
@click.argument("name", nargs=-1, required=True)
def timeline(call: Call, name: tuple[str, ...]) -> None:
    """List an entity's facts, decisions, tasks and events by date."""
    events = call.workspace().timeline(" ".join(name))
    call.answer(events, answers.timeline_lines(events), "No facts, decisions, tasks or events. Try `kg show`.")


@command
@click.option("--outcome", type=click.Choice(["pass", "flag", "reject"], case_sensitive=False), help="Only these.")
@_as_of("Only those made by then, and whether each was active.")
def decisions(call: Call, outcome: Any, as_of: str | None) -> None:
    """List decisions with their sentences and verdicts."""
    found = call.workspace().decisions(outcome=outcome and outcome.upper(), as_of=as_of)
    call.answer(found, answers.decision_lines(found), _none("No decisions", as_of))


@command
@click.option("--owner", metavar="NAME", help="Only this person's.")
@_as_of("Only from documents dated by then.")
def tasks(call: Call, owner: str | None, as_of: str | None) -> None:
    """List tasks with their owners and due dates."""
    found = call.workspace().tasks(owner=owner, as_of=as_of)
    call.answer(found, answers.task_lines(found), _none("No tasks", as_of))


@command
@click.option("--class", "kind", metavar="NAME", help="Only Task, Event, or a class of the ontology.")
@click.option("--document", metavar="ID", help="Only from this document.")
@_as_of("Only from documents dated by then.")
def records(call: Call, kind: str | None, document: str | None, as_of: str | None) -> None:
    """List tasks, events and your own classes of record."""
    found = call.workspace().records(kind, document=document, as_of=as_of)
    call.answer(found, record_lines(found), _none("No records", as_of))


@command
@click.option("--format", default="jsonl", show_default=True, metavar="[jsonl|csv|parquet]")
@click.option("--out", required=True, metavar="DIR", help="The folder to write, one file a table.")
def export(call: Call, format: str, out: str) -> None:
    """Write every table to a folder."""
    files = call.workspace().export(out, format=format.lower())
    names = ", ".join(path.name for path in files)
    call.answer({"files": [str(path) for path in files]}, [safe(f"Wrote {names} to {out}")])
