"""Reading one of Ladybug's files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import ladybug
import numpy as np
import polars as pl

from kg_pipeline.publish.stores.cypher import as_json, only_reading
from kg_pipeline.publish.stores.graph_store import NODE_COLUMNS, numbered
from kg_pipeline.schema.errors import KgError, StoreError
from kg_pipeline.schema.tables import SCHEMAS

_ENDS = {"src": "a.id", "tgt": "b.id"}
_FEW_NODES = 500
"""Ladybug compares every node with each item of a list, so for more than this it is quicker to read all edges."""


def open_database(file: Path, *, read_only: bool) -> ladybug.Database:
    # By default each one reserves 8 TB of addresses, and a process runs out of them at its sixteenth workspace.
    return ladybug.Database(file, read_only=read_only, max_db_size=2**36)


class _Statement(ladybug.PreparedStatement):
    # Without it, one that could not be prepared prints a traceback as it is collected.
    _prepared_statement = None


class LadybugGraph:
    """The file stays open for as long as this lives, and stays readable if a run cleans it up meanwhile."""

    def __init__(self, file: Path) -> None:
        self._file = file
        try:
            self._database = open_database(file, read_only=True)
        except RuntimeError as error:
            file.stat()  # If it has gone, the question is asked again of the new state.
            raise self._unreadable(error) from None
        self.nodes = self._rows("entities", "MATCH (e:Entity)", {name: f"e.{name}" for name in NODE_COLUMNS}).sort("id")

    def touching(self, nodes: np.ndarray, columns: Sequence[str]) -> pl.DataFrame:
        if nodes.size > _FEW_NODES:
            edges = self._edges("", nodes, columns)
            return edges.filter(np.isin(edges["src"].to_numpy(), nodes) | np.isin(edges["tgt"].to_numpy(), nodes))
        outgoing, incoming = (self._edges(f"WHERE {end} IN $ids", nodes, columns) for end in _ENDS.values())
        return pl.concat([outgoing, incoming.filter(~np.isin(incoming["src"].to_numpy(), nodes))])

    def between(self, nodes: np.ndarray) -> pl.DataFrame:
        columns = [name for name in SCHEMAS["edges"] if name not in _ENDS]
        return self._edges("WHERE a.id IN $ids AND b.id IN $ids", nodes, columns)

    def cypher(self, query: str, parameters: Mapping[str, Any], limit: int, seconds: float) -> dict[str, Any]:
        """Not of the port: no other store has a language."""
        query, values = only_reading(query, parameters), dict(parameters)
        try:
            with ladybug.Connection(self._database) as connection:
                connection.set_query_timeout(max(int(seconds * 1000), 1))
                # Given a text, the driver would paste some parameters into it, after it was checked.
                result = connection.execute(_Statement(connection, query, values), values)
                assert not isinstance(result, list)
                rows = as_json(result.get_n(limit))
                return {"columns": result.get_column_names(), "rows": rows, "cut": result.get_num_tuples() - len(rows)}
        except (RuntimeError, TypeError, ValueError, OverflowError) as error:
            if str(error) == "Interrupted.":
                raise KgError(
                    f"The query was stopped after {seconds:g} s. Narrow it, or give it a longer timeout."
                ) from None
            if isinstance(error, TypeError) or str(error).startswith("Unable to cast Python"):
                raise KgError("Ladybug cannot take a value. Give valid Unicode, and numbers within 64 bits.") from None
            raise KgError(f"Ladybug: {error}") from None

    def _edges(self, where: str, nodes: np.ndarray, columns: Sequence[str]) -> pl.DataFrame:
        returned = _ENDS | {name: f"e.`{name}`" for name in columns}
        if nodes.size:
            given = {"ids": self.nodes["id"].gather(nodes).to_list()} if where else {}
            edges = self._rows("edges", f"MATCH (a:Entity)-[e]->(b:Entity) {where}", returned, **given)
        else:
            edges = pl.DataFrame(schema={name: SCHEMAS["edges"][name] for name in returned})
        return numbered(edges, self.nodes).select(list(returned))

    def _rows(self, table: str, match: str, returned: dict[str, str], **parameters: Any) -> pl.DataFrame:
        columns = ", ".join(f"{value} AS `{name}`" for name, value in returned.items())
        try:
            with ladybug.Connection(self._database) as connection:
                result = connection.execute(f"{match} RETURN {columns}", parameters)
                assert not isinstance(result, list)
                return result.get_as_pl().select(pl.col(name).cast(SCHEMAS[table][name]) for name in returned)
        except RuntimeError as error:
            raise self._unreadable(error) from None

    def _unreadable(self, error: RuntimeError) -> StoreError:
        return StoreError(f"{self._file} cannot be read: {str(error).rstrip('.')}. Run `kg rebuild`.")
