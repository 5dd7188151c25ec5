"""What a webhook is told of a decision that its readers may not see: that a rule has fired, and no more."""

import json
from typing import Any

from kg_pipeline.engine.project import Project
from kg_pipeline.engine.views import view_of
from kg_pipeline.schema.readers import groups_in
from kg_pipeline.store.derived import Derived, Shelf
from kg_pipeline.store.locks import views_lock
from kg_pipeline.store.log import Log
from kg_pipeline.store.paths import Paths

Row = dict[str, Any]
_NAMED = "src", "tgt", "approved_by"
_TOLD_ANYWAY = "id", "outcome", "policy"


def as_seen_by(project: Project, readers: list[str], bodies: list[str]) -> list[str]:
    """When they are sent, since a document may have been closed while its message waited."""
    paths = view_of(project.paths.root, frozenset(groups_in(readers)), Shelf()).open(project.progress)
    if not (paths.screen and paths.screen()):
        return bodies
    names, closed = _names(paths), paths.hidden_ids("documents")
    told = []
    for body in map(json.loads, bodies):
        decision = body["decision"]
        if decision["id"] in names and closed.isdisjoint(decision.get("cites", ())):
            body["decision"] = decision | names[decision["id"]]
        else:
            body["decision"] = dict.fromkeys(decision) | {name: decision[name] for name in _TOLD_ANYWAY}
            body["withheld"] = True
        told.append(json.dumps(body))
    return told


def _names(paths: Paths) -> dict[str, Row]:
    """The parties of each decision, as the view calls them. A fuller name may come from a closed document."""
    found, derived = {}, Derived(paths)
    with views_lock(paths.whole):
        if paths.view and (manifest := derived.receipt("graph_projection")):
            entities = dict(derived.read(manifest, "entities").select("id", "name").iter_rows())
            for row in derived.read(manifest, "decisions").iter_rows(named=True):
                ends = {end: entities.get(row[end], row[f"{end}_given"]) for end in ("src", "tgt")}
                found[row["id"]] = ends | {"approved_by": row["approved_by"]}
    return found | {row.pop("id"): row for row in Log(paths).read("emits", columns=["id", *_NAMED]).to_dicts()}
