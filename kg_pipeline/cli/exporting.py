"""`kg export`."""

import click

from kg_pipeline.cli.app import Call, command
from kg_pipeline.cli.read import as_of_option
from kg_pipeline.cli.terminal import safe


@command
@click.option(
    "--format",
    metavar="FORMAT",
    help="For the tables: jsonl, csv or parquet. For the graph: graphml, turtle, cypher or neo4j. "
    "By default jsonl, unless PATH ends in .graphml, .ttl or .cypher.",
)
@click.option("--out", required=True, metavar="PATH", help="A file for graphml, turtle and cypher; otherwise a folder.")
@as_of_option("The graph as it stood on that day.")
def export(call: Call, format: str | None, out: str, as_of: str | None) -> None:
    """Write the tables or the graph for another tool."""
    files = call.workspace().export(out, format=format and format.lower(), as_of=as_of)
    names = ", ".join(path.name for path in files)
    wrote = f"Wrote {names} to {out}" if len(files) > 1 else f"Wrote {out}"
    call.answer({"files": [str(path) for path in files]}, [safe(wrote)])
