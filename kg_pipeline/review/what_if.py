"""What other settings or rules would make of the log, beside what is published. Nothing is written."""

import json
from collections import defaultdict
from copy import deepcopy
from typing import NamedTuple, cast

import polars as pl

from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stages.consolidated_entities import CONSOLIDATED_ENTITIES, for_trials
from kg_pipeline.engine.stages.extracted_events import EXTRACTED_EVENTS
from kg_pipeline.engine.stages.gated_decisions import GATED_DECISIONS, JUDGED, verdicts_and_queue
from kg_pipeline.engine.stages.source_documents import SOURCE_DOCUMENTS, look_at_sources
from kg_pipeline.query.lookup import Row
from kg_pipeline.query.snapshot import Snapshot
from kg_pipeline.resolve.clusters import Clusters
from kg_pipeline.resolve.consolidate import consolidate
from kg_pipeline.resolve.families import all_families
from kg_pipeline.rules.rule import OUTCOMES
from kg_pipeline.schema.judgements import Judgement, in_force
from kg_pipeline.schema.results import check_page
from kg_pipeline.schema.review_results import Agreement, CurvePoint, Difference, Tuning
from kg_pipeline.schema.tables import Tables, among
from kg_pipeline.store.replay import judgements

_USE = "name", "document", "key", "type", "identity"
_COMPARED = "entities", "names", "merges", "statements"
_SPAN = "document", "start", "end"
_LOWEST = 0.7


class _Some(NamedTuple):
    rows: list[Row]
    """Only those that are shown are worded."""
    total: int


def difference(snapshot: Snapshot, current: Project, project: Project, limit: int | None) -> Difference:
    """`project` carries the settings and the rules to try."""
    check_page(limit)
    receipt = project.derived.receipt(CONSOLIDATED_ENTITIES.name)
    is_published = receipt and all(receipt.tables[name] == snapshot.manifest.tables[name] for name in _COMPARED)
    changes = {name: _Some([], 0) for name in ("merged", "split", "changed")}
    before = {name: snapshot[name] for name in ("entities", "decisions", "audit", "records", "possibles")}
    if receipt and is_published and receipt.inputs == CONSOLIDATED_ENTITIES.inputs(project):
        after = {name: snapshot[name] for name in (*JUDGED, "records")}
    else:
        standing, settings = in_force(judgements(project.log)), project.settings.consolidation
        with for_trials(project, snapshot.shelf) as scored:
            after = consolidate(scored, standing, settings).tables
        before |= {name: snapshot[name] for name in ("names", "merges")}
        uses = _uses(before["names"], after["names"])
        changes["merged"] = _regrouped(uses.select("name", whole="now", part="entity"), after, before, limit)
        changes["split"] = _regrouped(uses.select("name", whole="entity", part="now"), before, after, limit)
        changes["changed"] = _changed(before["entities"], after["entities"], limit)
    gated = project.derived.receipt(GATED_DECISIONS.name)
    is_judged = gated and gated.tables.items() <= snapshot.manifest.tables.items()
    if "names" not in after and is_judged and not GATED_DECISIONS.is_stale(project):
        after |= before
    else:
        after |= verdicts_and_queue(project, after)
    if not current.paths.view and _has_unextracted(current):
        project.progress.note(
            "Some documents have yet to be extracted, and this leaves out what a run would find there."
        )
    flipped = flips(before, after)
    moved = {"added": _only_in(after, before, limit), "removed": _only_in(before, after, limit)}
    counts = {"before": before["entities"].height, "after": after["entities"].height}
    found = {
        "entities": counts | {name: some.rows for name, some in changes.items()},
        "verdicts": _with_objections(flipped[:limit], before, after),
        "outcomes": {"before": _outcomes(before), "after": _outcomes(after)},
        **{name: some.rows for name, some in moved.items()},
        "possible": {"before": before["possibles"].height, "after": after["possibles"].height},
        "totals": {name: some.total for name, some in (changes | moved).items()} | {"verdicts": flipped.height},
    }
    return cast(Difference, found)


def _only_in(state: Tables, other: Tables, limit: int | None) -> _Some:
    """The decisions and tasks that were read in a text."""
    kind = pl.when(polarity="proposed").then(pl.lit("proposal")).otherwise(pl.lit("decision"))
    decisions = state["decisions"].select("id", *_SPAN, "text", "outcome", kind=kind)
    tasks = state["records"].filter(pl.col("class") == "Task")
    tasks = tasks.select("id", *_SPAN, text="title", outcome=pl.lit(None, pl.String), kind=pl.lit("task"))
    known = pl.concat([other["decisions"]["id"], other["records"]["id"]])
    rows = pl.concat([decisions, tasks]).drop_nulls("document").filter(~among("id", known))
    return _Some(rows[:limit].to_dicts(), rows.height)


def _outcomes(state: Tables) -> dict[str, int]:
    return {outcome: int((state["decisions"]["outcome"] == outcome).sum()) for outcome in OUTCOMES}


def _has_unextracted(project: Project) -> bool:
    if SOURCE_DOCUMENTS.is_stale(project) and (changes := look_at_sources(project)).listings != changes.before:
        return True
    return EXTRACTED_EVENTS.is_stale(project)


