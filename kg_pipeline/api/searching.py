"""Finding passages, entities and decisions."""

from datetime import date
from typing import Any, Literal

from kg_pipeline.api.workspace import Base
from kg_pipeline.schema.errors import KgError, check_choice


class Searching(Base):
    def search(
        self,
        query: str,
        *,
        k: int = 5,
        among: Literal["passages", "entities", "decisions"] = "passages",
        type: str | None = None,
        source: str | None = None,
        channel: str | None = None,
        since: str | date | None = None,
        until: str | date | None = None,
        as_of: str | date | None = None,
        graph: bool = True,
    ) -> list[dict[str, Any]]:
        """The `k` best matches by keywords and by meaning, and for passages through the `graph` too.

        `type` is that of an entity, of one that a passage mentions, or of a party to a decision. `source` is a
        document, a file, a folder or a pattern with `*`. `since` and `until` leave out the undated; `as_of` keeps it.
        """
        from kg_pipeline.publish.searchable import KINDS
        from kg_pipeline.query.as_of import read_day, read_period
        from kg_pipeline.query.filters import Filters
        from kg_pipeline.query.search import search

        if not query.strip() or k < 1:
            raise KgError("Give some words to search for, and ask for at least one result.")
        check_choice("kind of result", among, KINDS)
        filters = Filters(type, source, channel, *read_period(since, until), read_day(as_of))
        return self._ask(lambda snapshot: search(snapshot, query, k, among, filters, self._progress, use_graph=graph))
