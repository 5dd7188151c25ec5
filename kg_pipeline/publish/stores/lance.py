"""Vectors in LanceDB, a table for each space, in a folder of the workspace."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from kg_pipeline.publish.stores.ports import INDEXED_FROM, check_dimension
from kg_pipeline.schema.errors import StoreError

_MOST_VERSIONS = 16
"""Each write leaves a version and some files. Compacting writes the whole table again, so it waits for several."""
_KEYS_PER_FILTER = 4096
_FAILURES = (OSError, RuntimeError, ValueError)


class LanceStore:
    def __init__(self, folder: Path, indexed_from: int = INDEXED_FROM) -> None:
        self._folder, self._indexed_from = folder, indexed_from
        self._tables: dict[str, Any] = {}

    def spaces(self) -> set[str]:
        return {path.stem for path in self._folder.glob("*.lance")}

    def keys(self, space: str) -> set[str]:
        if not self._has(space):
            return set()
        with self._table(space) as table:
            return set(table.search().select(["key"]).limit(None).to_arrow()["key"].to_pylist())

    def put(self, space: str, keys: Sequence[str], vectors: np.ndarray) -> None:
        import pyarrow as pa

        flat = pa.array(vectors.astype(np.float32).ravel())
        rows = pa.table({"key": list(keys), "vector": pa.FixedSizeListArray.from_arrays(flat, vectors.shape[1])})
        with self._table(space, schema=rows.schema) as table:
            check_dimension(space, _dimension(table), vectors.shape[1])
            table.merge_insert("key").when_matched_update_all().when_not_matched_insert_all().execute(rows)

    def delete(self, space: str, keys: Sequence[str]) -> None:
        if self._has(space):
            with self._table(space) as table:
                for start in range(0, len(keys), _KEYS_PER_FILTER):
                    table.delete(_has_key(keys[start : start + _KEYS_PER_FILTER]))

    def nearest(
        self, space: str, vector: np.ndarray, limit: int, among: Sequence[str] | None = None, exact: bool = False
    ) -> dict[str, float]:
        if among is not None and not among:
            return {}
        # A run may have cleaned up the version that was open. The second try opens the newest.
        with suppress(StoreError):
            return self._nearest(space, vector, limit, among, exact)
        return self._nearest(space, vector, limit, among, exact)

    def _nearest(
        self, space: str, vector: np.ndarray, limit: int, among: Sequence[str] | None, exact: bool
    ) -> dict[str, float]:
        with self._table(space) as table:
            check_dimension(space, _dimension(table), len(vector))
            query = table.search(vector).distance_type("dot").select(["key", "_distance"]).limit(limit)
            if among is not None:
                query = query.where(_has_key(among), prefilter=True)
            if exact or among is not None:
                query = query.bypass_vector_index()
            else:
                # The index holds 8-bit vectors, so its hits are scored again in full.
                query = query.ef(max(limit, 500)).refine_factor(1)
            hits = query.to_arrow()
        return dict(zip(hits["key"].to_pylist(), (1 - hits["_distance"].to_numpy()).tolist(), strict=True))

    def tidy(self, space: str) -> None:
        from lancedb.index import BTree, HnswSq

        with self._table(space) as table:
            needs_index = table.count_rows() >= self._indexed_from and not self.is_indexed(space)
            if not needs_index and len(table.list_versions()) <= _MOST_VERSIONS:
                return
            # Only the newest version stays. A reader that had another open tries again.
            table.optimize(cleanup_older_than=timedelta(milliseconds=1))
            if needs_index:
                table.create_index("key", config=BTree(), replace=True)
                table.create_index("vector", config=HnswSq(distance_type="dot", num_partitions=1, ef_construction=150))

    def scrub(self, space: str) -> None:
        with self._table(space) as table:
            self._tables[space] = table = self._database.create_table(space, table.to_arrow(), mode="overwrite")
            table.optimize(cleanup_older_than=timedelta(milliseconds=1), delete_unverified=True)
        self.tidy(space)

    def is_indexed(self, space: str) -> bool:
        with self._table(space) as table:
            return any("vector" in index.columns for index in table.list_indices())

    def drop(self, space: str) -> None:
        self._tables.pop(space, None)
        if self._has(space):
            shutil.rmtree(self._folder / f"{space}.lance")

    def close(self) -> None:
        self._tables.clear()

    def _has(self, space: str) -> bool:
        return (self._folder / f"{space}.lance").is_dir()

    @cached_property
    def _database(self) -> Any:
        os.environ.setdefault("LANCEDB_LOG", "error")
        import lancedb

        return lancedb.connect(self._folder)

    @contextmanager
    def _table(self, space: str, schema: Any = None) -> Iterator[Any]:
        try:
            if (table := self._tables.get(space)) is None:
                if self._has(space):
                    table = self._database.open_table(space)
                elif schema:
                    table = self._database.create_table(space, schema=schema)
                else:
                    raise StoreError(f"{self._folder} has no vectors for {space}. `kg run` builds them.")
            self._tables[space] = table
            yield table
        except _FAILURES as error:
            self._tables.pop(space, None)
            raise StoreError(
                f"LanceDB failed in {self._folder}: {error}. If this persists, run `kg rebuild`."
            ) from None


def _dimension(table: Any) -> int:
    return int(table.schema.field("vector").type.list_size)


def _has_key(keys: Sequence[str]) -> str:
    quoted = ("'" + key.replace("'", "''") + "'" for key in keys)
    return f"key IN ({', '.join(quoted)})"
