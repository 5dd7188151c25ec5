"""LadybugDB. A writer locks its file, so each generation is a file of its own, and is only read once published."""

import math
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any

import ladybug
import numpy as np
import polars as pl

from kg_pipeline.publish.stores.ports import LADYBUG_FILE, NODE_COLUMNS, numbered, release_of
from kg_pipeline.schema.errors import KgError, StoreError
from kg_pipeline.schema.tables import SCHEMAS
from kg_pipeline.store.derived import Derived, Receipt, Shelf
from kg_pipeline.store.files import sync_folder

_QUOTED_OR_COMMENT = re.compile(
    r"""(?P<quoted>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`)|(?P<comment>//[^\r\n]*|/\*.*?\*/)|['"`]|/\*""",
    re.DOTALL,
)
_OPENING = re.compile(r"\s*(?:(?:EXPLAIN|PROFILE)\s+)?(?:MATCH|OPTIONAL|UNWIND|WITH|RETURN|CALL)\b", re.IGNORECASE)
# These two clauses may come in the middle of a query too.
_LOAD = re.compile(r"LOAD\W*(?:FROM|WITH\W*HEADERS)", re.IGNORECASE)
_CALL = re.compile(
    r"(?<![a-z_])CALL(?![a-z0-9_])(?!\s+(?:show_tables|table_info|show_connection|show_functions)\s*\()", re.IGNORECASE
)
_INTERNAL = ("_ID", "_SRC", "_DST")
"""Positions in the file, which differ from one generation to the next."""


_ENDS = {"src": "a.id", "tgt": "b.id"}
_FEW_NODES = 500
"""Ladybug compares every node with each item of a list, so for more than this it is quicker to read all edges."""

_Contents = dict[str, pl.DataFrame]
"""The rows of each of Ladybug's tables."""
_EDGE_TABLES = ("Relation", "Decision")
_TERMS = ("text", "amount", "currency", "percent", "approved_via")
_TYPES = {pl.String(): "STRING", pl.Int64(): "INT64", pl.Float64(): "DOUBLE", pl.Boolean(): "BOOLEAN"}
_MOST_CHURN = 0.25
"""The share of rows that may change before the file is built afresh: deleted rows keep their space."""
_FEW_ROWS, _SLACK = 100, 2**20


def _open_database(file: Path, *, read_only: bool) -> ladybug.Database:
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
            self._database = _open_database(file, read_only=True)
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
        query, values = _only_reading(query, parameters), dict(parameters)
        try:
            with ladybug.Connection(self._database) as connection:
                connection.set_query_timeout(max(int(seconds * 1000), 1))
                # Given a text, the driver would paste some parameters into it, after it was checked.
                result = connection.execute(_Statement(connection, query, values), values)
                assert not isinstance(result, list)
                rows = _as_json(result.get_n(limit))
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


class LadybugStore:
    def __init__(self, derived: Derived) -> None:
        self._derived = derived

    def read(self, manifest: Receipt, shelf: Shelf) -> LadybugGraph:
        return LadybugGraph(self._derived.file(manifest, LADYBUG_FILE))

    def write(self, state: Receipt, last: Receipt) -> Receipt:
        before = last.details.get("graph", {})
        is_usable = LADYBUG_FILE in last.tables and before.get("release") == release_of("ladybug")
        kept = Receipt("", {LADYBUG_FILE: last.tables.get(LADYBUG_FILE, "")}, details=before)
        if is_usable and all(state.tables[name] == last.tables[name] for name in ("entities", "edges", "decisions")):
            return kept
        contents = self._contents(state)
        changed = _changed(self._contents(last), contents) if is_usable else {}
        churn = sum(map(len, changed.values()))
        if is_usable and not churn:
            return kept
        churn += before.get("churn", 0)
        has_room = churn <= _FEW_ROWS + _MOST_CHURN * sum(map(len, contents.values()))
        file = self._derived.new_generation() / LADYBUG_FILE
        try:
            if is_usable and has_room and self._patch(last, file, contents, changed):
                details = before | {"churn": churn}
            else:
                _build(file, contents)
                details = {"release": release_of("ladybug"), "churn": 0, "built_size": file.stat().st_size}
            with file.open("r+b") as written:
                os.fsync(written.fileno())
            sync_folder(file.parent)
        except (RuntimeError, OSError) as error:
            shutil.rmtree(file.parent, ignore_errors=True)
            raise StoreError(
                f"The graph could not be written to Ladybug: {str(error).rstrip('.')}. The last good graph stays. "
                "Check the free space, the memory and the permissions, and run again."
            ) from None
        return Receipt("", {LADYBUG_FILE: file.parent.name}, details=details)

    def _contents(self, state: Receipt) -> _Contents:
        entities, edges = (self._derived.read(state, name) for name in ("entities", "edges"))
        terms = self._derived.read(state, "decisions", lambda rows: rows.select("id", *_TERMS))
        ends = ["src", "tgt"]
        edges = edges.select(*ends, pl.exclude(ends)).filter(
            pl.col(end).is_in(entities["id"].implode()) for end in ends
        )
        return {
            "Entity": entities.select(list(SCHEMAS["entities"])),
            "Relation": edges.filter(kind="relation"),
            "Decision": edges.filter(kind="decision").join(terms, on="id", how="left", maintain_order="left"),
        }

    def _patch(self, last: Receipt, file: Path, contents: _Contents, changed: dict[str, pl.Series]) -> bool:
        """Write the changes to a copy of the last file. False if that is damaged or has grown fat, leaving nothing."""
        with suppress(RuntimeError):
            shutil.copyfile(self._derived.file(last, LADYBUG_FILE), file)
            with _open_database(file, read_only=False) as database, ladybug.Connection(database) as connection:
                _apply(connection, contents, changed)
                _finish(connection, contents)
            if file.stat().st_size <= 2 * last.details["graph"]["built_size"] + _SLACK:
                return True
        for leftover in file.parent.iterdir():
            leftover.unlink()
        return False


