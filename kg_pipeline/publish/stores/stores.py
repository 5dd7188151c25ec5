"""The store that a workspace's settings name."""

import os

from kg_pipeline.publish.stores.vector_store import VectorStore
from kg_pipeline.schema.errors import StoreError
from kg_pipeline.schema.ids import digest
from kg_pipeline.store.log import Log
from kg_pipeline.store.paths import Paths


def open_store(name: str, paths: Paths) -> VectorStore:
    if name == "lancedb":
        from kg_pipeline.publish.stores.lance import LanceStore

        return LanceStore(paths.vectors)
    if not _url():
        raise StoreError(
            'kg.toml: stores.vectors = "pgvector" needs a server. Set $KG_PGVECTOR_URL to postgresql://user@host/database.'
        )
    try:
        from kg_pipeline.publish.stores.postgres import PgvectorStore
    except ImportError:
        raise StoreError('kg.toml: stores.vectors = "pgvector" needs kg-pipeline\'s extra "pgvector".') from None
    return PgvectorStore(_url(), schema_of(paths))


def whereabouts(name: str, paths: Paths) -> object:
    """Changes when the vectors are to be looked for somewhere else, or have gone. It connects to nothing."""
    if name == "lancedb":
        return sorted(path.name for path in paths.vectors.glob("*.lance"))
    return digest(_url(), schema_of(paths))


def schema_of(paths: Paths) -> str:
    """Neither a copy of the workspace, nor another with the same path on another machine, shares it."""
    return "kg_" + digest(str(paths.root), Log(paths).identity())[:24]


def _url() -> str:
    """Never from the workspace, which may be a stranger's."""
    return os.environ.get("KG_PGVECTOR_URL", "").strip()
