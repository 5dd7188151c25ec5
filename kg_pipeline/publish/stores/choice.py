"""The store that a workspace's settings name, or that a manifest was published with."""

from importlib.metadata import PackageNotFoundError, version

from kg_pipeline.publish.stores.graph_store import GraphStore
from kg_pipeline.schema.errors import StoreError
from kg_pipeline.store.derived import Derived, Receipt

LADYBUG_FILE = "graph.lbug"
GRAPH_TABLES = ("entities", "edges", LADYBUG_FILE)
"""All that an open graph depends on."""


def open_store(name: str, derived: Derived) -> GraphStore:
    if name == "embedded":
        from kg_pipeline.publish.stores.embedded import EmbeddedStore

        return EmbeddedStore(derived)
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


def release_of(name: str) -> str | None:
    """One release of Ladybug may not read another's file. This imports nothing."""
    try:
        return version("ladybug") if name == "ladybug" else None
    except PackageNotFoundError:
        return None
