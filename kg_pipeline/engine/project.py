"""A workspace opened for work: its settings and rules as read at one moment, and its stores."""

from collections.abc import Iterator, Mapping
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any

from kg_pipeline.config.ontology import Ontology, parse_ontology
from kg_pipeline.config.settings import Settings, overridden, parse_settings
from kg_pipeline.rules.policy import Policy, load_policy, with_draft, with_included, with_texts
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.ids import digest
from kg_pipeline.schema.reports import Progress
from kg_pipeline.sources.files import read_settings
from kg_pipeline.store.derived import Derived, Receipt, Shelf
from kg_pipeline.store.log import Log
from kg_pipeline.store.paths import ONTOLOGY_FILE, RULES_FOLDER, SETTINGS_FILE, Paths
from kg_pipeline.store.replies import Replies

_parsed = Shelf()
"""Each pass and many questions open a project, mostly with the same rules."""


class Project:
    """Opening one checks the settings and the rules, so that a mistake in either stops work before it starts."""

    def __init__(self, root: Path, progress: Progress, paths: Paths | None = None) -> None:
        """`paths` are a reader's."""
        self.paths = paths or Paths(root)
        self.progress = progress
        self.log = Log(self.paths)
        self.replies = Replies(self.log)
        self.derived = Derived(self.paths)
        self.afresh = False
        """Whether this is a rebuild, which trusts nothing that was derived before."""
        self.allows_empty = False
        """Whether the user has confirmed that an emptied source is to lose its documents."""
        self.is_planned = False
        """Whether a command has chosen the stages to build, and will send the messages if it should."""
        self.round: str | None = None
        """The batches that workers have extracted for this run."""
        self._texts: dict[str, str] = {}
        self._listed = self._listing()
        has_settings = (root / SETTINGS_FILE).exists()
        self.settings = parse_settings(self._read(SETTINGS_FILE), SETTINGS_FILE) if has_settings else Settings()
        has_ontology = (root / ONTOLOGY_FILE).exists()
        self.ontology = parse_ontology(self._read(ONTOLOGY_FILE), ONTOLOGY_FILE) if has_ontology else Ontology()
        concepts = self.settings.concepts
        state = self.rule_files, concepts, self.text_of(ONTOLOGY_FILE)
        self.policy: Policy = _parsed.get(
            "policy", state, lambda: load_policy(self.rule_files, concepts, self.ontology)
        )

    def last(self, stage: str) -> Receipt:
        """A stage's result so far, of which it may keep what has not changed. Empty if there is none."""
        return (not self.afresh and self.derived.receipt(stage)) or Receipt("")

    def results_under(self, stage: str, terms: object) -> Iterator[tuple[Derived, Receipt]]:
        """Those of a stage that it may start from. A reader's first view starts from the workspace's own."""
        folders = [self.derived, Derived(self.paths.whole)] if self.paths.view else [self.derived]
        for derived in () if self.afresh else folders:
            if (last := derived.receipt(stage)) and last.details.get("terms") == terms:
                yield derived, last

    @cached_property
    def rule_files(self) -> dict[str, str]:
        return with_included(self.own_rule_files(), self.paths.root, self._read)

    def own_rule_files(self) -> dict[str, str]:
        names = (path.relative_to(self.paths.root).as_posix() for path in rule_files_in(self.paths.root / RULES_FOLDER))
        return {name: self._read(name) for name in sorted(names)}

    def is_current(self) -> bool:
        """Whether the settings, the ontology and the rules still say what they did."""
        try:
            return self._listed == self._listing() and all(
                text == self._read(name) for name, text in [*self._texts.items()]
            )
        except KgError:
            return False

    def _listing(self) -> list[Path]:
        root = self.paths.root
        return [path for path in (root / SETTINGS_FILE, root / ONTOLOGY_FILE) if path.exists()] + [
            *rule_files_in(root / RULES_FOLDER)
        ]

    def trying(
        self, overrides: Mapping[str, Any], rules: Path | None, texts: Mapping[str, str | None] | None = None
    ) -> "Project":
        """A copy with other settings, and with a rule file in place of the one that has its name, or beside them.

        `texts` are rule files by their paths in the workspace, with None for one that is to go.
        """
        trial = copy(self)
        trial.settings = overridden(self.settings, overrides)
        if rules is not None or texts:
            own = with_texts(self.own_rule_files(), texts or {}, self.paths.root, self.rule_files)
            root = self.paths.root
            trial.rule_files = (
                with_draft(own, rules, root, self._read) if rules else with_included(own, root, self._read)
            )
        trial.policy = load_policy(trial.rule_files, trial.settings.concepts, self.ontology)
        return trial

    def text_of(self, name: str) -> str | None:
        """Of the settings, the ontology or a rule file, as it was read. None if there is no such file."""
        return self._texts.get(name)

    @property
    def version(self) -> str:
        return digest(self._texts)[:16]

    def _read(self, name: str) -> str:
        text = read_settings(self.paths.root / name, name)
        self._texts.setdefault(name, text)
        return text


def settings_in(root: Path) -> Settings:
    """For those who need no rules."""
    file = root / SETTINGS_FILE
    return parse_settings(read_settings(file, SETTINGS_FILE), SETTINGS_FILE) if file.exists() else Settings()


def rule_files_in(top: Path) -> Iterator[Path]:
    """Whatever cannot be looked into is an error, since the gate would let through all that its rules stop."""
    pending, seen = [top], set()
    while pending:
        path = pending.pop()
        if path.is_symlink() and not path.exists():
            raise KgError(f"{path} links to something that is missing. Restore it, or delete the link.")
        if path.is_dir() and (real := path.resolve()) not in seen:
            seen.add(real)
            try:
                pending += sorted(entry for entry in path.iterdir() if not entry.name.startswith("."))
            except OSError as error:
                raise KgError(f"{path}: {error.strerror}. Make it readable, so that its rules apply.") from None
        elif path.suffix.lower() == ".rules" and not path.is_dir():
            yield path
        elif path.name.lower().endswith((".rule", ".rules.txt")):
            raise KgError(f"{path} would not be applied. Give it a name that ends in .rules.")