def _uses(before: pl.DataFrame, after: pl.DataFrame) -> pl.DataFrame:
    """Each `name` that both states have, with its `entity` and the one that it has `now`."""
    was, now = (names.select(*_USE, "entity").drop_nulls(_USE) for names in (before, after))
    was, now = (names.select("name", "entity", use=names.select(_USE).hash_rows()) for names in (was, now))
    return was.join(now.select("use", now="entity"), on="use")


def _regrouped(uses: pl.DataFrame, wholes: Tables, parts: Tables, limit: int | None) -> _Some:
    """The entities of one state whose mentions belong to several in the other."""
    # Of two parts, one at least has another id than the whole.
    uses = uses.filter(among("whole", uses.filter(pl.col("whole") != pl.col("part"))["whole"]))
    mixed = uses.select("whole", "part").unique().filter(pl.col("whole").is_duplicated())["whole"]
    named = wholes["entities"].select("id", "name").filter(among("id", mixed)).sort("name", "id")
    shown = named[:limit]
    uses = uses.filter(among("whole", shown["id"])).unique().sort(pl.all())
    part_names = dict(parts["entities"].select("id", "name").filter(among("id", uses["part"])).iter_rows())
    groups: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, whole, part in uses.iter_rows():
        groups[whole][part].append(name)
    merges, reasons = wholes["merges"].filter(among("entity", shown["id"])), defaultdict(list)
    for merge in merges.join(parts["merges"], on=["name", "into"], how="anti", maintain_order="left").to_dicts():
        reasons[merge.pop("entity")].append(merge)
    changes = [
        {
            "id": whole,
            "name": name,
            "parts": [{"id": part, "name": part_names[part], "names": names} for part, names in groups[whole].items()],
            "merges": reasons[whole],
        }
        for whole, name in shown.iter_rows()
    ]
    return _Some(changes, named.height)


def _changed(before: pl.DataFrame, after: pl.DataFrame, limit: int | None) -> _Some:
    """Entities that stay, with other properties."""
    was, now = (one.select("id", "name", "properties") for one in (before, after))
    both = now.join(was.select("id", was="properties"), on="id", maintain_order="left")
    changed = both.filter(pl.col("properties") != pl.col("was"))
    rows = [
        {"id": id, "name": name, "before": json.loads(old), "after": json.loads(new)}
        for id, name, new, old in changed[:limit].iter_rows()
    ]
    return _Some(rows, changed.height)


def flips(before: Tables, after: Tables) -> pl.DataFrame:
    was = before["decisions"].select(decision="id", before="outcome")
    now = after["decisions"].select("text", "document", "start", "end", decision="id", after="outcome")
    both = now.join(was, on="decision", maintain_order="left")
    flipped = both.filter(pl.col("before") != pl.col("after"))
    return flipped.select("decision", "before", "after", "text", "document", "start", "end")


def _with_objections(flipped: pl.DataFrame, before: Tables, after: Tables) -> list[Row]:
    objections = [_objections(state["audit"], flipped["decision"]) for state in (before, after)]
    return [
        row | {"rules_before": objections[0][row["decision"]], "rules_after": objections[1][row["decision"]]}
        for row in flipped.to_dicts()
    ]


def _objections(audit: pl.DataFrame, decisions: pl.Series) -> dict[str, list[Row]]:
    found = defaultdict(list)
    fired = audit.filter(pl.col("outcome") != "PASS", pl.col("decision").is_in(decisions.implode()))
    for entry in fired.select("decision", "rule", "outcome", "reason").iter_rows(named=True):
        found[entry.pop("decision")].append(entry)
    return found


def curve(snapshot: Snapshot, project: Project) -> Tuning:
    return deepcopy(
        snapshot.shelf.get("curve", CONSOLIDATED_ENTITIES.inputs(project), lambda: _curve(snapshot, project))
    )


def _curve(snapshot: Snapshot, project: Project) -> Tuning:
    standing = in_force(judgements(project.log))
    # Clustering at every threshold is slow, and the slider's trials must not wait for it.
    with for_trials(project, snapshot.shelf) as scored:
        _, names, links, _ = all_families(scored.matched, standing)
        alone = scored.matched.register.rows.height - len(names)
    pairs = [one for one in standing if one.action in ("merge", "separate")]
    current = project.settings.consolidation.threshold
    points: list[CurvePoint] = []
    # Nothing changes between two scores, so the scores are the only thresholds worth a row.
    for threshold in sorted({link.score for link in links if link.score >= _LOWEST} | {current, 1.0}):
        judged = Clusters(names, links, standing, threshold, project.ontology)
        point: CurvePoint = {
            "threshold": threshold,
            "entities": alone + judged.count(),
            "merges": len({merge[1:] for merge in judged.merges}),
            "to_review": sum(1 for _ in judged.doubts()),
            **_agreement(Clusters(names, links, (), threshold, project.ontology) if pairs else judged, pairs),
        }
        points.append(point)
    scored_points = [point for point in points if point["agreed"] or point["wrong_merges"] or point["missed_merges"]]
    best = min(
        scored_points,
        key=lambda point: (-point["agreed"], point["wrong_merges"], abs(point["threshold"] - current)),
        default=None,
    )
    return {"threshold": current, "suggested": best["threshold"] if best else None, "curve": points}


def _agreement(unaided: Clusters, pairs: list[Judgement]) -> Agreement:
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
