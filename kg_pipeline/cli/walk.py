"""Commands that walk the graph."""

import json
from typing import Any

import click

from kg_pipeline import KgError
from kg_pipeline.cli import walks
from kg_pipeline.cli.app import Call, command
from kg_pipeline.cli.read import as_of_option, none_found

_types = click.option("--type", "types", metavar="TYPE", multiple=True, help="Follow only such edges. Repeatable.")
_entity_types = click.option(
    "--entity-type", "entity_types", metavar="TYPE", multiple=True, help="List only such entities. Repeatable."
)
_as_of = as_of_option("Only the relations that held on that day, and the decisions made by then.")
_k = click.option("-k", default=10, show_default=True, help="How many.")


@command
@click.argument("a")
@click.argument("b")
@click.option("--depth", default=6, show_default=True, help="The most steps.")
@_types
@_as_of
def path(call: Call, a: str, b: str, **options: Any) -> None:
    """Show the shortest chain between two entities, with its sentences."""
    found = call.workspace().path_between(a, b, **options)
    call.answer(found, walks.path_lines(found, options["depth"], bool(options["types"] or options["as_of"])))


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
def neighbours(call: Call, name: tuple[str, ...], **options: Any) -> None:
    """Show what is around an entity."""
    found = call.workspace().neighbours(" ".join(name), **options)
    call.answer(found, walks.neighbour_lines(found))


@command
@_k
@_types
@_entity_types
@_as_of
def central(call: Call, **options: Any) -> None:
    """List the best connected entities."""
    found = call.workspace().central(**options)
    call.answer(found, walks.central_lines(found), none_found("No connected entities", options["as_of"]))


@command
@_k
@click.option("--members", default=10, show_default=True, help="The most members to list of each.")
@_types
@_entity_types
@_as_of
def communities(call: Call, **options: Any) -> None:
    """List the largest groups of closely tied entities."""
    found = call.workspace().communities(**options)
    call.answer(found, walks.community_lines(found), none_found("No communities", options["as_of"]))


@command
@click.argument("query")
@click.option("-p", "--parameter", "given", metavar="NAME=VALUE", multiple=True, help="$NAME, as JSON or else as text.")
@click.option("--limit", default=1000, show_default=True, help="The most rows.")
@click.option("--timeout", default=30.0, show_default=True, metavar="SECONDS", help="When to give up.")
def cypher(call: Call, query: str, given: tuple[str, ...], **options: Any) -> None:
    """Run a read-only Cypher query, with the Ladybug store.

    The graph is (:Entity)-[:Relation]->(:Entity) and (:Entity)-[:Decision]->(:Entity), each with a `type`.
    """
    found = call.workspace().cypher(query, dict(map(_parameter, given)), **options)
    call.answer(found, walks.result_lines(found))


def _parameter(given: str) -> tuple[str, Any]:
    name, equals, value = given.partition("=")
    if not equals:
        raise KgError(f'--parameter "{given}" has no value. Write NAME=VALUE.')
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value
