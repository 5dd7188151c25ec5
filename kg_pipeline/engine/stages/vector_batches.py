"""Embedding on many workers. Each turns a file of texts into a file of vectors, which the stage then stores."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING
from uuid import uuid4

from kg_pipeline.engine.batches import MOST_BATCHES
from kg_pipeline.engine.project import Project
from kg_pipeline.models.embeddings import search_model
from kg_pipeline.publish.stores.vector_store import embed_all
from kg_pipeline.schema.errors import ModelUnavailableError
from kg_pipeline.store.files import remove_own, replacing

if TYPE_CHECKING:
    import numpy as np
    import polars as pl


def share_out(project: Project, wanted: Mapping[str, pl.DataFrame], characters: int) -> list[str]:
    """`wanted` has the `key` and `words` that each space lacks. Gives the batches' names. Needs the run lock."""
    import polars as pl

    size = pl.col("words").str.len_chars().cast(pl.Int64)
    total = sum(texts.select(size.sum()).item() for texts in wanted.values())
    characters, names = max(characters, total // MOST_BATCHES + 1), []
    for space, texts in wanted.items():
        (folder := project.paths.embedded / space).mkdir(parents=True, exist_ok=True)
        for abandoned in folder.glob("*.texts"):
            abandoned.unlink(missing_ok=True)
        done = {key for keys, _ in embedded(project, space) for key in keys}
        left = texts.filter(~pl.col("key").is_in(list(done))).with_columns(batch=size.cum_sum() // characters)
        for batch in left.partition_by("batch", include_key=False):
            names.append(f"{space}/{uuid4().hex}")
            with replacing(project.paths.embedded / f"{names[-1]}.texts") as file:
                batch.write_parquet(file)
    return names


def embed_batch(project: Project, name: str) -> int:
    """How many texts it embedded. What it cannot do is left to the stage, which reports why."""
    import polars as pl

    file, search = project.paths.embedded / f"{name}.texts", project.settings.embeddings
    with suppress(FileNotFoundError, ModelUnavailableError):
        texts = pl.read_parquet(file.read_bytes())
        embedder = search_model(project.paths.root, search.search, search.base_url, project.progress)
        assert embedder
        vectors = embed_all(embedder, texts["words"].to_list(), lambda _: None)
        with replacing(file.with_suffix(".vectors")) as result:
            texts.select("key", vector=vectors).write_parquet(result)
        file.unlink(missing_ok=True)
        return texts.height
    return 0


def embedded(project: Project, space: str) -> Iterator[tuple[list[str], np.ndarray]]:
    import polars as pl

    for file in sorted((project.paths.embedded / space).glob("*.vectors")):
        batch = pl.read_parquet(file.read_bytes())
        yield batch["key"].to_list(), batch["vector"].to_numpy()


def discard(project: Project) -> None:
    remove_own(project.paths.embedded, lambda name: name.endswith((".texts", ".vectors")))
