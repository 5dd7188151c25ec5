"""Which format a user means, and writing the graph in it."""

from pathlib import Path

from kg_pipeline.publish.exports.contents import Graph
from kg_pipeline.publish.exports.cypher import write_cypher
from kg_pipeline.publish.exports.destination import files_in, one_file
from kg_pipeline.publish.exports.graphml import write_graphml
from kg_pipeline.publish.exports.neo4j import FILES, write_neo4j
from kg_pipeline.publish.exports.turtle import write_turtle
from kg_pipeline.schema.errors import KgError, check_choice
from kg_pipeline.schema.progress import Progress

_ONE_FILE = {
    "graphml": (".graphml", write_graphml),
    "turtle": (".ttl", write_turtle),
    "cypher": (".cypher", write_cypher),
}
_OTHER_NAMES = {"ttl": "turtle", "rdf": "turtle"}
GRAPH_FORMATS = (*_ONE_FILE, "neo4j")


def format_for(out: Path, given: str | None) -> str:
    if given is None:
        known = next((name for name, (suffix, _) in _ONE_FILE.items() if out.name.lower().endswith(suffix)), None)
        if not known and out.suffix[1:].isalpha() and not out.is_dir():
            raise KgError(
                f"{out} looks like one file, which only .graphml, .ttl and .cypher give. "
                "For a folder of tables, add --format jsonl, csv or parquet."
            )
        return known or "jsonl"
    format = _OTHER_NAMES.get(given, given)
    check_choice("export format", format, ("jsonl", "csv", "parquet", *GRAPH_FORMATS))
    return format


def write_graph(graph: Graph, format: str, out: Path, workspace: Path, progress: Progress) -> list[Path]:
    if format in _ONE_FILE:
        suffix, write = _ONE_FILE[format]
        with one_file(out, suffix, workspace) as file:
            lost, written = write(graph, file), [out]
    else:
        with files_in(out, FILES) as files:
            lost, written = write_neo4j(graph, *files), [out / name for name in FILES]
    if lost:
        progress.note(
            f"{out}: {format} cannot hold some control characters, so U+FFFD stands for them ({lost:,} in all). "
            "The formats turtle and cypher keep every character."
        )
    return written
