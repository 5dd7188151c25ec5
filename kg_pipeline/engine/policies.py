"""What the log keeps about the gate: the rules that came into force, the concept model, and the messages due."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from kg_pipeline.deferred import np, pl
from kg_pipeline.engine.outbox import queue_messages
from kg_pipeline.engine.project import Project
from kg_pipeline.models import embeddings
from kg_pipeline.models.embeddings import Embedder, Provisional
from kg_pipeline.models.loading import locate_model
from kg_pipeline.schema.errors import ModelUnavailableError
from kg_pipeline.store.derived import Receipt
from kg_pipeline.store.log import now


@dataclass
class ConceptModel:
    id: str
    model: Embedder

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        return self.model.embed(texts)


def record_verdicts(project: Project, gated: Receipt) -> Receipt:
    if gated.details["model"]:
        _pin(project, gated.details["model"])
    project.log.commit(policies=policy_events(project))
    consolidated = project.derived.receipt("consolidated_entities") or Receipt("")
    queued = queue_messages(project, Receipt("", consolidated.tables | gated.tables))
    return replace(gated, counts=gated.counts | {"queued": queued})


def concept_model(project: Project, *, pin: bool) -> ConceptModel:
    """The model that this workspace first got under the requested name, so that its verdicts stay put."""
    requested, pinned = project.settings.embeddings.concepts, _pinned(project)
    location = locate_model(project.paths.root, pinned or requested)
    try:
        embedder = (embeddings.load_embedder if pinned else embeddings.load_concept_model)(location, project.progress)
    except ModelUnavailableError as error:
        raise ModelUnavailableError(
            f"{error} The rules need it for sim(), so nothing new was published. In kg.toml, set embeddings.concepts."
        ) from None
    # A folder goes by the name that the settings give it, since the workspace may move.
    name = requested if embedder.id == locate_model(project.paths.root, requested) else embedder.id
    if pin and not isinstance(embedder, Provisional):
        _pin(project, name)
    return ConceptModel(name, embedder)


def _pin(project: Project, model: str) -> None:
    if not _pinned(project):
        requested = project.settings.embeddings.concepts
        project.log.commit(pins=[{"role": "concepts", "requested": requested, "model": model}])


def _pinned(project: Project) -> str | None:
    requested = project.settings.embeddings.concepts
    pins = project.log.read("pins", pl.col("role") == "concepts", pl.col("requested") == requested)["model"]
    return str(pins[-1]) if pins.len() else None


def policy_events(project: Project) -> list[dict[str, str]]:
    """The event that puts the project's rules into force, unless they are."""
    versions = project.log.read("policies", columns=["version"])["version"]
    if project.policy.version == versions[-1] if versions.len() else not project.policy.rules:
        return []
    written = {"files": project.rule_files, "concepts": project.settings.model_dump()["concepts"]}
    event = {"version": project.policy.version, "at": now(), "ontology": project.ontology.model_dump_json()}
    return [event | {name: json.dumps(value) for name, value in written.items()}]
