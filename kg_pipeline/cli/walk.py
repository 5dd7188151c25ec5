"""Commands that walk the graph."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import click

from kg_pipeline import KgError
from kg_pipeline.cli.app import Call, command
from kg_pipeline.cli.listings import Row, place
from kg_pipeline.cli.read import as_of_option, none_found
from kg_pipeline.cli.terminal import counted, quoted, safe, styled


def _node(node: Row) -> str:
    return f"{styled(node['name'], bold=True)} {styled('(' + node['type'] + ')', dim=True)}"


def _edge(edge: Row, is_forward: bool) -> str:
    is_plain = edge["polarity"] == "affirmed" or (edge["polarity"], edge["type"]) == ("denied", "REJECTS")
    marks = filter(
        None, (not is_plain and edge["polarity"], edge["needs_review"] and "flagged", edge["ended"] and "ended")
    )
    label = styled(edge["type"]) + (f" ×{edge['statements']:,}" if edge["statements"] > 1 else "")
    if said := ", ".join(map(str, marks)):
        label += " " + styled(f"({said})", fg="yellow")
    return f"-{label}->" if is_forward else f"<-{label}-"


def path_lines(path: Row, depth: int, is_filtered: bool) -> Iterator[str]:
    if not path["found"]:
        ends = " and ".join(styled(path[end]["name"], bold=True) for end in ("from", "to"))
        yield f"No chain of up to {counted(depth, 'step')} joins {ends}{' by such edges' if is_filtered else ''}."
        return
    yield _node(path["from"])
    for step, node in zip(path["steps"], path["nodes"][1:], strict=True):
        others = f" and {counted(step['other_edges'], 'other edge')}" if step["other_edges"] else ""
        yield f"  {_edge(step, step['direction'] == 'forward')}  {place(step)}{others}"
        if step["quote"]:
            yield quoted(step["quote"])
        yield _node(node)


def neighbour_lines(found: Row) -> Iterator[str]:
    """A tree, in which each entity is under the one that it was reached by."""
    children, edges = defaultdict(list), defaultdict(list)
    for node in found["nodes"]:
        children[node["via"]].append(node)
    for edge in found["edges"]:
        edges[frozenset((edge["src"], edge["tgt"]))].append(edge)
    pending = list(children[None])
    while pending:
        node = pending.pop()
        ties = [_edge(edge, edge["tgt"] == node["id"]) for edge in edges[frozenset((node["via"], node["id"]))]]
        yield "  " * node["depth"] + f"{' and '.join(ties)} {_node(node)}".lstrip()
        pending += reversed(children[node["id"]])
    if not found["total"]:
        yield "  No neighbours."
    if cut := found["cut"]["nodes"]:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in [*found["cut"]["by_type"].items()][:6])
        yield styled(f"{cut:,} of {found['total']:,} not shown ({kinds}). See --limit, --offset and --entity-type.")


def central_lines(nodes: Sequence[Row]) -> Iterator[str]:
    if nodes:
        rows = [(f"{node['score']:.2f}", node["name"], node["type"], node["neighbours"]) for node in nodes]
        yield from _table(("score", "name", "type", "neighbours"), rows)


def community_lines(communities: Sequence[Row]) -> Iterator[str]:
    for one in communities:
        yield f"{styled(one['name'], bold=True)}  {styled(counted(one['size'], 'member'), dim=True)}"
        names = ", ".join(f"{member['name']} ({member['type']})" for member in one["members"])
        more = one["size"] - len(one["members"])
        yield quoted(names + (f" and {more:,} more" if more else ""), longest=10**6) + "\n"


def result_lines(result: Row) -> Iterator[str]:
    yield from _table(result["columns"], result["rows"])
    more = f", and {result['cut']:,} more; see --limit" if result["cut"] else ""
    yield styled(counted(len(result["rows"]), "row") + more, dim=True)


def _table(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> Iterator[str]:
    from rich.cells import cell_len

    cells = [[_cell(value) for value in row] for row in (columns, *rows)]
    # One long text must not push every other row's columns off the screen.
    widths = [min(max(map(cell_len, column)), 60) for column in zip(*cells, strict=True)]
    for n, row in enumerate(cells):
        line = "  ".join(
            cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
        ).rstrip()
        yield line if n else click.style(line, bold=True)


def _cell(value: Any) -> str:
    text = value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)
    return " ".join(safe(text).split())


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
    call.answer(found, path_lines(found, options["depth"], bool(options["types"] or options["as_of"])))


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
    call.answer(found, neighbour_lines(found))


@command
@_k
@_types
@_entity_types
@_as_of
def central(call: Call, **options: Any) -> None:
    """List the best connected entities."""
    found = call.workspace().central(**options)
    call.answer(found, central_lines(found), none_found("No connected entities", options["as_of"]))


@command
@_k
@click.option("--members", default=10, show_default=True, help="The most members to list of each.")
@_types
@_entity_types
@_as_of
def communities(call: Call, **options: Any) -> None:
    """List the largest groups of closely tied entities."""
    found = call.workspace().communities(**options)
    call.answer(found, community_lines(found), none_found("No communities", options["as_of"]))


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
    call.answer(found, result_lines(found))


def _parameter(given: str) -> tuple[str, Any]:
    name, equals, value = given.partition("=")
    if not equals:
        raise KgError(f'--parameter "{given}" has no value. Write NAME=VALUE.')
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value
