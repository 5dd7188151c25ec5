"""A reader's view: the log without what is closed to them, and the graph that the stages derive from that.

It is built when it is first asked for after a change. Extractions and vectors are the workspace's own.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

import polars as pl

from kg_pipeline.engine.access import Catalogue, Closed
from kg_pipeline.engine.concealment import Homes, Names, as_given, concealed
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stages.consolidated_entities import CONSOLIDATED_ENTITIES
from kg_pipeline.engine.stages.gated_decisions import GATED_DECISIONS
from kg_pipeline.engine.stages.graph_projection import GRAPH_PROJECTION
from kg_pipeline.engine.stages.source_documents import SOURCE_DOCUMENTS
from kg_pipeline.schema.errors import KgError, MisconfiguredError
from kg_pipeline.schema.ids import digest
from kg_pipeline.schema.readers import admits
from kg_pipeline.schema.reports import Progress
from kg_pipeline.schema.tables import among
from kg_pipeline.sources import inbox
from kg_pipeline.sources.access import Places, may_name_readers
from kg_pipeline.sources.readers import FORMATS
from kg_pipeline.store.derived import Derived, Receipt, Shelf
from kg_pipeline.store.locks import views_lock
from kg_pipeline.store.log import COMMIT, Log
from kg_pipeline.store.paths import Hidden, Paths, path_of

STAGES = (CONSOLIDATED_ENTITIES, GATED_DECISIONS, GRAPH_PROJECTION)
_BUILT = "view"
"""A receipt that says which of the workspace's graphs the view goes with, and what was closed."""
_KEYS = {"documents": "id", "listings": "document", "activations": "document", "judgements": "id", "emits": "id"}
_A_FILE = re.compile(rf"(?i)\w(?:{'|'.join(map(re.escape, [*FORMATS, '.json']))})\b")
_TRIES = 5


