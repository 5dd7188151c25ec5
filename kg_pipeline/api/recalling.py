"""Recalling what agents' instruction files say."""

from typing import Any

from kg_pipeline.api.workspace import Base
from kg_pipeline.schema.errors import KgError

BUDGET = 600
"""Tokens: room for the longest block of code and a few rules."""


class Recalling(Base):
    def recall(
        self,
        query: str = "",
        *,
        action: str = "",
        k: int = 5,
        budget: int = BUDGET,
        agent: str | None = None,
        user: str | None = None,
    ) -> list[dict[str, Any]]:
        """At most `k` memories that bear on a question or on an action, best first, within `budget` tokens."""
        from kg_pipeline.query.recall import recall

        query, action = query.strip(), action.strip()
        if not query and not action:
            raise KgError('Give a question or an action: `kg recall "how do I release?"`, or `--action "git push"`.')
        if k < 1 or budget < 1:
            raise KgError("k and the budget must be 1 or more.")
        asker = {"agent": agent, "user": user}
        return self._ask(lambda snapshot: recall(snapshot, query, action, k, budget, asker, self._progress))