def _changed(old: _Contents, new: _Contents) -> dict[str, pl.Series]:
    """The ids that each table gains, loses or has other values for."""
    changed = {}
    for name in new:
        a, b = (rows[name].select("id", hash=rows[name].hash_rows()) for rows in (old, new))
        differing = [one.join(other, on=["id", "hash"], how="anti") for one, other in ((a, b), (b, a))]
        changed[name] = pl.concat(differing)["id"].unique().sort()
    return changed


def _build(file: Path, contents: _Contents) -> None:
    with _open_database(file, read_only=False) as database, ladybug.Connection(database) as connection:
        for name, rows in contents.items():
            columns = ", ".join(
                f"`{column}` {_TYPES.get(dtype, 'STRING[]')}"
                for column, dtype in rows.drop("src", "tgt", strict=False).schema.items()
            )
            if name in _EDGE_TABLES:
                connection.execute(f"CREATE REL TABLE {name}(FROM Entity TO Entity, {columns})")
            else:
                connection.execute(f"CREATE NODE TABLE {name}({columns}, PRIMARY KEY(id))")
            _send(connection, f"COPY {name} FROM $rows", rows)
        _finish(connection, contents)


def _apply(connection: ladybug.Connection, contents: _Contents, changed: dict[str, pl.Series]) -> None:
    fresh = {name: rows.filter(pl.col("id").is_in(changed[name].implode())) for name, rows in contents.items()}
    for name in _EDGE_TABLES:
        gone = changed[name].to_frame("gone")
        _send(connection, f"LOAD FROM $rows MATCH ()-[e:{name}]->() WHERE e.id = gone DELETE e", gone)
    gone = changed["Entity"].to_frame("gone").filter(~pl.col("gone").is_in(fresh["Entity"]["id"].implode()))
    _send(connection, "LOAD FROM $rows MATCH (n:Entity {id: gone}) DELETE n", gone)
    values = ", ".join(f"n.`{column}` = `{column}`" for column in fresh["Entity"].columns if column != "id")
    _send(connection, f"LOAD FROM $rows MERGE (n:Entity {{id: id}}) SET {values}", fresh["Entity"])
    for name in _EDGE_TABLES:
        _send(connection, f"COPY {name} FROM $rows", fresh[name])


def _send(connection: ladybug.Connection, statement: str, rows: pl.DataFrame) -> None:
    """As Arrow, so that no text is ever quoted or parsed."""
    if rows.height:
        connection.execute(statement, {"rows": rows.rechunk().to_arrow()})


def _finish(connection: ladybug.Connection, contents: _Contents) -> None:
    # Closing would checkpoint too, but keeps quiet about a full disk.
    connection.execute("CHECKPOINT")
    for name, rows in contents.items():
        pattern = f"()-[:{name}]->()" if name in _EDGE_TABLES else f"(:{name})"
        result = connection.execute(f"MATCH {pattern} RETURN count(*)")
        assert not isinstance(result, list)
        if result.get_all() != [[rows.height]]:
            raise RuntimeError(f"the table {name} does not hold the {rows.height} rows that it was given")


def _only_reading(query: str, parameters: Mapping[str, Any]) -> str:
    """The query to run, or an error. Its comments are blanked, as Ladybug ends some elsewhere than one would think.

    A read-only database refuses writes to itself, but still reads and writes other files and loads extensions.
    """

    def blanked(match: re.Match[str]) -> str:
        if not match.lastgroup:
            raise KgError(f"The query opens {match[0]} at character {match.start() + 1}, and does not close it.")
        return match[0] if match["quoted"] else re.sub(r"[^\n]", " ", match[0])

    query = _QUOTED_OR_COMMENT.sub(blanked, query).rstrip().removesuffix(";")
    code = _QUOTED_OR_COMMENT.sub("''", query)
    if ";" in code:
        raise KgError("Give one statement at a time.")
    if not _OPENING.match(code):
        raise KgError("Cypher is read-only here. Begin the query with MATCH, OPTIONAL MATCH, UNWIND, WITH or RETURN.")
    if _LOAD.search(code):
        raise KgError(
            "Cypher is read-only here, and reads only the graph. Pass values as parameters, not by LOAD FROM."
        )
    if _CALL.search(code):
        raise KgError(
            "Cypher is read-only here. CALL takes show_tables, table_info, show_connection or show_functions."
        )
    # Ladybug would take it for null, and find nothing.
    if missing := sorted(set(re.findall(r"\$(\w+)", code)) - parameters.keys()):
        raise KgError(f'The query uses ${missing[0]}. Give the parameter "{missing[0]}" a value.')
    return query


def _as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _as_json(one) for key, one in value.items() if key not in _INTERNAL}
    if isinstance(value, list):
        return [_as_json(one) for one in value]
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, bytes):
        return value.hex()
    return value if value is None or isinstance(value, str | int) else str(value)
