"""Walking the published graph."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import date
from typing import TYPE_CHECKING, Any, Literal

from kg_pipeline.api.asking import day_of
from kg_pipeline.api.workspace import Base
from kg_pipeline.schema.errors import KgError, check_choice

if TYPE_CHECKING:
    from kg_pipeline.query.snapshot import Snapshot
    from kg_pipeline.query.walk import Allowed


class Walking(Base):
    """`types` are those of the edges to follow, and `entity_types` those of the entities to list."""

    def path_between(
        self, a: str, b: str, *, depth: int = 6, types: Sequence[str] = (), as_of: str | date | None = None
    ) -> dict[str, Any]:
        """The shortest chain of at most `depth` edges, either way round, each step with its direction and sentence.

        It passes through a document, a tag, a folder or a URL only if there is no other within `depth`.
        """
        from kg_pipeline.query.paths import path_between
        from kg_pipeline.query.walk import Walk

        _check_range("depth", depth, 1)
        return self._ask(lambda snapshot: path_between(Walk(snapshot, _allowed(snapshot, types, as_of)), a, b, depth))

    def neighbours(
        self,
        name: str,
        *,
        depth: int = 1,
        types: Sequence[str] = (),
        entity_types: Sequence[str] = (),
        direction: Literal["both", "out", "in"] = "both",
        as_of: str | date | None = None,
        limit: int = 50,
        offset: int = 0,
    ) -> dict[str, Any]:
        """`{nodes, edges, total, cut}`: the entity, the best `limit` of those within `depth`, and the ways to them."""
        from kg_pipeline.query.neighbours import neighbours
        from kg_pipeline.query.walk import Walk, known_types

        check_choice("direction", direction, ("both", "out", "in"))
        _check_range("depth", depth, 1)
        _check_range("limit", limit, 1, 1000)
        _check_range("offset", offset, 0)

        def question(snapshot: Snapshot) -> dict[str, Any]:
            walk = Walk(snapshot, _allowed(snapshot, types, as_of))
            wanted = known_types(snapshot, "entities", entity_types)
            return neighbours(walk, name, depth, wanted, direction, limit, offset)

        return self._ask(question)

    def central(
        self,
        *,
        k: int = 10,
        types: Sequence[str] = (),
        entity_types: Sequence[str] = (),
        as_of: str | date | None = None,
    ) -> list[dict[str, Any]]:
        """The `k` entities with the highest PageRank. Documents, tags, folders and URLs are listed only on request."""
        from kg_pipeline.query.centrality import central
        from kg_pipeline.query.walk import known_types

        _check_range("k", k, 1)
        return self._ask(
            lambda snapshot: central(
                snapshot, _allowed(snapshot, types, as_of), known_types(snapshot, "entities", entity_types), k
            )
        )

    def communities(
        self,
        *,
        k: int = 10,
        members: int = 10,
        types: Sequence[str] = (),
        entity_types: Sequence[str] = (),
        as_of: str | date | None = None,
    ) -> list[dict[str, Any]]:
        """The `k` largest groups of closely tied entities, each with its size and its most central `members`."""
        from kg_pipeline.query.centrality import communities
        from kg_pipeline.query.walk import known_types

        _check_range("k", k, 1)
        _check_range("members", members, 1)
        return self._ask(
            lambda snapshot: communities(
                snapshot, _allowed(snapshot, types, as_of), known_types(snapshot, "entities", entity_types), k, members
            )
        )

    def cypher(
        self, query: str, parameters: Mapping[str, Any] | None = None, *, limit: int = 1000, timeout: float = 30
    ) -> dict[str, Any]:
        """`{columns, rows, cut}` for one read-only Cypher query, given `timeout` seconds. Needs the Ladybug store."""
        from kg_pipeline.query.cypher import cypher

        _check_range("limit", limit, 1)
        _check_range("timeout", timeout, 0.001, 86_400)
        return self._ask(lambda snapshot: cypher(snapshot, query, parameters or {}, limit, timeout))


def _allowed(snapshot: Snapshot, types: Sequence[str], as_of: str | date | None) -> Allowed:
    from kg_pipeline.query.walk import Allowed, known_types

    return Allowed(known_types(snapshot, "edges", types), day_of(as_of))


def _check_range(what: str, given: float, least: float, most: float = 10**9) -> None:
    if not least <= given <= most:
        bound = f"at most {most:,}" if given > most else f"at least {least}"
        raise KgError(f"{what} is {given}. Make it {bound}.")
