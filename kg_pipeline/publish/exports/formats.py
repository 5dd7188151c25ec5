"""Which format a user means, and writing the graph or the tables in it.

An export never goes over a user's file, nor where a run would read it. Its files are private to their owner, as the
documents that they quote may be.
"""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

import polars as pl
import polars.selectors as cs

from kg_pipeline.publish.exports.contents import SIGNATURE, Graph
from kg_pipeline.publish.exports.graphml import write_graphml
from kg_pipeline.publish.exports.neo4j import FILES, write_cypher, write_neo4j
from kg_pipeline.publish.exports.turtle import write_turtle
from kg_pipeline.schema.errors import KgError, check_choice
from kg_pipeline.schema.reports import Progress
from kg_pipeline.schema.tables import Tables
from kg_pipeline.sources import readers
from kg_pipeline.store.files import replacing
from kg_pipeline.store.paths import EXPORT_MARKER, PRIVATE_FILE, exported_files
from kg_pipeline.text.unicode import storable

_ONE_FILE = {"graphml": ".graphml", "turtle": ".ttl", "cypher": ".cypher"}
_OTHER_NAMES = {"ttl": "turtle", "rdf": "turtle"}
GRAPH_FORMATS = (*_ONE_FILE, "neo4j")

_JSON_COLUMNS = ("fields", "metadata", "properties")
_CALL = r"\w\(|[-+*/&=^<>]\s*[\w.]+\s+\(|\|[^|]*!"
"""Of a spreadsheet's function, or of a program by DDE."""


def format_for(out: Path, given: str | None) -> str:
    if given is None:
        known = next((name for name, suffix in _ONE_FILE.items() if out.name.lower().endswith(suffix)), None)
        if not known and out.suffix[1:].isalpha() and not out.is_dir():
            raise KgError(
                f"{out} looks like one file, which only .graphml, .ttl and .cypher give. "
                "For a folder of tables, add --format jsonl, csv or parquet."
            )
        return known or "jsonl"
    format = _OTHER_NAMES.get(given, given)
    check_choice("export format", format, ("jsonl", "csv", "parquet", *GRAPH_FORMATS))
    return format


def write_graph(
    graph: Graph, format: str, out: Path, workspace: Path, progress: Progress, name: str = ""
) -> list[Path]:
    if format in _ONE_FILE:
        with _one_file(out, _ONE_FILE[format], workspace) as file:
            if format == "cypher":
                lost = write_cypher(graph, file, storable(name or workspace.name))
            else:
                lost = (write_graphml if format == "graphml" else write_turtle)(graph, file)
        written = [out]
    else:
        with _files_in(out, FILES) as files:
            lost, written = write_neo4j(graph, *files), [out / one for one in FILES]
    if lost:
        progress.note(
            f"{out}: {format} cannot hold some control characters, so U+FFFD stands for them ({lost:,} in all). "
            "The formats turtle and cypher keep every character."
        )
    return written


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
    with _files_in(folder, names) as files:
        for frame, file in zip(tables.values(), files, strict=True):
            _WRITERS[format](frame, file)
    return [folder / name for name in names]


@contextmanager
def _files_in(folder: Path, names: Sequence[str]) -> Iterator[list[BinaryIO]]:
    """Files that replace those of an earlier export only once all of them are written."""
    with _explained(folder), ExitStack() as stack:
        if folder.exists() and not folder.is_dir():
            raise KgError(f"{folder} is a file, and this export is a folder of tables. Name a folder.")
        ours = exported_files(folder)
        if theirs := next(
            (folder / name for name in names if name not in ours and os.path.lexists(folder / name)), None
        ):
            raise KgError(f"{theirs} exists, and is not from an earlier export. Move it, or export to another folder.")
        folder.mkdir(parents=True, exist_ok=True)
        yield [stack.enter_context(replacing(folder / name, PRIVATE_FILE)) for name in names]
        # The marker comes before the files get their names, so that no run can take one for a source.
        _mark(folder, names)


@contextmanager
def _one_file(path: Path, suffix: str, workspace: Path) -> Iterator[BinaryIO]:
    """A file whose writer puts SIGNATURE at its top. `suffix` is the usual one, for messages."""
    with _explained(path):
        if path.is_dir():
            raise KgError(
                f"{path} is a folder, and this export is one file. Name one, such as {path / 'graph'}{suffix}."
            )
        if os.path.lexists(path) and not _is_signed(path):
            raise KgError(f"{path} exists, and is not from an earlier export. Move it, or export to another file.")
        if path.suffix.lower() in readers.FORMATS:
            raise KgError(f"{path} would pass for a document, and a run could read it. End its name in {suffix}.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path, PRIVATE_FILE) as file:
            yield file
            # Elsewhere a marker would only be litter; here it keeps the file off each run's list of skipped ones.
            if path.parent.resolve().is_relative_to(workspace):
                _mark(path.parent, [path.name])


def _is_signed(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return SIGNATURE.encode() in file.read(len(SIGNATURE) + 64)


def _mark(folder: Path, names: Sequence[str]) -> None:
    listed = sorted(exported_files(folder) | set(names))
    with replacing(folder / EXPORT_MARKER) as marker:
        marker.write("".join(f"{name}\n" for name in listed).encode(errors="replace"))


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise KgError(f"{path} cannot be written: {error.strerror or error}. Export to another place.") from error
