"""Vectors in LanceDB, a table for each space, in a folder of the workspace.

Each write to a table leaves a fragment that searches must open, and compacting those costs the whole table. So the
latest changes to an indexed table wait in a patch beside it, which is written without LanceDB.
"""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from kg_pipeline.publish.stores.ports import INDEXED_FROM, check_dimension
from kg_pipeline.schema.errors import StoreError
from kg_pipeline.store.files import SCRATCH, replacing

_MOST_VERSIONS = 16
"""Each write leaves a version and some files. Compacting writes the whole table again, so it waits for several."""
_LARGEST_PATCH = 1024
_LEAST_SCORED = 200
_KEYS_PER_FILTER = 4096
_FAILURES = (OSError, RuntimeError, ValueError)


class LanceStore:
    def __init__(self, folder: Path, indexed_from: int = INDEXED_FROM) -> None:
        self._folder, self._indexed_from = folder, indexed_from
        self._tables: dict[str, Any] = {}
        self._patches: dict[str, tuple[object, pl.DataFrame]] = {}
        self._untidy: set[str] = set()

    def spaces(self) -> set[str]:
        return {path.stem for path in self._folder.glob("*.lance")}

    def keys(self, space: str) -> set[str]:
        if not self._has(space):
            return set()
        patch = self._patch(space)
        with self._table(space) as table:
            keys = set(table.search().select(["key"]).limit(None).to_arrow()["key"].to_pylist())
        return keys if patch is None else keys - set(patch["key"]) | set(patch.drop_nulls()["key"])

    def put(self, space: str, keys: Sequence[str], vectors: np.ndarray) -> None:
        if (patch := self._patch(space)) is None:
            return self._add(space, keys, vectors)
        check_dimension(space, patch["vector"].to_numpy().shape[1], vectors.shape[1])
        return self._change(space, patch, pl.DataFrame({"key": keys, "vector": vectors}, patch.schema))

    def delete(self, space: str, keys: Sequence[str]) -> None:
        if (patch := self._patch(space)) is not None:
            self._change(space, patch, pl.DataFrame({"key": keys, "vector": [None] * len(keys)}, patch.schema))
        elif self._has(space):
            self._delete(space, keys)

    def _change(self, space: str, patch: pl.DataFrame, rows: pl.DataFrame) -> None:
        patch = pl.concat([patch, rows]).unique("key", keep="last", maintain_order=True)
        if patch.height > _LARGEST_PATCH:
            self._fold(space, patch)
        else:
            self._write_patch(space, patch)

    def _fold(self, space: str, patch: pl.DataFrame) -> None:
        """The patch is emptied last, so a reader that has read it first misses nothing."""
        self._delete(space, patch["key"].to_list())
        if (rows := patch.drop_nulls()).height:
            self._add(space, rows["key"].to_list(), rows["vector"].to_numpy())
        self._write_patch(space, patch.clear())

    def _add(self, space: str, keys: Sequence[str], vectors: np.ndarray) -> None:
        import pyarrow as pa

        flat = pa.array(vectors.astype(np.float32).ravel())
        rows = pa.table({"key": list(keys), "vector": pa.FixedSizeListArray.from_arrays(flat, vectors.shape[1])})
        with self._table(space, schema=rows.schema) as table:
            check_dimension(space, _dimension(table), vectors.shape[1])
            table.add(rows)
        self._untidy.add(space)

    def _delete(self, space: str, keys: Sequence[str]) -> None:
        with self._table(space) as table:
            for start in range(0, len(keys), _KEYS_PER_FILTER):
                table.delete(_has_key(keys[start : start + _KEYS_PER_FILTER]))
        self._untidy.add(space)

    def _patch(self, space: str) -> pl.DataFrame | None:
        """Each `key` with its `vector`, which is null if it was deleted. None if the table has no index."""
        try:
            with self._patch_file(space).open("rb") as file:
                about = os.fstat(file.fileno())
                stamp, held = (about.st_ino, about.st_size, about.st_mtime_ns), self._patches.get(space)
                if not held or held[0] != stamp:
                    self._patches[space] = held = stamp, pl.read_ipc(file.read())
        except FileNotFoundError:
            return None
        except (OSError, pl.exceptions.PolarsError) as error:
            raise self._failure(error) from None
        return held[1].clone()

    def _write_patch(self, space: str, patch: pl.DataFrame) -> None:
        with replacing(self._patch_file(space)) as file:
            patch.rechunk().write_ipc(file)

    def _patch_file(self, space: str) -> Path:
        return self._folder / f"{space}.lance" / "patch.arrow"

    def nearest(
        self, space: str, vector: np.ndarray, limit: int, among: Sequence[str] | None = None, exact: bool = False
    ) -> dict[str, float]:
        if among is not None and not among:
            return {}
        patch, wanted = self._patch(space), limit
        changed = set() if patch is None else set(patch["key"].to_list())
        while True:
            hits = self._retried(space, vector, wanted, among, exact)
            scores = {key: score for key, score in hits.items() if key not in changed}
            if len(scores) >= limit or len(hits) < wanted:
                break
            wanted += 2 * (len(hits) - len(scores))
        if patch is not None and (rows := patch.drop_nulls()).height:
            rows = rows if among is None else rows.filter(pl.col("key").is_in(list(among)))
            # Unlike `@`, this starts no threads.
            products = np.einsum("ij,j", rows["vector"].to_numpy(), vector)
            scores |= dict(zip(rows["key"].to_list(), products.tolist(), strict=True))
        return dict(islice(sorted(scores.items(), key=lambda hit: -hit[1]), limit))

    def _retried(
        self, space: str, vector: np.ndarray, limit: int, among: Sequence[str] | None, exact: bool
    ) -> dict[str, float]:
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
                # The index holds rough vectors, so its hits are scored again in full.
                query = query.refine_factor(-(-_LEAST_SCORED // limit))
            hits = query.to_arrow()
        return dict(zip(hits["key"].to_pylist(), (1 - hits["_distance"].to_numpy()).tolist(), strict=True))

    def tidy(self, space: str) -> None:
        if space not in self._untidy and self._patch_file(space).exists():
            return
        from lancedb.index import BTree, IvfRq, IvfSq

        self._untidy.discard(space)
        with self._table(space) as table:
            rows, is_indexed = table.count_rows(), self.is_indexed(space)
            needs_index = rows >= self._indexed_from and not is_indexed
            if needs_index or len(table.list_versions()) > _MOST_VERSIONS:
                # Only the newest version stays. A reader that had another open tries again.
                table.optimize(cleanup_older_than=timedelta(milliseconds=1))
            if needs_index:
                table.create_index("key", config=BTree(), replace=True)
                # Scanning a bit for each dimension is as fast as HNSW, misses less, and is built 40 times as soon.
                codes = IvfSq if _dimension(table) % 8 else IvfRq
                table.create_index("vector", config=codes(distance_type="dot", num_partitions=1))
            if (needs_index or is_indexed) and not self._patch_file(space).exists():
                columns = {"key": pl.String(), "vector": pl.Array(pl.Float32, _dimension(table))}
                self._write_patch(space, pl.DataFrame(schema=columns))

    def scrub(self, space: str) -> None:
        if (patch := self._patch(space)) is not None:
            self._fold(space, patch)
            self._patch_file(space).unlink()
        for abandoned in self._patch_file(space).parent.glob(f"{SCRATCH}*"):
            abandoned.unlink()
        with self._table(space) as table:
            self._tables[space] = table = self._database.create_table(space, table.to_arrow(), mode="overwrite")
            table.optimize(cleanup_older_than=timedelta(milliseconds=1), delete_unverified=True)
        self.tidy(space)

    def is_indexed(self, space: str) -> bool:
        with self._table(space) as table:
            return any(index.index_type in ("IvfRq", "IvfSq") for index in table.list_indices())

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

        # A reader stays open from pass to pass, since loading an index takes long.
        return lancedb.connect(self._folder, read_consistency_interval=timedelta(0))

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
            raise self._failure(error) from None

    def _failure(self, error: Exception) -> StoreError:
        return StoreError(f"LanceDB failed in {self._folder}: {error}. If this persists, run `kg rebuild`.")


def _dimension(table: Any) -> int:
    return int(table.schema.field("vector").type.list_size)


def _has_key(keys: Sequence[str]) -> str:
    quoted = ("'" + key.replace("'", "''") + "'" for key in keys)
    return f"key IN ({', '.join(quoted)})"
