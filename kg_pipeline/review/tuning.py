"""The threshold's curve: what each value merges, and how well that agrees with people's judgements."""

from copy import deepcopy

from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stages.consolidated_entities import CONSOLIDATED_ENTITIES, for_trials
from kg_pipeline.query.listings import Row
from kg_pipeline.resolve.clusters import Clusters
from kg_pipeline.resolve.consolidate import Scored
from kg_pipeline.schema.judgements import Judgement, in_force
from kg_pipeline.store.replay import judgements
from kg_pipeline.store.shelf import Shelf

_LOWEST = 0.7


def curve(project: Project, shelf: Shelf) -> Row:
    def make() -> Row:
        with for_trials(project, shelf) as scored:
            return _curve(project, scored)

    return deepcopy(shelf.get("curve", CONSOLIDATED_ENTITIES.inputs(project), make))


def _curve(project: Project, compared: Scored) -> Row:
    names, links = compared.named.names, compared.links
    standing = in_force(judgements(project.log))
    pairs = [one for one in standing if one.action in ("merge", "separate")]
    current = project.settings.consolidation.threshold
    points = []
    # Nothing changes between two scores, so the scores are the only thresholds worth a row.
    for threshold in sorted({link.score for link in links if link.score >= _LOWEST} | {current, 1.0}):
        judged = Clusters(names, links, standing, threshold, project.ontology)
        point = {
            "threshold": threshold,
            "entities": judged.count(),
            "merges": len({merge[1:] for merge in judged.merges}),
            "to_review": sum(1 for _ in judged.doubts()),
        }
        points.append(
            point | _agreement(Clusters(names, links, (), threshold, project.ontology) if pairs else judged, pairs)
        )
    scored_points = [point for point in points if point["agreed"] or point["wrong_merges"] or point["missed_merges"]]
    best = min(
        scored_points,
        key=lambda point: (-point["agreed"], point["wrong_merges"], abs(point["threshold"] - current)),
        default=None,
    )
    return {"threshold": current, "suggested": best and best["threshold"], "curve": points}


def _agreement(unaided: Clusters, pairs: list[Judgement]) -> Row:
    """Only judgements whose names some document still uses can be scored."""
    outcomes = []
    for judgement in pairs:
        left, right = map(unaided.holding_mentions_of, judgement.sides)
        if left and right:
            outcomes.append((judgement.action == "merge", not left.isdisjoint(right)))
    found, wrong, missed = (outcomes.count(pair) for pair in ((True, True), (False, True), (True, False)))
    return {
        "agreed": len(outcomes) - wrong - missed,
        "wrong_merges": wrong,
        "missed_merges": missed,
        "precision": found / (found + wrong) if found + wrong else None,
        "recall": found / (found + missed) if found + missed else None,
    }