class View:
    def __init__(self, catalogue: Catalogue, groups: frozenset[str]) -> None:
        self._catalogue, self.groups = catalogue, groups
        self._whole, self._worked_out = catalogue.paths, Shelf()
        self._log = Log(self._whole)
        self.shelf = Shelf()
        """For questions to a graph of its own."""
        self.screened = replace(self._whole, screen=self.hidden)
        self._apart = replace(self.screened, view=digest(sorted(groups))[:16])

    def look(self) -> None:
        self._catalogue.look()

    def open(self, progress: Progress) -> Paths:
        """As access stands now. Where nothing was ever closed, the workspace's own graph serves.

        It does not where something was, since it may still have a document that the log has let go.
        """
        self.look()
        manifest = Derived(self._whole).manifest()
        # A purge takes the labels with the document, some time before it has published.
        if not manifest or not (self.hidden() or manifest.details["purges"] != self._log.head("purges")):
            return self.screened
        if self._built() != self._wanted():
            with views_lock(self._whole):
                self._build(progress)
        return self._apart

    def hidden(self) -> Hidden:
        """Of the log as it is now, which is at least as long as any reader has found it."""
        state = self._log.segments()[-1:], self._catalogue.outside, self._catalogue.published
        return self._worked_out.get("now", state, self._hidden)

    def _hidden(self) -> Hidden:
        log = Log(self._whole)
        if not any(closed := self._catalogue.closed(log, self.groups)):
            return Hidden(self.groups, self._shows)
        documents = closed, log.head("activations")
        state = documents, log.head("judgements"), log.head("emits"), (published := self._catalogue.published)

        def find() -> Hidden:
            names, head = self._worked_out.get(
                "names", documents, lambda: (Names(log, closed), _head(log, "activations", closed.present))
            )
            homes = self._worked_out.get("homes", published, lambda: Homes(Derived(self._whole)))
            judgements, emits, respelled = concealed(log, closed, names, homes, self.groups)
            ids = dict.fromkeys(("documents", "listings", "activations"), closed.present)
            ids |= {"judgements": frozenset(judgements), "emits": frozenset(emits)}
            heads = {kind: _head(log, kind, ids[kind]) for kind in ("judgements", "emits")} | {"activations": head}
            tests = {kind: _is_shown(kind, some) for kind, some in ids.items() if some}
            columns = {"judgements": as_given(respelled)} if respelled else {}
            return Hidden(
                self.groups, self._shows, ids | {"documents": closed.ever}, tests, columns, heads, _mark(closed)
            )

        return self._worked_out.get("hidden", state, find)

    def _published(self) -> str | None:
        manifest = Derived(self._whole).manifest()
        return manifest.inputs if manifest else None

    def _wanted(self) -> str:
        return f"{self.hidden().mark}+{self._published()}"

    def _built(self) -> str:
        receipts = [Derived(self._apart).receipt(name) for name in (GRAPH_PROJECTION.name, _BUILT)]
        return receipts[1].inputs if receipts[0] and receipts[1] else ""

    def _build(self, progress: Progress) -> None:
        """It takes no run lock, so that no reader waits for an LLM. A run may therefore get in its way."""
        for tries_left in reversed(range(_TRIES)):
            self._catalogue.look()
            if (built := self._built()) == (wanted := self._wanted()):
                return
            try:
                project = Project(self._whole.root, progress, self._apart)
            except KgError as error:
                if built.partition("+")[0] == wanted.partition("+")[0]:
                    return
                raise MisconfiguredError(str(error)) from None
            last, hidden = project.derived.receipt(_BUILT), {"hidden": self._hidden_things()}
            project.derived.forget(_BUILT)
            try:
                # A table that is only patched would keep the rows of what has been hidden since.
                if not (last and last.details == hidden) and CONSOLIDATED_ENTITIES.is_stale(project):
                    for stage in STAGES[:-1]:
                        project.derived.forget(stage.name)
                for stage in STAGES:
                    if stage.is_stale(project):
                        project.derived.save(stage.name, stage.build(project))
            except KgError:
                if not tries_left or CONSOLIDATED_ENTITIES.is_settled(project):
                    raise
            else:
                if wanted.startswith(f"{self.hidden().mark}+"):
                    project.derived.save(_BUILT, Receipt(wanted, details=hidden))
                    return
        raise KgError("Access keeps changing. Ask again when the run has finished.")

    def _hidden_things(self) -> str:
        return digest({kind: sorted(ids) for kind, ids in self.hidden().ids.items()})

    def may_write(self, document: str, source: str) -> bool:
        """Whether what is handed in under this id is a document that the reader sees, or would be."""
        labels = Places(self._catalogue.outside.rules).labels(document, source)
        labels += inbox.labels_in(self._whole.root, source)
        return document not in self.screened.hidden_ids("documents") and admits(labels, self.groups)

    def _shows(self) -> Callable[[str, str], bool]:
        closed, stamp = (
            self._catalogue.closed(self._log, self.groups),
            Derived(self._whole).stamp(SOURCE_DOCUMENTS.name),
        )
        state = closed, stamp, self._catalogue.outside.rules
        return self._worked_out.get("notices", state, lambda: self._test_of_notices(closed))

    def _test_of_notices(self, closed: Closed) -> Callable[[str, str], bool]:
        read = Derived(self._whole).receipt(SOURCE_DOCUMENTS.name) or Receipt("")
        private, places = read.details.get("private", {}), Places(self._catalogue.outside.rules)
        failed = {place for heading in ("failed", "skipped") for place, _ in read.notices.get(heading, ())}

        @cache
        def shows(place: str, reason: str) -> bool:
            name = re.sub(r":\d+$| \([\d,]+\)$", "", place)
            labels = [*places.of_path(name), *(label for start, label in private.items() if name.startswith(start))]
            is_restricted = any(closed) or not admits(places.groups, self.groups)
            return not (
                not admits(labels, self.groups)
                or name in closed.ever
                or name in closed.sources
                # It may be about another file too, or count what is closed.
                or (is_restricted and (_A_FILE.search(reason) or name.endswith(" more chunks")))
                or (place in failed and may_name_readers(path_of(self._whole.root, name)))
            )

        return shows


@lru_cache(maxsize=16)
def _mark(closed: Closed) -> str:
    return digest(sorted(closed.ever), sorted(closed.versions))


def _is_shown(kind: str, ids: frozenset[str]) -> pl.Expr:
    return ~among(_KEYS[kind], ids)


def _head(log: Log, kind: str, ids: frozenset[str]) -> str | None:
    """So that a change to what is hidden makes nothing stale."""
    shown = log.read(kind, _is_shown(kind, ids), columns=[_KEYS[kind], COMMIT])
    return digest(log.identity(), shown.write_csv()) if shown.height else None


def view_of(root: Path, groups: frozenset[str], shelf: Shelf) -> View:
    """Kept on the workspace's shelf, so that all who have the same groups share it."""
    return shelf.get(("view", groups), None, lambda: View(catalogue_of(root, shelf), groups))


def catalogue_of(root: Path, shelf: Shelf) -> Catalogue:
    return shelf.get("catalogue", None, lambda: Catalogue(Paths(root)))
