"""Trying a change before making it."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

from kg_pipeline.storage.paths import at_home
from kg_pipeline.workspace.base import Base


class Trying(Base):
    def diff(
        self, settings: Mapping[str, Any] | None = None, *, rules: str | PathLike[str] | None = None
    ) -> dict[str, Any]:
        """The entities that would merge or split, and the verdicts that would flip. Changes nothing.

        `settings` has dotted keys, such as "consolidation.threshold". `rules` is a file that takes the place of the
        one with its name under `rules/`, or else joins them.
        """
        from kg_pipeline.query.what_if import difference, has_unextracted

        project = self._open()
        trial = project.trying(settings or {}, None if rules is None else at_home(rules))
        found = self._ask(lambda snapshot: difference(snapshot, trial))
        if has_unextracted(project):
            self._progress.note(
                "Some documents have yet to be extracted, and this leaves out what a run would find there."
            )
        return found

    def tune(self) -> dict[str, Any]:
        """What each threshold merges, and how well that agrees with the judgements. Changes nothing."""
        from kg_pipeline.query.tuning import curve

        project = self._open()
        return self._ask(lambda _: curve(project))
