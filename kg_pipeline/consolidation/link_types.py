"""Relations' free-text labels mapped onto the ontology's link types."""

from kg_pipeline.consolidation.found import Row
from kg_pipeline.model.ontology import Ontology

_BUILT_IN = {"OWNS": "src", "REPORTS_TO": "tgt"}


def relabelled(relations: list[Row], ontology: Ontology) -> list[Row]:
    return relations


def single_valued(ontology: Ontology) -> dict[str, str]:
    """For a type of relation, the end that has one value at a time."""
    return _BUILT_IN
