"""LadybugDB. A writer locks its file, so each generation is a file of its own, and is only read once published."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import ladybug
import polars as pl

from kg_pipeline.publish.stores.choice import LADYBUG_FILE, release_of
from kg_pipeline.publish.stores.ladybug_graph import LadybugGraph, open_database
from kg_pipeline.schema.errors import StoreError
from kg_pipeline.schema.tables import SCHEMAS
from kg_pipeline.store.derived import Derived, Receipt
from kg_pipeline.store.files import sync_folder

_Contents = dict[str, pl.DataFrame]
"""The rows of each of Ladybug's tables."""
_EDGE_TABLES = ("Relation", "Decision")
_TERMS = ("text", "amount", "currency", "percent", "approved_via")
_TYPES = {pl.String(): "STRING", pl.Int64(): "INT64", pl.Float64(): "DOUBLE", pl.Boolean(): "BOOLEAN"}
_MOST_CHURN = 0.25
"""The share of rows that may change before the file is built afresh: deleted rows keep their space."""
_FEW_ROWS, _SLACK = 100, 2**20


class LadybugStore:
    def __init__(self, derived: Derived) -> None:
        self._derived = derived

    def read(self, manifest: Receipt) -> LadybugGraph:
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
            with open_database(file, read_only=False) as database, ladybug.Connection(database) as connection:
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
    with open_database(file, read_only=False) as database, ladybug.Connection(database) as connection:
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
