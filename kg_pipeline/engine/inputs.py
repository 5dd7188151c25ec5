"""What the settings, rules and ontology say to each stage, so that an edit points at the stages it concerns."""

from collections.abc import Callable
from typing import NamedTuple

from kg_pipeline.engine.backlog import extractors_of
from kg_pipeline.engine.project import Project
from kg_pipeline.extract.extractor import identity
from kg_pipeline.schema.ids import digest


class Input(NamedTuple):
    name: str
    stage: str
    """The first that reads it."""
    description: str
    content: Callable[[Project], object]

    def version(self, project: Project) -> str:
        return digest(self.content(project))[:8]


def source_settings(project: Project) -> object:
    settings = project.settings
    return settings.sources, settings.memories.paths, settings.extraction.skip_tags


def _extraction(project: Project) -> object:
    is_asked = "llm" in project.settings.extraction.methods
    return [identity(one) for one in extractors_of(project)], is_asked and project.settings.llm.agentic


def _consolidation(project: Project) -> object:
    return project.settings.consolidation.model_dump()


def _ontology(project: Project) -> object:
    return project.ontology.model_dump(exclude_unset=True)


def _rules(project: Project) -> object:
    return project.policy.version, project.policy.uses_concepts and project.settings.embeddings.concepts


def _graph(project: Project) -> object:
    return project.settings.stores.graph


def _search(project: Project) -> object:
    settings = project.settings
    return settings.embeddings.search, settings.embeddings.base_url, settings.stores.vectors


INPUTS = (
    Input("source_settings", "source_documents", "Which files are read, from kg.toml.", source_settings),
    Input("extraction_settings", "extracted_events", "The methods, their models and the LLM's prompt.", _extraction),
    Input("consolidation_settings", "consolidated_entities", "The threshold and the strategies.", _consolidation),
    Input("ontology", "consolidated_entities", "The types and links of ontology.toml.", _ontology),
    Input("rules", "gated_decisions", "The files under rules/, and the concepts that they use.", _rules),
    Input("graph_settings", "graph_projection", "The graph store.", _graph),
    Input("search_settings", "vector_projection", "The search model and the vector store.", _search),
)
