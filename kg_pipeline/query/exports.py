"""What an export takes from the published state. `publish/exports` has the formats."""

from __future__ import annotations

from datetime import date
from pathlib import Path

import polars as pl

from kg_pipeline.publish.exports import contents, formats
from kg_pipeline.query.snapshot import Snapshot, edges_on, read_day, written_by
from kg_pipeline.schema.errors import KgError, check_choice
from kg_pipeline.schema.reports import Progress
from kg_pipeline.schema.tables import EXPORTED


def table(snapshot: Snapshot, name: str) -> pl.DataFrame:
    check_choice("table", name, EXPORTED)
    return formats.for_users(name, snapshot[name]).clone()


def graph(snapshot: Snapshot, as_of: str | date | None) -> contents.Graph:
    day = read_day(as_of)
    tables = {name: snapshot.rows(name, columns=columns) for name, columns in contents.NEEDS.items()}
    records = snapshot["records"].filter(written_by(snapshot, day))
    return contents.graph_of(tables | {"edges": edges_on(snapshot, day), "records": records}, day)


def export(
    snapshot: Snapshot, out: Path, format: str | None, as_of: str | date | None, name: str | None, progress: Progress
) -> list[Path]:
    format = formats.format_for(out, format)
    if name is not None and format != "cypher":
        raise KgError(f"A {format} export has no name. Leave it out, or choose the format cypher.")
    if format in formats.GRAPH_FORMATS:
        return formats.write_graph(graph(snapshot, as_of), format, out, snapshot.paths.root, progress, name or "")
    if as_of is not None:
        raise KgError(
            f"A {format} export holds the tables with all their history, and cannot be as of a day. "
            f"Leave the day out, or choose from: {', '.join(formats.GRAPH_FORMATS)}."
        )
    return formats.write_tables({name: table(snapshot, name) for name in EXPORTED}, format, out)
