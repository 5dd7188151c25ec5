"""The asset graph, apart from what materialises it."""

from typing import Any

import dagster as dg

from kg_pipeline.engine.inputs import INPUTS
from kg_pipeline.engine.stage import Stage

workspaces = dg.DynamicPartitionsDefinition(name="workspace")
BUILD = "kg_build"
"""The job that sensors and schedules launch."""
AssetJob = Any
"""What `define_asset_job` gives, for which Dagster has no public name."""

_DESCRIPTIONS = {
    "source_documents": "The workspace's files as versioned documents in the log.",
    "extracted_events": "What the extractors found in each chunk, paid for once and kept in the log.",
    "consolidated_entities": "Mentions grouped into entities, with the reason for each merge.",
    "gated_decisions": "Every decision judged by the workspace's rules, with the audit.",
    "graph_projection": "The published graph: entities, relations, the decisions that the gate let in, keywords.",
    "vector_projection": "A vector for each passage, entity and decision, for search by meaning.",
}
_GROUP = "knowledge_graph"


def spec_of(stage: Stage, *, with_inputs: bool = True) -> dg.AssetSpec:
    inputs = [one.name for one in INPUTS if with_inputs and one.stage == stage.name]
    return dg.AssetSpec(
        stage.name,
        description=_DESCRIPTIONS[stage.name],
        deps=[stage.after, *inputs] if stage.after else inputs,
        partitions_def=workspaces,
        group_name=_GROUP,
    )


def input_specs() -> list[dg.AssetSpec]:
    """People edit these, and a sensor observes them."""
    return [
        dg.AssetSpec(one.name, description=one.description, partitions_def=workspaces, group_name=_GROUP)
        for one in INPUTS
    ]
