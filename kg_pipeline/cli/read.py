"""The commands that read the graph. What they print is in listings.py, and for `kg why` in why.py."""

import json
from collections.abc import Callable
from typing import Any

import click

from kg_pipeline import KgError
from kg_pipeline.api.workspace import BUDGET
from kg_pipeline.cli import listings
from kg_pipeline.cli.app import Call, as_reader, command
from kg_pipeline.cli.terminal import counted, safe
from kg_pipeline.cli.why import explanation_lines
from kg_pipeline.schema.memories import as_prompt

_SCREENFUL = 100


def _as_of_option(meaning: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option("--as-of", metavar="DATE", help=f'{meaning} DATE is such as 2024-03-01, "March 2024" or today.')


_limit_option = click.option(
    "--limit", type=click.IntRange(min=0), metavar="N", help=f"By default {_SCREENFUL}, or all with --json."
)
_types = click.option("--type", "types", metavar="TYPE", multiple=True, help="Follow only such edges. Repeatable.")
_entity_types = click.option(
    "--entity-type", "entity_types", metavar="TYPE", multiple=True, help="List only such entities. Repeatable."
)
_as_of = _as_of_option("Only the relations that held on that day, and the decisions made by then.")
_k = click.option("-k", default=10, show_default=True, help="How many.")


def _decision_filters(function: Callable[..., None]) -> Callable[..., None]:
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


def _limit(call: Call, given: int | None) -> int | None:
    return _SCREENFUL if given is None and not call.as_json else given


def _none_found(things: str, as_of: str | None) -> str:
    return safe(f"{things} as of {as_of}." if as_of else f"{things}.")


@command
@_decision_filters
@click.option("--needs-review", is_flag=True, default=None, help="Only those that await a review.")
@click.option("--current", is_flag=True, default=None, help="Only those that no later decision has superseded.")
@click.option("--since", metavar="DATE", help="Only those decided on that day or later.")
@click.option("--until", metavar="DATE", help="Only those decided on that day or earlier.")
@_as_of_option("Only those made by then, and whether each was active.")
@_limit_option
@click.option("--offset", type=click.IntRange(min=0), metavar="N", default=0, help="Skip this many.")
@as_reader
def decisions(call: Call, limit: int | None, offset: int, **filters: Any) -> None:
    """List decisions with their sentences and verdicts.

    The oldest come first.
    """
    found = call.workspace().decisions(limit=_limit(call, limit), offset=offset, **filters)
    as_of = filters.pop("as_of")
    nothing = "No decisions match" if any(value is not None for value in filters.values()) else "No decisions"
    call.answer(found, listings.decision_lines(found), _none_found("None shown" if found.total else nothing, as_of))
    if len(found) < found.total:
        last = offset + len(found)
        shown = f"{offset + 1:,} to {last:,} of " if found else ""
        more = f" For more, pass --offset {last} or a higher --limit." if found and last < found.total else ""
        call.bars.note(f"{shown}{counted(found.total, 'decision')}.{more}")


@command
@click.option("--owner", metavar="NAME", help="Only this person's.")
@_as_of_option("Only from documents dated by then.")
@as_reader
def tasks(call: Call, owner: str | None, as_of: str | None) -> None:
    """List tasks with their owners and due dates."""
    found = call.workspace().tasks(owner=owner, as_of=as_of)
    call.answer(found, listings.task_lines(found), _none_found("No tasks", as_of))


@command
@click.option("--class", "kind", metavar="NAME", help="Only Task, Event, or a class of the ontology.")
@click.option("--document", metavar="ID", help="Only from this document.")
@_as_of_option("Only from documents dated by then.")
@as_reader
def records(call: Call, kind: str | None, document: str | None, as_of: str | None) -> None:
    """List tasks, events and your own classes of record."""
    found = call.workspace().records(kind, document=document, as_of=as_of)
    call.answer(found, listings.record_lines(found), _none_found("No records", as_of))


@command
@click.argument("name", nargs=-1, required=True)
@_as_of_option("Only what held on that day.")
@_limit_option
@as_reader
def show(call: Call, name: tuple[str, ...], as_of: str | None, limit: int | None) -> None:
    """Show what stands on a topic, or is known of a name.

    NAME is an entity's name, alias or id.
    """
    entity = call.workspace().show(" ".join(name), as_of=as_of, limit=_limit(call, limit))
    call.answer(entity, listings.entity_lines(entity))


@command
@click.argument("name", nargs=-1, required=True)
@as_reader
def timeline(call: Call, name: tuple[str, ...]) -> None:
    """List an entity's facts, decisions, tasks and events by date."""
    events = call.workspace().timeline(" ".join(name))
    call.answer(events, listings.timeline_lines(events), "No facts, decisions, tasks or events. Try `kg show`.")


@command
@click.argument("query", nargs=-1, required=True)
@click.option("-k", type=click.IntRange(min=1), default=5, show_default=True, help="How many results.")
@click.option(
    "--among",
    type=click.Choice(["passages", "entities", "decisions"]),
    default="passages",
    show_default=True,
    help="What to find.",
)
@click.option("--type", metavar="TYPE", help="Only entities of this type, or what involves one, such as person.")
@click.option("--source", metavar="PATH", help="Only from this document, file or folder. * matches anything.")
@click.option("--channel", metavar="NAME", help="Only from this channel, such as slack, email or meeting.")
@click.option("--since", metavar="DATE", help="Only what is dated then or later.")
@click.option("--until", metavar="DATE", help="Only what is dated then or earlier.")
@_as_of_option("As the workspace stood then, with what is undated.")
@click.option("--graph/--no-graph", default=True, help="Follow entities and titles to further passages. On by default.")
@as_reader
def search(call: Call, query: tuple[str, ...], **options: Any) -> None:
    """Find passages by keyword, by meaning and through the graph."""
    hits = call.workspace().search(" ".join(query), **options)
    call.answer(hits, listings.hit_lines(hits, options["among"]), _none_found("Nothing matches", options["as_of"]))


@command
@click.argument("question", nargs=-1, required=True)
@click.option("-k", type=click.IntRange(min=1), default=5, show_default=True, help="How many passages to start from.")
@click.option("--no-llm", is_flag=True, help="Give the evidence alone.")
@as_reader
def ask(call: Call, question: tuple[str, ...], k: int, no_llm: bool) -> None:
    """Answer a question, with checked citations.

    Without an LLM, it gives the evidence.
    """
    result = call.workspace().ask(" ".join(question), k=k, llm=not no_llm)
    call.answer(result, listings.answer_lines(result, no_llm), ok=result["status"] != "failed")


@command
@click.argument("text", nargs=-1, required=True)
@click.option("-k", type=click.IntRange(min=1), default=5, show_default=True, help="How many at most.")
@_decision_filters
@_as_of_option("Only those made by then, and whether each was active then.")
@click.option("--include-rejected", is_flag=True, help="Also those that the rules or a review refused.")
@as_reader
def precedents(call: Call, text: tuple[str, ...], **options: Any) -> None:
    """Find similar past decisions, who approved them and why."""
    found = call.workspace().precedents(" ".join(text), **options)
    call.answer(found, listings.precedent_lines(found), _none_found("No similar decisions", options["as_of"]))


@command
@click.argument("query", nargs=-1)
@click.option("--action", default="", metavar="TEXT", help="A command or an action that is about to be taken.")
@click.option("-k", type=click.IntRange(min=1), default=5, show_default=True, help="At most so many memories.")
@click.option("--budget", type=click.IntRange(min=1), default=BUDGET, show_default=True, help="At most so many tokens.")
@click.option("--agent", metavar="NAME", help="Also the memories that are scoped to this agent.")
@click.option("--user", metavar="NAME", help="Also the memories that are scoped to this user.")
@as_reader
def recall(call: Call, query: tuple[str, ...], **options: Any) -> None:
    """Recall what CLAUDE.md, AGENTS.md and the like say.

    It prints the rules in them that bear on a question or an action.
    """
    found = call.workspace().recall(" ".join(query), **options)
    if found or call.as_json:
        call.answer(found, (safe(as_prompt(memory)) for memory in found))
    else:
        # A hook pastes stdout into a prompt.
        call.bars.note("No memory matches.")


@command
@click.argument("id_or_name", nargs=-1, required=True)
@as_reader
def why(call: Call, id_or_name: tuple[str, ...]) -> None:
    """Explain where an entity, a fact or a verdict came from.

    It explains records, memories and judgements too. Give an id, the start of one, an emit's key or an entity's name.
    """
    found = call.workspace().why(" ".join(id_or_name))
    call.answer(found, explanation_lines(found))


@command
@click.argument("a")
@click.argument("b")
@click.option("--depth", default=6, show_default=True, help="The most steps.")
@_types
@_as_of
@as_reader
def path(call: Call, a: str, b: str, **options: Any) -> None:
    """Show the shortest chain between two entities.

    Each step comes with its sentence.
    """
    found = call.workspace().path_between(a, b, **options)
    call.answer(found, listings.path_lines(found, options["depth"], bool(options["types"] or options["as_of"])))


@command
@click.argument("name", nargs=-1, required=True)
@click.option("--depth", default=1, show_default=True, help="The most steps.")
@_types
@_entity_types
@click.option(
    "--direction", type=click.Choice(["both", "out", "in"]), default="both", help="Which way to follow edges."
)
@_as_of
@click.option("--limit", default=50, show_default=True, help="The most neighbours to list.")
@click.option("--offset", default=0, help="Skip this many of the best.")
@as_reader
def neighbours(call: Call, name: tuple[str, ...], **options: Any) -> None:
    """Show what is around an entity."""
    found = call.workspace().neighbours(" ".join(name), **options)
    call.answer(found, listings.neighbour_lines(found))


@command
@_k
@_types
@_entity_types
@_as_of
@as_reader
def central(call: Call, **options: Any) -> None:
    """List the best connected entities."""
    found = call.workspace().central(**options)
    call.answer(found, listings.central_lines(found), _none_found("No connected entities", options["as_of"]))


@command
@_k
@click.option("--members", default=10, show_default=True, help="The most members to list of each.")
@_types
@_entity_types
@_as_of
@as_reader
def communities(call: Call, **options: Any) -> None:
    """List the largest groups of closely tied entities."""
    found = call.workspace().communities(**options)
    call.answer(found, listings.community_lines(found), _none_found("No communities", options["as_of"]))


@command
@click.argument("query")
@click.option("-p", "--parameter", "given", metavar="NAME=VALUE", multiple=True, help="$NAME, as JSON or else as text.")
@click.option("--limit", default=1000, show_default=True, help="The most rows.")
@click.option("--timeout", default=30.0, show_default=True, metavar="SECONDS", help="When to give up.")
@as_reader
def cypher(call: Call, query: str, given: tuple[str, ...], **options: Any) -> None:
    """Run a read-only Cypher query, with the Ladybug store.

    The graph is (:Entity)-[:Relation]->(:Entity) and (:Entity)-[:Decision]->(:Entity), each with a `type`.
    """
    found = call.workspace().cypher(query, dict(map(_parameter, given)), **options)
    call.answer(found, listings.result_lines(found))


def _parameter(given: str) -> tuple[str, Any]:
    name, equals, value = given.partition("=")
    if not equals:
        raise KgError(f'--parameter "{given}" has no value. Write NAME=VALUE.')
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value


@command
@click.option(
    "--format",
    metavar="FORMAT",
    help="For the tables: jsonl, csv or parquet. For the graph: graphml, turtle, cypher or neo4j. "
    "By default jsonl, unless PATH ends in .graphml, .ttl or .cypher.",
)
@click.option("--out", required=True, metavar="PATH", help="A file for graphml, turtle and cypher; otherwise a folder.")
@_as_of_option("The graph as it stood on that day.")
@click.option("--name", help="Cypher replaces what was loaded under this name. By default, the workspace folder's.")
@as_reader
def export(call: Call, format: str | None, out: str, as_of: str | None, name: str | None) -> None:
    """Write the tables or the graph for another tool."""
    files = call.workspace().export(out, format=format and format.lower(), as_of=as_of, name=name)
    names = ", ".join(path.name for path in files)
    wrote = f"Wrote {names} to {out}" if len(files) > 1 else f"Wrote {out}"
    call.answer({"files": [str(path) for path in files]}, [safe(wrote)])
