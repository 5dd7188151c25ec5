"""Commands that read the graph."""

from collections.abc import Callable
from typing import Any

import click

from kg_pipeline.cli import listings as answers
from kg_pipeline.cli.app import Call, command
from kg_pipeline.cli.records import record_lines
from kg_pipeline.cli.terminal import counted, safe

_SCREENFUL = 100


def as_of_option(meaning: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option("--as-of", metavar="DATE", help=f'{meaning} DATE is such as 2024-03-01, "March 2024" or today.')


limit_option = click.option(
    "--limit", type=click.IntRange(min=0), metavar="N", help=f"By default {_SCREENFUL}, or all with --json."
)


def _limit(call: Call, given: int | None) -> int | None:
    return _SCREENFUL if given is None and not call.as_json else given


def none_found(things: str, as_of: str | None) -> str:
    return safe(f"{things} as of {as_of}." if as_of else f"{things}.")


@command
@click.argument("name", nargs=-1, required=True)
@as_of_option("Only what held on that day.")
@limit_option
def show(call: Call, name: tuple[str, ...], as_of: str | None, limit: int | None) -> None:
    """Show all that is known of an entity, by name, alias or id."""
    entity = call.workspace().show(" ".join(name), as_of=as_of, limit=_limit(call, limit))
    call.answer(entity, answers.entity_lines(entity))


@command
@click.argument("name", nargs=-1, required=True)
def timeline(call: Call, name: tuple[str, ...]) -> None:
    """List an entity's facts, decisions, tasks and events by date."""
    events = call.workspace().timeline(" ".join(name))
    call.answer(events, answers.timeline_lines(events), "No facts, decisions, tasks or events. Try `kg show`.")


def decision_filters(function: Callable[..., None]) -> Callable[..., None]:
    options = (
        click.option(
            "--outcome",
            type=click.Choice(["pass", "flag", "reject"], case_sensitive=False),
            callback=lambda _, __, given: given and given.upper(),
            help="Only with this verdict.",
        ),
        click.option("--approver", metavar="NAME", help="Only approved by this person, under any of their names."),
        click.option("--about", metavar="NAME", help="Only with this entity as a party."),
        click.option("--channel", metavar="NAME", help="Only made in this channel, such as slack, email or meeting."),
        click.option("--policy-ref", metavar="REF", help="Only those that cite this policy."),
        click.option("--min-confidence", type=float, metavar="0..1", help="Only found with this confidence or more."),
        click.option("--active-on", metavar="DATE", help="Only in force on that day."),
    )
    for option in reversed(options):
        function = option(function)
    return function


@command
@decision_filters
@click.option("--needs-review", is_flag=True, default=None, help="Only those that await a review.")
@as_of_option("Only those made by then, and whether each was active.")
@limit_option
@click.option("--offset", type=click.IntRange(min=0), metavar="N", default=0, help="Skip this many.")
def decisions(call: Call, limit: int | None, offset: int, **filters: Any) -> None:
    """List decisions with their sentences and verdicts, oldest first."""
    found = call.workspace().decisions(limit=_limit(call, limit), offset=offset, **filters)
    as_of = filters.pop("as_of")
    nothing = "No decisions match" if any(value is not None for value in filters.values()) else "No decisions"
    call.answer(found, answers.decision_lines(found), none_found("None shown" if found.total else nothing, as_of))
    if len(found) < found.total:
        last = offset + len(found)
        shown = f"{offset + 1:,} to {last:,} of " if found else ""
        more = f" For more, pass --offset {last} or a higher --limit." if found and last < found.total else ""
        call.bars.note(f"{shown}{counted(found.total, 'decision')}.{more}")


@command
@click.option("--owner", metavar="NAME", help="Only this person's.")
@as_of_option("Only from documents dated by then.")
def tasks(call: Call, owner: str | None, as_of: str | None) -> None:
    """List tasks with their owners and due dates."""
    found = call.workspace().tasks(owner=owner, as_of=as_of)
    call.answer(found, answers.task_lines(found), none_found("No tasks", as_of))


@command
@click.option("--class", "kind", metavar="NAME", help="Only Task, Event, or a class of the ontology.")
@click.option("--document", metavar="ID", help="Only from this document.")
@as_of_option("Only from documents dated by then.")
def records(call: Call, kind: str | None, document: str | None, as_of: str | None) -> None:
    """List tasks, events and your own classes of record."""
    found = call.workspace().records(kind, document=document, as_of=as_of)
    call.answer(found, record_lines(found), none_found("No records", as_of))
