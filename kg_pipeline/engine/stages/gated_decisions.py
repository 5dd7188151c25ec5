"""`gated_decisions`: every decision judged by the rules, and every relation by the ontology."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kg_pipeline import schema
from kg_pipeline.deferred import pl
from kg_pipeline.engine.policies import concept_model, record_verdicts
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stage import Setting, Stage, fingerprint, require, state_of, with_late_input
from kg_pipeline.engine.stages.consolidated_entities import CONSOLIDATED_ENTITIES
from kg_pipeline.models.embeddings import DISTILLED_CONCEPT_MODEL, Embedder, Provisional
from kg_pipeline.models.loading import model_revision
from kg_pipeline.resolve import decisions
from kg_pipeline.rules import actions, anchors, conformance, gate, net, overrides
from kg_pipeline.rules.lint import cautions
from kg_pipeline.rules.rule import FLAG, PASS, REJECT
from kg_pipeline.schema.judgements import in_force
from kg_pipeline.store import replay
from kg_pipeline.store.derived import Receipt

if TYPE_CHECKING:
    from kg_pipeline.schema.tables import Tables

JUDGED = "statements", "entities", "figures", "doubtful"
_PROVISIONAL = (
    "it could not be fetched, so a stand-in judged, and verdicts may change when a later run gets it. "
    f'To keep the stand-in, set it to "{DISTILLED_CONCEPT_MODEL}".'
)
# The same for all, so that a report gives them one line.
_ADRIFT = (
    "it declines a decision that can no longer be found, so it stops nothing. "
    "See in `kg decisions` whether that was reworded or moved, and then `kg undo` this."
)


def _settings(project: Project) -> object:
    return project.policy.version, project.policy.uses_concepts and project.settings.embeddings.concepts


def _inputs(project: Project) -> str:
    name = project.settings.embeddings.concepts
    model = (name, model_revision(project.paths.root, name)) if project.policy.uses_concepts else None
    settled = fingerprint(state_of(project, CONSOLIDATED_ENTITIES.name), project.policy.version, model)
    # A pin may replace a provisional stand-in.
    return with_late_input(settled, project.log.head("pins") if model else None)


def _build(project: Project) -> Receipt:
    consolidated = require(project, CONSOLIDATED_ENTITIES)
    state = {name: project.derived.read(consolidated, name) for name in JUDGED}
    statements, entities = state["statements"], state["entities"]
    model = concept_model(project, pin=False) if project.policy.uses_concepts else None
    adrift: list[str] = []
    tables = verdicts_and_queue(project, state, model, adrift)
    outcomes = tables["decisions"]["outcome"]
    counts = {
        name: int((outcomes == outcome).sum())
        for name, outcome in (("passed", PASS), ("flagged", FLAG), ("rejected", REJECT))
    }
    counts |= {"decisions": outcomes.len(), "rules": len(project.policy.rules)}
    counts["possibles"] = tables["possibles"].height
    counts["uncovered_figures"] = int((tables["possibles"]["rules"].list.len() > 0).sum())
    labels, currencies = set(statements["relation_type"]), set(statements["currency"])
    warnings: list[tuple[str, str]] = [*cautions(project.policy.rules, labels, currencies)]
    is_provisional = model is not None and isinstance(model.model, Provisional)
    warnings += [("embeddings.concepts", _PROVISIONAL)] if is_provisional else []
    warnings += [(decline, _ADRIFT) for decline in adrift]

    added = [actions.follow_ups(tables, project.policy)]
    violations, withheld = schema.tables.table("violations"), set[str]()
    if not project.ontology.is_empty:
        mentions, stated = (project.derived.read(consolidated, name) for name in ("mentions", "relations"))
        found = conformance.apply_ontology(project.ontology, entities, mentions, stated)
        violations, withheld, added = found.violations, found.withheld, [found.inferred, *added]
        counts |= {"inferred": found.inferred.height, "withheld": len(withheld)}
        warnings += found.warnings
    tables |= {"violations": violations, "withheld": pl.DataFrame({"id": sorted(withheld)}, {"id": pl.String})}
    if added := [frame for frame in added if frame.height]:
        tables["relations"] = pl.concat([project.derived.read(consolidated, "relations"), *added])
    counts |= {name: tables[name].height for name in ("violations", "relations") if name in tables}

    written = project.derived.write(tables, project.last(GATED_DECISIONS.name))
    details = {"is_provisional": is_provisional, "model": model.id if model and not is_provisional else None}
    return Receipt(_inputs(project), written, counts, {"warnings": warnings}, details)


def verdicts(
    project: Project,
    statements: pl.DataFrame,
    entities: pl.DataFrame,
    model: Embedder | None = None,
    adrift: list[str] | None = None,
) -> Tables:
    """Those of the project's rules, but where a caller's answer or a person's review stands.

    `adrift` is given the ids of the declines that have lost their decisions.
    """
    if project.policy.uses_concepts and not model:
        model = concept_model(project, pin=False)
    refused = statements.filter(overrides.is_refused())
    judged = gate.judge(statements.filter(~overrides.is_refused()), entities, project.policy, model)
    answers = decisions.standing(replay.emits(project.log)) if refused.height else []
    tables = overrides.with_answers(judged, refused, answers)
    reviews = anchors.followed(project.log, in_force(replay.judgements(project.log)), tables["decisions"])
    if adrift is not None:
        adrift += [one.judgement.id for one in reviews if one.is_adrift]
    reviewed = overrides.with_reviews(tables["decisions"], tables["audit"], reviews)
    return tables | {"decisions": overrides.without_rejected_successors(reviewed)}


def verdicts_and_queue(
    project: Project, state: Tables, model: Embedder | None = None, adrift: list[str] | None = None
) -> Tables:
    """`state` has the tables in `JUDGED`."""
    if project.policy.uses_concepts and not model:
        model = concept_model(project, pin=False)
    tables = verdicts(project, state["statements"], state["entities"], model, adrift)
    return tables | {"possibles": net.possibles(state, tables["decisions"], project.policy, model)}


GATED_DECISIONS = Stage(
    name="gated_decisions",
    description="Every decision judged by the rules, with the audit, and every relation by the ontology.",
    after=CONSOLIDATED_ENTITIES.name,
    settings=(Setting("rules", "The files under rules/, and the concepts that they use.", _settings),),
    inputs=_inputs,
    build=_build,
    tables=("decisions", "audit", "possibles", "violations", "withheld", "relations"),
    then=record_verdicts,
)
