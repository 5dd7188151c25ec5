"""Which format a user means, and writing the graph in it."""

import json
from pathlib import Path
from typing import BinaryIO

import polars as pl
import polars.selectors as cs

from kg_pipeline.publish.exports.contents import Graph
from kg_pipeline.publish.exports.destination import files_in, one_file
from kg_pipeline.publish.exports.graphml import write_graphml
from kg_pipeline.publish.exports.neo4j import FILES, write_cypher, write_neo4j
from kg_pipeline.publish.exports.turtle import write_turtle
from kg_pipeline.schema.errors import KgError, check_choice
from kg_pipeline.schema.reports import Progress
from kg_pipeline.schema.tables import Tables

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


_JSON_COLUMNS = ("fields", "metadata", "properties")
_CALL = r"\w\(|[-+*/&=^<>]\s*[\w.]+\s+\(|\|[^|]*!"
"""Of a spreadsheet's function, or of a program by DDE."""


def for_users(name: str, frame: pl.DataFrame) -> pl.DataFrame:
    """A stored table as it is handed out: the audit has plain text, and each decision's rows together."""
    if name != "audit":
        return frame
    first_row = pl.col("row").min().over("decision")
    return frame.with_row_index("row").sort(first_row, "row").drop("row").cast({cs.categorical(): pl.String})


def _write_jsonl(frame: pl.DataFrame, file: BinaryIO) -> None:
    objects = [name for name in _JSON_COLUMNS if name in frame.columns]
    for row in frame.iter_rows(named=True):
        row.update({name: json.loads(row[name]) for name in objects})
        line = json.dumps(row, ensure_ascii=False)
        # Some readers take these for line ends.
        file.write(line.translate({0x85: "\\u0085", 0x2028: "\\u2028", 0x2029: "\\u2029"}).encode() + b"\n")


def _write_csv(frame: pl.DataFrame, file: BinaryIO) -> None:
    lists = [
        pl.Series(name, [json.dumps(items, ensure_ascii=False) for items in frame[name].to_list()], dtype=pl.String)
        for name in frame.select(cs.list()).columns
    ]
    # A spreadsheet would run a cell that starts like a formula; an apostrophe keeps it text.
    # Front matter is left alone so that the spans in its document hold, unless a call could follow its minus signs.
    text = pl.col(pl.String)
    is_inert = text.str.starts_with("---\n") & ~text.str.contains(_CALL)
    guarded = pl.when(is_inert).then(text).otherwise(text.str.replace(r"^([=+\-@\t\r])", "'$1"))
    frame.with_columns(lists).with_columns(guarded).write_csv(file)


def _write_parquet(frame: pl.DataFrame, file: BinaryIO) -> None:
    frame.rechunk().write_parquet(file)


_WRITERS = {"jsonl": _write_jsonl, "csv": _write_csv, "parquet": _write_parquet}


def write_tables(tables: Tables, format: str, folder: Path) -> list[Path]:
    names = [f"{name}.{format}" for name in tables]
    with files_in(folder, names) as files:
        for frame, file in zip(tables.values(), files, strict=True):
            _WRITERS[format](frame, file)
    return [folder / name for name in names]
