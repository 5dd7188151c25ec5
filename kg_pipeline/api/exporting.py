"""The published graph, for other tools."""

from __future__ import annotations

from datetime import date
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from kg_pipeline.api.asking import day_of
from kg_pipeline.api.workspace import Base
from kg_pipeline.schema.errors import KgError, check_choice
from kg_pipeline.store.paths import at_home

if TYPE_CHECKING:
    import networkx as nx
    import polars as pl

    from kg_pipeline.publish.exports.contents import Graph
    from kg_pipeline.query.snapshot import Snapshot


class Exporting(Base):
    def table(self, name: str) -> pl.DataFrame:
        """One of the tables that `export` writes."""
        from kg_pipeline.publish.exports.tables import for_users
        from kg_pipeline.schema.tables import EXPORTED

        check_choice("table", name, EXPORTED)
        return self._ask(lambda snapshot: for_users(name, snapshot[name]).clone())

    def to_networkx(self, *, as_of: str | date | None = None) -> nx.MultiDiGraph[str]:
        """Entities as nodes; relations, and decisions that were not rejected, as edges keyed by their id.

        A record is a node too, with edges to its document and its owner.
        With `as_of`, the relations that hold on that day, and the decisions made by then.
        """
        from kg_pipeline.publish.exports.network import to_networkx

        return to_networkx(self._graph(as_of))

    def export(
        self, out: str | PathLike[str], *, format: str | None = None, as_of: str | date | None = None
    ) -> list[Path]:
        """Write the tables, or the graph of `to_networkx`, to `out`. Returns the files.

        "jsonl", "csv" and "parquet" write a folder with every table. "graphml", "turtle" and "cypher" write the graph
        as one file, and "neo4j" as a folder; these four take `as_of`.
        With no format, an ending of .graphml, .ttl or .cypher decides, and a folder gets "jsonl".
        """
        from kg_pipeline.publish.exports.formats import GRAPH_FORMATS, format_for, write_graph
        from kg_pipeline.publish.exports.tables import for_users, write_tables
        from kg_pipeline.schema.tables import EXPORTED

        path = at_home(out)
        format = format_for(path, format)
        if as_of is not None and format not in GRAPH_FORMATS:
            raise KgError(
                f"A {format} export holds the tables with all their history, and cannot be as of a day. "
                f"Leave the day out, or choose from: {', '.join(GRAPH_FORMATS)}."
            )
        self._warn_of_old_verdicts()
        if format in GRAPH_FORMATS:
            return write_graph(self._graph(as_of), format, path, self.path, self._progress)
        tables = self._ask(lambda snapshot: {name: for_users(name, snapshot[name]) for name in EXPORTED})
        return write_tables(tables, format, path)

    def _graph(self, as_of: str | date | None) -> Graph:
        from kg_pipeline.publish.exports.contents import NEEDS, graph_of
        from kg_pipeline.query.as_of import edges_on, written_by

        day = day_of(as_of)

        def read(snapshot: Snapshot) -> Graph:
            tables = {name: snapshot.rows(name, columns=columns) for name, columns in NEEDS.items()}
            records = snapshot["records"].filter(written_by(snapshot, day))
            return graph_of(tables | {"edges": edges_on(snapshot, day), "records": records}, day)

        return self._ask(read)
