"""`gated_decisions`: every decision judged by the current rules."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kg_pipeline.deferred import pl
from kg_pipeline.engine.outbox import queue_messages
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stage import Stage, fingerprint, require, state_of, with_late_input
from kg_pipeline.engine.stages.consolidated_entities import CONSOLIDATED_ENTITIES
from kg_pipeline.models import embeddings
from kg_pipeline.models.embeddings import DISTILLED_CONCEPT_MODEL, Embedder, Provisional
from kg_pipeline.models.loading import locate_model, model_revision
from kg_pipeline.resolve import decisions
from kg_pipeline.rules import actions, gate, overrides
from kg_pipeline.rules.lint import cautions
from kg_pipeline.rules.rule import FLAG, PASS, REJECT
from kg_pipeline.schema import judgements
from kg_pipeline.schema.errors import ModelUnavailableError
from kg_pipeline.store import replay
from kg_pipeline.store.derived import Receipt
from kg_pipeline.store.log import now

if TYPE_CHECKING:
    import numpy as np

    from kg_pipeline.schema.tables import Tables

_PROVISIONAL = (
    "it could not be fetched, so a stand-in judged, and verdicts may change when a later run gets it. "
    f'To keep the stand-in, set it to "{DISTILLED_CONCEPT_MODEL}".'
)


@dataclass
class _Named:
    id: str
    model: Embedder

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        return self.model.embed(texts)


def _inputs(project: Project) -> str:
    name = project.settings.embeddings.concepts
    model = (name, model_revision(project.paths.root, name)) if project.policy.uses_concepts else None
    settled = fingerprint(state_of(project, CONSOLIDATED_ENTITIES.name), project.policy.version, model)
    # A pin may replace a provisional stand-in.
    return with_late_input(settled, project.log.head("pins") if model else None)


def _build(project: Project) -> Receipt:
    consolidated = require(project, CONSOLIDATED_ENTITIES)
    statements, entities = (project.derived.read(consolidated, name) for name in ("statements", "entities"))
    tables = verdicts(project, statements, entities, pin=True)
    project.log.commit(policies=policy_events(project))
    queued = queue_messages(project, tables, entities)
    tables["follow_ups"] = actions.follow_ups(tables, project.policy)
    outcomes = tables["decisions"]["outcome"]
    counts = {
        name: int((outcomes == outcome).sum())
        for name, outcome in (("passed", PASS), ("flagged", FLAG), ("rejected", REJECT))
    }
    counts |= {"decisions": outcomes.len(), "rules": len(project.policy.rules), "queued": queued}
    warnings = list(cautions(project.policy.rules, set(statements["relation_type"]), set(statements["currency"])))
    written = project.derived.write(tables, project.last(GATED_DECISIONS.name))
    is_provisional = project.policy.uses_concepts and not _pinned(project)
    notices = {"warnings": [*warnings, *([("embeddings.concepts", _PROVISIONAL)] if is_provisional else [])]}
    return Receipt(_inputs(project), written, counts, {**notices}, {"is_provisional": is_provisional})


def verdicts(project: Project, statements: pl.DataFrame, entities: pl.DataFrame, *, pin: bool) -> Tables:
    """Those of the project's rules, but where a caller's answer or a person's review stands."""
    embedder = concept_model(project, pin=pin) if project.policy.uses_concepts else None
    refused = statements.filter(overrides.is_refused())
    judged = gate.judge(statements.filter(~overrides.is_refused()), entities, project.policy, embedder)
    tables = overrides.with_answers(
        judged, refused, decisions.standing(replay.emits(project.log)) if refused.height else []
    )
    return tables | {
        "decisions": overrides.with_reviews(
            tables["decisions"], tables["audit"], judgements.in_force(replay.judgements(project.log))
        )
    }


def concept_model(project: Project, *, pin: bool) -> Embedder:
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
    if pin and not pinned and not isinstance(embedder, Provisional):
        project.log.commit(pins=[{"role": "concepts", "requested": requested, "model": name}])
    return _Named(name, embedder)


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


GATED_DECISIONS = Stage("gated_decisions", CONSOLIDATED_ENTITIES.name, _inputs, _build)
