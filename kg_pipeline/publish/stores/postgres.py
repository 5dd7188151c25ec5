"""Vectors in Postgres with pgvector: a schema for each workspace, and a table for each space. No text is sent."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import RLock
from typing import Any

import numpy as np
import psycopg
from pgvector.psycopg import register_vector
from psycopg import errors, sql
from psycopg.conninfo import conninfo_to_dict

from kg_pipeline.publish.stores.ports import INDEXED_FROM, check_dimension
from kg_pipeline.schema.errors import StoreError

_MOST_INDEXED_DIMENSIONS, _WIDEST_SEARCH = 2000, 1000
"""pgvector's limits for HNSW."""


class PgvectorStore:
    def __init__(self, url: str, schema: str, indexed_from: int = INDEXED_FROM) -> None:
        try:
            self._options: dict[str, Any] = {"connect_timeout": 10} | conninfo_to_dict(url)
        except psycopg.Error:
            # Its message would quote the password.
            raise StoreError("$KG_PGVECTOR_URL must be such as postgresql://user:password@host/database.") from None
        self._schema, self._indexed_from = schema, indexed_from
        self._connection: psycopg.Connection[Any] | None = None
        self._lock = RLock()

    def spaces(self) -> set[str]:
        with self._transaction() as cursor:
            return {
                name
                for (name,) in cursor.execute("SELECT tablename FROM pg_tables WHERE schemaname = %s", [self._schema])
            }

    def keys(self, space: str) -> set[str]:
        with self._transaction() as cursor:
            if self._dimension(cursor, space) is None:
                return set()
            return {key for (key,) in cursor.execute(self._sql("SELECT key FROM {table}", space))}

    def put(self, space: str, keys: Sequence[str], vectors: np.ndarray) -> None:
        with self._transaction() as cursor:
            if (dimension := self._dimension(cursor, space)) is None:
                cursor.execute(self._sql("CREATE SCHEMA IF NOT EXISTS {schema}", space))
                create = "CREATE TABLE {table} (key text PRIMARY KEY, vector vector({size}) NOT NULL)"
                cursor.execute(self._sql(create, space, size=vectors.shape[1]))
            else:
                check_dimension(space, dimension, vectors.shape[1])
            with cursor.copy(self._sql("COPY {table} FROM STDIN WITH (FORMAT BINARY)", space)) as copy:
                copy.set_types(["text", "vector"])
                for row in zip(keys, vectors, strict=True):
                    copy.write_row(row)

    def delete(self, space: str, keys: Sequence[str]) -> None:
        with self._transaction() as cursor:
            if self._dimension(cursor, space) is not None:
                cursor.execute(self._sql("DELETE FROM {table} WHERE key = ANY(%s)", space), [list(keys)])

    def nearest(
        self, space: str, vector: np.ndarray, limit: int, among: Sequence[str] | None = None, exact: bool = False
    ) -> dict[str, float]:
        if among is not None and not among:
            return {}
        # The index serves only an order by the bare operator.
        order = "vector <#> %(vector)s" if among is None and not exact and limit <= _WIDEST_SEARCH else "2 DESC"
        where = "" if among is None else "WHERE key = ANY(%(among)s)"
        query = f"SELECT key, -(vector <#> %(vector)s) FROM {{table}} {where} ORDER BY {order} LIMIT %(limit)s"
        with self._transaction() as cursor:
            if (dimension := self._dimension(cursor, space)) is None:
                raise StoreError(f"Postgres has no vectors for {space} in the schema {self._schema}. Run `kg rebuild`.")
            check_dimension(space, dimension, len(vector))
            width = min(max(2 * limit, 400), _WIDEST_SEARCH)
            cursor.execute("SELECT set_config('hnsw.ef_search', %s, true)", [str(width)])
            values = {"vector": vector, "among": list(among or ()), "limit": limit}
            return dict(cursor.execute(self._sql(query, space), values, prepare=False))

    def tidy(self, space: str) -> None:
        """Autovacuum does the compacting."""
        with self._transaction() as cursor:
            [(rows,)] = cursor.execute(self._sql("SELECT count(*) FROM {table}", space))
            can_be_indexed = (self._dimension(cursor, space) or 0) <= _MOST_INDEXED_DIMENSIONS
            if rows >= self._indexed_from and can_be_indexed and not self.is_indexed(space):
                create = "CREATE INDEX {index} ON {table} USING hnsw (vector vector_ip_ops)"
                cursor.execute(self._sql(create, space))
                cursor.execute(self._sql("ANALYZE {table}", space))

    def scrub(self, space: str) -> None:
        """Unlike VACUUM FULL, this may run in a transaction. The server's own log and backups are beyond it."""
        with self._transaction() as cursor:
            cursor.execute(self._sql("CLUSTER {table} USING {primary}", space))

    def is_indexed(self, space: str) -> bool:
        query = "SELECT FROM pg_indexes WHERE schemaname = %s AND indexname = %s"
        with self._transaction() as cursor:
            return cursor.execute(query, [self._schema, f"{space}_nearest"]).rowcount > 0

    def drop(self, space: str) -> None:
        with self._transaction() as cursor:
            cursor.execute(self._sql("DROP TABLE IF EXISTS {table}", space))
            if not self.spaces():
                cursor.execute(self._sql("DROP SCHEMA IF EXISTS {schema}", space))

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def _sql(self, template: str, space: str, **values: int) -> sql.Composed:
        names = {"schema": [self._schema], "table": [self._schema, space], "index": [f"{space}_nearest"]}
        names["primary"] = [f"{space}_pkey"]
        return sql.SQL(template).format(**{key: sql.Identifier(*name) for key, name in names.items()}, **values)

    def _dimension(self, cursor: psycopg.Cursor[Any], space: str) -> int | None:
        query = "SELECT atttypmod FROM pg_attribute WHERE attrelid = to_regclass(%s) AND attname = 'vector'"
        found = cursor.execute(query, [sql.Identifier(self._schema, space).as_string()]).fetchone()
        return found[0] if found else None

    @contextmanager
    def _transaction(self) -> Iterator[psycopg.Cursor[Any]]:
        with self._lock:
            try:
                connection = self._connected()
                with connection.transaction(), connection.cursor() as cursor:
                    yield cursor
            except psycopg.Error as error:
                cause = str(error).strip().partition("\n")[0].rstrip(".")
                raise StoreError(
                    f"Postgres failed: {cause}. Check the server and $KG_PGVECTOR_URL, and try again."
                ) from None

    def _connected(self) -> psycopg.Connection[Any]:
        if self._connection and not self._connection.closed:
            # The server may have been restarted since the last question.
            with suppress(psycopg.OperationalError):
                self._connection.execute("")
                return self._connection
        connection = psycopg.connect(autocommit=True, **self._options)
        try:
            # Another workspace may be adding it at this moment.
            with suppress(errors.UniqueViolation, errors.DuplicateObject):
                connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
            register_vector(connection)
        except psycopg.Error:
            connection.close()
            raise
        self._connection = connection
        return connection
