"""A user's own Cypher, on the published graph."""

from collections.abc import Mapping
from typing import Any

from kg_pipeline.publish.stores.choice import store_of
from kg_pipeline.query.listings import Row
from kg_pipeline.query.snapshot import Snapshot
from kg_pipeline.query.walk import graph_of
from kg_pipeline.schema.errors import KgError


def cypher(snapshot: Snapshot, query: str, parameters: Mapping[str, Any], limit: int, seconds: float) -> Row:
    if store_of(snapshot.manifest) != "ladybug":
        raise KgError(
            "Cypher needs the Ladybug store, and this graph is in the embedded one. Install kg-pipeline's extra "
            '"ladybug", put graph = "ladybug" under [stores] in kg.toml, and run `kg run`. Nothing is extracted again.'
        )
    # First, since it says what to do if the extra is missing.
    graph = graph_of(snapshot)
    from kg_pipeline.publish.stores.ladybug_graph import LadybugGraph

    assert isinstance(graph, LadybugGraph)
    return graph.cypher(query, parameters, limit, seconds)
