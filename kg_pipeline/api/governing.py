"""Looking into the rules, and switching them."""

from collections.abc import Mapping
from typing import Any

from kg_pipeline.api.workspace import Base
from kg_pipeline.schema.errors import KgError, NotFoundError, did_you_mean
from kg_pipeline.store.paths import ONTOLOGY_FILE, Paths


class Governing(Base):
    def rules(self, relation_type: str | None = None, *, polarity: str | None = None) -> list[dict[str, Any]]:
        """The rules as they are written now, each with its `meaning`, those that are switched off last.

        With `relation_type`, only those that could fire on a decision of that kind, whatever else it states.
        """
        from kg_pipeline.review.rule_listing import list_rules

        project = self._open()
        if relation_type is None:
            if polarity is not None:
                raise KgError("A polarity needs a relation_type, such as APPROVES. Give both, or neither.")
            return list_rules(project.policy)
        from kg_pipeline.query.rule_bearing import bearing_on

        bearing = bearing_on(project, relation_type, polarity)
        return [rule for rule in list_rules(project.policy) if rule["name"] in bearing]

    def configuration(self) -> dict[str, Any]:
        """The `threshold`, and the texts of the `rule_files` and the `ontology`, with a `version` for `apply`."""
        project = self._open()
        return {
            "threshold": project.settings.consolidation.threshold,
            "rule_files": project.own_rule_files(),
            "ontology": project.text_of(ONTOLOGY_FILE),
            "version": project.version,
        }

    def validate_rules(self, rule_files: Mapping[str, str | None]) -> list[dict[str, Any]]:
        """The rules as they would be with these texts, as `diff` takes them. A mistake raises `KgError`."""
        from kg_pipeline.review.rule_listing import list_rules

        return list_rules(self._open().trying({}, None, rule_files).policy)

    def check_rules(self, rule_files: Mapping[str, str | None] | None = None) -> dict[str, Any]:
        """Lint the rules, and try them on their examples and on every decision so far. Changes nothing.

        `ok` is false if an example fails. A rule or an example that does not load raises `KgError`.
        """
        from kg_pipeline.review.rule_checks import check

        return check(self._open().trying({}, None, rule_files or {}))

    def sim(self, text: str, polarity: str | None = None) -> dict[str, Any]:
        """The text's score against each concept. Without a polarity, it has the one that its words give."""
        from kg_pipeline.review.rule_scores import scores

        return scores(self._open(), text, polarity)

    def toggle_rule(self, name: str, *, enabled: bool) -> dict[str, Any]:
        """Edit the rule's file, and return the rule with whether it `changed`. The next run applies it."""
        from kg_pipeline.rules.switches import switch
        from kg_pipeline.store.locks import commit_lock

        # Two switches in one file must not undo each other.
        with commit_lock(Paths(self.path)):
            policy = self._open().policy
            if name not in policy.places:
                hint = did_you_mean(name, policy.places) or " `kg rules list` names them."
                raise NotFoundError(f'there is no rule "{name}".{hint}')
            if changed := any(rule.name == name for rule in policy.rules) != enabled:
                switch(self.path, policy.places[name], enabled)
                self._wrote(files=True)
            return next(rule for rule in self.rules() if rule["name"] == name) | {"changed": changed}

    def rule_history(self) -> list[dict[str, Any]]:
        """Each version of the rules that a run put in force, oldest first. It needs only the log."""
        from kg_pipeline.query.rule_history import versions
        from kg_pipeline.store.log import Log

        found = versions(Log(Paths(self.path)))
        if found:
            self._warn_of_old_verdicts()
        return found

    def rule_version(self, version: str) -> dict[str, Any]:
        """One entry of the history, by its version or the start of it, with its files, concepts and ontology."""
        from kg_pipeline.query.rule_history import one_version
        from kg_pipeline.store.log import Log

        return one_version(Log(Paths(self.path)), version)
