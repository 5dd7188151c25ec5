"""Search indexes in LanceDB. A row is keyed by its text's hash, so a text is embedded once wherever it moves."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from kg_pipeline.model.ids import digest, digest_bytes
from kg_pipeline.model.progress import Progress
from kg_pipeline.projections.graph import admitted

if TYPE_CHECKING:
    import numpy as np

    from kg_pipeline.providers.embeddings import Embedder

Kind = Literal["passages", "entities", "decisions"]
KINDS: tuple[Kind, ...] = ("passages", "entities", "decisions")
_BATCH = 128
_ROWS_PER_WRITE = 2048


def searchable(kind: Kind, rows: pl.DataFrame) -> pl.DataFrame:
    """The rows of a table that can be found, each with the `words` that stand for it and their `key`."""
    if kind == "passages":
        words = pl.concat_str("title", "text", separator="\n", ignore_nulls=True)
    elif kind == "entities":
        rows = rows.filter(pl.col("type") != "url")
        words = pl.concat_list("name", "aliases").list.join(", ")
    else:
        rows, words = admitted(rows), pl.col("text")
    rows = rows.with_columns(words=words)
    return rows.with_columns(key=pl.Series([digest_bytes(text.encode()) for text in rows["words"]], dtype=pl.String))


class Index:
    """One version of one table. Each search gives the best keys with their scores."""

    def __init__(self, table: Any) -> None:
        self._table = table

    def by_keywords(self, query: str, limit: int) -> dict[str, float]:
        # Bare words, so that quotes and operators in a query are only text.
        if not (words := " ".join(re.findall(r"\w+", query.casefold()))):
            return {}
        hits = self._table.search(words, query_type="fts").select(["key", "_score"]).limit(limit).to_list()
        return {hit["key"]: hit["_score"] for hit in hits}

    def by_meaning(self, vector: np.ndarray, limit: int) -> dict[str, float]:
        nearest = self._table.search(vector).distance_type("dot").select(["key", "_distance"])
        return {hit["key"]: 1 - hit["_distance"] for hit in nearest.limit(limit).to_list()}


class VectorStore:
    """The indexes of one embedding model. Another model gets another folder, so their vectors never meet."""

    def __init__(self, root: Path, model: str) -> None:
        self.folder = root / digest(model)[:16]

    def has(self, kind: Kind) -> bool:
        return (self.folder / f"{kind}.lance").is_dir()

    def update(
        self, kind: Kind, rows: pl.DataFrame, embedder: Embedder | None, pinned: int | None, progress: Progress
    ) -> tuple[int, int]:
        """Make the index hold exactly these rows. Returns its version, and how many texts were new."""
        wanted = rows.select("key", "words").unique("key").sort("key")
        table = self._open(kind, embedder)
        held = table.search().select(["key"]).limit(None).to_arrow()["key"].to_pylist()
        new = wanted.filter(~pl.col("key").is_in(pl.Series(held, dtype=pl.String).implode()))
        gone = sorted(set(held) - set(wanted["key"]))
        for start in range(0, len(gone), _ROWS_PER_WRITE):
            # Keys are hex digests, so no user's text reaches this SQL.
            table.delete(f"key IN ({', '.join(map(repr, gone[start : start + _ROWS_PER_WRITE]))})")
        for start in range(0, new.height, _ROWS_PER_WRITE):
            batch = new.slice(start, _ROWS_PER_WRITE)
            if embedder:
                tell = lambda done, start=start: progress.advance(f"Embedding {kind}", start + done, new.height)  # noqa: E731
                batch = batch.with_columns(vector=_embed(batch["words"].to_list(), embedder, tell))
            table.add(batch.to_arrow().cast(table.schema))
        if new.height or gone or table.version != pinned:
            _tidy(table, pinned)
        return table.version, new.height

    def open(self, kind: Kind, version: int) -> Index:
        table = self._connect().open_table(kind)
        table.checkout(version)
        return Index(table)

    def remove_others(self) -> None:
        for folder in self.folder.parent.iterdir():
            if folder != self.folder:
                shutil.rmtree(folder, ignore_errors=True)

    def _connect(self) -> Any:
        os.environ.setdefault("LANCEDB_LOG", "error")
        import lancedb

        return lancedb.connect(self.folder)

    def _open(self, kind: Kind, embedder: Embedder | None) -> Any:
        import pyarrow as pa

        fields = [("key", pa.string()), ("words", pa.string())]
        if self.has(kind):
            return self._connect().open_table(kind)
        if embedder:
            fields.append(("vector", pa.list_(pa.float32(), embedder.embed(["size"]).shape[1])))
        return self._connect().create_table(kind, schema=pa.schema(fields))


def _embed(texts: list[str], embedder: Embedder, tell: Callable[[int], None]) -> pl.Series:
    parts = []
    for start in range(0, len(texts), _BATCH):
        tell(start)
        parts.append(pl.Series(embedder.embed(texts[start : start + _BATCH])))
    tell(len(texts))
    return pl.concat(parts)


def _tidy(table: Any, pinned: int | None) -> None:
    """Index the keywords, compact, and drop the versions from before the one that readers may still be using."""
    from lancedb.index import FTS

    # Built anew, since an updated index would still count deleted rows in its scores.
    table.create_index("words", config=FTS(stem=True, remove_stop_words=True), replace=True)
    written = next((one["timestamp"] for one in table.list_versions() if one["version"] == pinned), None)
    age = datetime.now(written.tzinfo) - written + timedelta(seconds=1) if written else timedelta(seconds=1)
    table.optimize(cleanup_older_than=age)
