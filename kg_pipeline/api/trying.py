"""Trying a change before making it."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

from kg_pipeline.api.workspace import Base
from kg_pipeline.schema.errors import ConflictError
from kg_pipeline.schema.results import check_page
from kg_pipeline.store.paths import Paths, at_home


class Trying(Base):
    def diff(
        self,
        settings: Mapping[str, Any] | None = None,
        *,
        rules: str | PathLike[str] | None = None,
        rule_files: Mapping[str, str | None] | None = None,
        limit: int | None = None,
    ) -> dict[str, Any]:
        """The entities that would merge or split, and the verdicts that would flip. Changes nothing.

        `settings` has dotted keys, such as "consolidation.threshold". `rules` is a file that takes the place of the
        one with its name under `rules/`, or else joins them. `rule_files` has texts by paths such as "rules/a.rules",
        and None for a file to do without. No list is longer than `limit`, and `totals` counts them in full.
        """
        from kg_pipeline.review.what_if import difference, has_unextracted

        check_page(limit)
        project = self._open()
        trial = project.trying(settings or {}, None if rules is None else at_home(rules), rule_files)
        found = self._ask(lambda snapshot: difference(snapshot, trial, limit))
        if has_unextracted(project):
            self._progress.note(
                "Some documents have yet to be extracted, and this leaves out what a run would find there."
            )
        return found

    def apply(
        self,
        settings: Mapping[str, Any] | None = None,
        *,
        rule_files: Mapping[str, str | None] | None = None,
        version: str | None = None,
    ) -> dict[str, Any]:
        """Write what `diff` was given to `kg.toml` and the rule files. The next run acts on it.

        With the `version` that `configuration` gave, it refuses if anyone has edited them since.
        Gives the files that `changed`, and the new `version`.
        """
        from kg_pipeline.review.edits import apply
        from kg_pipeline.store.locks import commit_lock

        with commit_lock(Paths(self.path)):
            project = self._open()
            if version not in (None, project.version):
                raise ConflictError("The settings or the rules have been edited since you read them. Read them again.")
            changed = apply(project, settings or {}, rule_files or {})
            self._wrote(files=True)
            return {"changed": changed, "version": self._open().version}

    def tune(self) -> dict[str, Any]:
        """What each threshold merges, and how well that agrees with the judgements. Changes nothing."""
        from kg_pipeline.review.tuning import curve

        project = self._open()
        return self._ask(lambda _: curve(project, self._shelf))
