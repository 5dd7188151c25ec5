"""`gated_decisions`: every decision judged by the rules, and every relation by the ontology."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from kg_pipeline import rules, schema
from kg_pipeline.deferred import pl
from kg_pipeline.engine.policies import ConceptModel, concept_model, record_verdicts
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stage import Setting, Stage, fingerprint, require, state_of, with_late_input
from kg_pipeline.engine.stages.consolidated_entities import CONSOLIDATED_ENTITIES
from kg_pipeline.models.embeddings import DISTILLED_CONCEPT_MODEL, Provisional
from kg_pipeline.models.loading import model_revision
from kg_pipeline.rules import actions, anchors, conformance, net, overrides
from kg_pipeline.rules.lint import cautions
from kg_pipeline.rules.rule import FLAG, PASS, REJECT
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.judgements import in_force
from kg_pipeline.schema.patches import Patched
from kg_pipeline.store import replay
from kg_pipeline.store.derived import Receipt

if TYPE_CHECKING:
    from kg_pipeline.schema.tables import Tables

JUDGED = "statements", "entities", "figures", "doubtful"
_MADE_WHOLE = "decisions", "possibles", "violations", "relations"
_PATCHED = *_MADE_WHOLE, "audit", "recalled_verdicts", "recalled_stops", "recalled_inferences"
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


def _terms(project: Project, model: ConceptModel | None) -> str:
    """All that every verdict goes by. Those of consolidation cover the code. A patch would keep what was purged."""
    consolidated, name = project.derived.receipt(CONSOLIDATED_ENTITIES.name), project.settings.embeddings.concepts
    scorer = model and (model.id, model_revision(project.paths.root, name), isinstance(model.model, Provisional))
    shared = consolidated and consolidated.details["terms"]
    return fingerprint(
        shared, project.policy.version, project.ontology.model_dump(), scorer, project.log.head("purges")
    )


def _nothing() -> dict[str, Patched]:
    return {name: Patched.new(schema.tables.table(name)) for name in _PATCHED}


def _last(project: Project, model: ConceptModel | None) -> dict[str, Patched]:
    for derived, last in project.results_under(GATED_DECISIONS.name, _terms(project, model)):
        with suppress(KgError, OSError):
            return _nothing() | {name: derived.open(last, name) for name in _PATCHED if name in last.tables}
    return _nothing()


def _model(project: Project) -> ConceptModel | None:
    return concept_model(project, pin=False) if project.policy.uses_concepts else None


def _build(project: Project) -> Receipt:
    consolidated = require(project, CONSOLIDATED_ENTITIES)
    state = {name: project.derived.read(consolidated, name) for name in JUDGED}
    statements, entities = state["statements"], state["entities"]
    last = _last(project, model := _model(project))
    tables, kept, adrift = _verdicts(project, statements, entities, model, last)
    tables["possibles"], kept["recalled_stops"] = net.possibles(
        state, tables["decisions"], project.policy, model, last["recalled_stops"]
    )
    outcomes = tables["decisions"]["outcome"]
    counts = {
        name: int((outcomes == outcome).sum())
        for name, outcome in (("passed", PASS), ("flagged", FLAG), ("rejected", REJECT))
    }
    counts |= {"decisions": outcomes.len(), "rules": len(project.policy.rules), "queued": 0}
    counts["possibles"] = tables["possibles"].height
    counts["uncovered_figures"] = int((tables["possibles"]["rules"].list.len() > 0).sum())
    labels, currencies = set(statements["relation_type"].unique()), set(statements["currency"].unique())
    warnings: list[tuple[str, str]] = [*cautions(project.policy.rules, labels, currencies)]
    is_provisional = model is not None and isinstance(model.model, Provisional)
    warnings += [("embeddings.concepts", _PROVISIONAL)] if is_provisional else []
    warnings += [(decline, _ADRIFT) for decline in adrift]

    added = [actions.follow_ups(tables, project.policy)]
    violations, withheld = schema.tables.table("violations"), set[str]()
    if not project.ontology.is_empty:
        mentions, stated = (project.derived.read(consolidated, name) for name in ("mentions", "relations"))
        found = conformance.apply_ontology(project.ontology, entities, mentions, stated, last["recalled_inferences"])
        kept["recalled_inferences"] = found.recalled
        violations, withheld, added = found.violations, found.withheld, [found.inferred, *added]
        counts |= {"inferred": found.inferred.height, "withheld": len(withheld)}
        warnings += found.warnings
    tables |= {"violations": violations, "withheld": pl.DataFrame({"id": sorted(withheld)}, {"id": pl.String})}
    if added := [frame for frame in added if frame.height]:
        tables["relations"] = pl.concat([project.derived.read(consolidated, "relations"), *added])
    counts |= {name: tables[name].height for name in ("violations", "relations") if name in tables}

    kept |= {name: last[name].becoming(tables[name]) for name in _MADE_WHOLE if name in tables}
    written = project.derived.write({**tables, **kept}, project.last(GATED_DECISIONS.name))
    details = {"is_provisional": is_provisional, "model": model.id if model and not is_provisional else None}
    return Receipt(
        _inputs(project), written, counts, {"warnings": warnings}, details | {"terms": _terms(project, model)}
    )


def _verdicts(
    project: Project,
    statements: pl.DataFrame,
    entities: pl.DataFrame,
    model: ConceptModel | None,
    last: dict[str, Patched],
) -> tuple[Tables, dict[str, Patched], list[str]]:
    """`decisions` and `audit`, what is to be kept, and the ids of the declines that have lost their decisions."""

    def emits(ids: pl.Series) -> pl.DataFrame:
        return project.log.read(
            "emits", pl.col("id").is_in(ids.implode()), columns=["id", "outcome", "policy", "audit"]
        )

    decisions, kept = rules.verdicts.judged(statements, entities, project.policy, model, emits, last)
    reviews = anchors.followed(project.log, in_force(replay.judgements(project.log)), decisions)
    decisions = overrides.without_rejected_successors(overrides.with_reviews(decisions, kept["audit"].rows, reviews))
    return (
        {"decisions": decisions, "audit": kept["audit"].rows},
        kept,
        [one.judgement.id for one in reviews if one.is_adrift],
    )


def verdicts(project: Project, statements: pl.DataFrame, entities: pl.DataFrame) -> Tables:
    """Those of the project's rules, but where a caller's answer or a person's review stands."""
    return _verdicts(project, statements, entities, _model(project), _nothing())[0]


def verdicts_and_queue(project: Project, state: Tables) -> Tables:
    """`state` has the tables in `JUDGED`. Only where it differs from what was last judged are the rules tried."""
    last = _last(project, model := _model(project))
    tables = _verdicts(project, state["statements"], state["entities"], model, last)[0]
    return tables | {
        "possibles": net.possibles(state, tables["decisions"], project.policy, model, last["recalled_stops"])[0]
    }


GATED_DECISIONS = Stage(
    name="gated_decisions",
    description="Every decision judged by the rules, with the audit, and every relation by the ontology.",
    after=CONSOLIDATED_ENTITIES.name,
    settings=(Setting("rules", "The files under rules/, and the concepts that they use.", _settings),),
    inputs=_inputs,
    build=_build,
    tables=(*_PATCHED, "withheld"),
    then=record_verdicts,
)
