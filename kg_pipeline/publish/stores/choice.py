"""The stores that a workspace's settings name, or that a manifest was published with."""

import os

from kg_pipeline.publish.stores import embedded, lance
from kg_pipeline.publish.stores.ports import LADYBUG_FILE, GraphStore, VectorStore
from kg_pipeline.schema.errors import StoreError
from kg_pipeline.schema.ids import digest
from kg_pipeline.store.derived import Derived, Receipt
from kg_pipeline.store.log import Log
from kg_pipeline.store.paths import Paths

GRAPH_TABLES = ("entities", "edges", LADYBUG_FILE)
"""All that an open graph depends on."""


def open_graph_store(name: str, derived: Derived) -> GraphStore:
    if name == "embedded":
        return embedded.EmbeddedStore(derived)
    try:
        from kg_pipeline.publish.stores.ladybug import LadybugStore
    except ImportError:
        raise StoreError(
            'kg.toml: stores.graph = "ladybug" needs kg-pipeline\'s extra "ladybug". '
            'Install it, or set stores.graph = "embedded" and run `kg run`.'
        ) from None
    return LadybugStore(derived)


def store_of(manifest: Receipt) -> str:
    """Readers go by what was published, whatever the settings say by now."""
    return "ladybug" if LADYBUG_FILE in manifest.tables else "embedded"


def open_vector_store(name: str, paths: Paths) -> VectorStore:
    if name == "lancedb":
        return lance.LanceStore(paths.vectors)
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
