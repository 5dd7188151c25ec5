"""What a webhook is told of a decision that its readers may not see: that a rule has fired, and no more."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

from kg_pipeline.engine.project import Project
from kg_pipeline.engine.views import view_of
from kg_pipeline.schema.readers import groups_in
from kg_pipeline.store.derived import Derived, Shelf
from kg_pipeline.store.locks import views_lock
from kg_pipeline.store.log import Log
from kg_pipeline.store.paths import Paths
from kg_pipeline.store.replay import moves

Row = dict[str, Any]
_NAMED = "src", "tgt", "approved_by"
_PLACED = "approved_by", "document", "start", "end"
_TOLD_ANYWAY = "id", "outcome", "policy"


def as_seen_by(project: Project, readers: list[str], bodies: list[str]) -> list[str]:
    """When they are sent, since a document may have been closed while its message waited."""
    root = project.paths.root
    paths = view_of(root, frozenset(groups_in(readers)), _shelf(root)).open(project.progress)
    if not (paths.screen and paths.screen()):
        return bodies
    seen, closed, told = _seen(paths), paths.hidden_ids("documents"), []
    messages = list(map(json.loads, bodies))
    moved = moves(Log(paths), {one["decision"]["document"] for one in messages} - {None})
    for body in messages:
        decision = body["decision"]
        # A move has given it another id.
        place = moved.get(decision["document"]), decision["text"]
        own = seen.get(decision["id"]) or seen.get(place)
        if own and closed.isdisjoint([decision["document"], *decision.get("cites", ())]):
            body["decision"] = decision | own
        else:
            body["decision"] = dict.fromkeys(decision) | {name: decision[name] for name in _TOLD_ANYWAY}
            body["withheld"] = True
        told.append(json.dumps(body))
    return told


@lru_cache(maxsize=16)
def _shelf(root: Path) -> Shelf:
    return Shelf()


def _seen(paths: Paths) -> dict[object, Row]:
    """Each decision as the view has it, by its id and by its place. A fuller name may come from a closed document."""
    found, derived = dict[object, Row](), Derived(paths)
    with views_lock(paths.whole):
        if paths.view and (manifest := derived.manifest()):
            entities = dict(derived.read(manifest, "entities").select("id", "name").iter_rows())
            for row in derived.read(manifest, "decisions").drop_nulls("document").iter_rows(named=True):
                ends = {end: entities.get(row[end], row[f"{end}_given"]) for end in ("src", "tgt")}
                found[row["id"]] = found[row["document"], row["text"]] = ends | {name: row[name] for name in _PLACED}
    return found | {row.pop("id"): row for row in Log(paths).read("emits", columns=["id", *_NAMED]).to_dicts()}
