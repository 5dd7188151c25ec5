"""Looking around a workspace."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from kg_pipeline.api.workspace import Base
from kg_pipeline.schema.results import Page, check_page

if TYPE_CHECKING:
    from kg_pipeline.query.snapshot import Snapshot


class Browsing(Base):
    def overview(self) -> dict[str, Any]:
        """What is published and when, the last extraction, what the LLM has cost, failures, and what awaits review.

        Unlike `status`, it looks at no source file.
        """
        from kg_pipeline.engine.reports import report_history
        from kg_pipeline.query.documents import counts_by_type
        from kg_pipeline.review.queue import awaiting

        def glance(snapshot: Snapshot) -> dict[str, Any]:
            decisions, doubts = awaiting(snapshot)
            return {
                "totals": snapshot.manifest.counts,
                "entity_types": counts_by_type(snapshot, "entities"),
                "edge_types": counts_by_type(snapshot, "edges"),
                "to_review": {"decisions": decisions.height, "merges": doubts.height},
            }

        return {"name": self.path.name, **self._ask(glance, or_empty=True), **report_history(self.path)}

    def documents(self, containing: str | None = None, *, limit: int | None = None, offset: int = 0) -> Page:
        """Without their text, the newest first. `containing` is part of an id or a title."""
        from kg_pipeline.query.documents import list_documents

        check_page(limit, offset)
        return self._ask(lambda snapshot: list_documents(snapshot, containing, limit, offset))

    def document(self, id: str, *, start: int = 0, length: int | None = None) -> dict[str, Any]:
        """A document's `text` from `start` to `end`, of its whole `length`, with the spans of what was found there."""
        from kg_pipeline.query.documents import read_document

        check_page(length, start)
        return self._ask(lambda snapshot: read_document(snapshot, id, start, length))

    def entities(
        self, containing: str | None = None, *, type: str | None = None, limit: int | None = None, offset: int = 0
    ) -> Page:
        """The most mentioned first. `containing` is part of a name or an alias."""
        from kg_pipeline.query.documents import list_entities

        check_page(limit, offset)
        return self._ask(lambda snapshot: list_entities(snapshot, containing, type, limit, offset))
