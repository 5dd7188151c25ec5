"""`kg search`."""

from collections.abc import Iterator
from typing import Any

import click

from kg_pipeline.cli.app import Call, command
from kg_pipeline.cli.listings import Row, decision_lines, entity_line, place
from kg_pipeline.cli.read import as_of_option, none_found
from kg_pipeline.cli.terminal import quoted, styled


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
@as_of_option("As the workspace stood then, with what is undated.")
@click.option("--graph/--no-graph", default=True, help="Follow entities and titles to further passages. On by default.")
def search(call: Call, query: tuple[str, ...], **options: Any) -> None:
    """Find passages by keywords, by meaning and through the graph."""
    hits = call.workspace().search(" ".join(query), **options)
    lines = passage_lines(hits) if options["among"] == "passages" else _other_lines(hits, options["among"])
    call.answer(hits, lines, none_found("Nothing matches", options["as_of"]))


def _other_lines(hits: list[Row], among: str) -> Iterator[str]:
    for hit in hits:
        first, *rest = [entity_line(hit)] if among == "entities" else decision_lines([hit])
        ways = styled(f"({', '.join(hit['matched'])})", dim=True)
        yield from (f"{first}  {ways}", *rest)


def passage_lines(hits: list[Row]) -> Iterator[str]:
    for hit in hits:
        ways = [*hit["matched"]]
        if via := hit["via"]:
            ways.append(f"through {via['name']} in {via['document']}" if via["document"] else f"names {via['name']}")
        about = " ".join(filter(None, (hit["title"], f"({', '.join(ways or ['its title'])})")))
        yield f"{place(hit)}  {styled(about, dim=True)}"
        yield quoted(hit["text"], longest=600) + "\n"
