"""A workspace opened for work: its settings and rules as read at one moment, and its stores."""

import os
from functools import cached_property
from pathlib import Path

from kg_pipeline.governance.policy import Policy, load_policy
from kg_pipeline.model.errors import KgError
from kg_pipeline.model.progress import Progress
from kg_pipeline.model.settings import Settings, parse_settings
from kg_pipeline.sources.decoding import UnreadableError, decode
from kg_pipeline.storage.derived import Derived
from kg_pipeline.storage.log import Log
from kg_pipeline.storage.paths import RULES_FOLDER, SETTINGS_FILE, Paths


class Project:
    """Opening one checks the settings and the rules, so that a mistake in either stops work before it starts."""

    def __init__(self, root: Path, progress: Progress) -> None:
        self.paths = Paths(root)
        self.progress = progress
        self.log = Log(self.paths)
        self.derived = Derived(self.paths)
        has_settings = (root / SETTINGS_FILE).exists()
        self.settings = parse_settings(self._read(SETTINGS_FILE), SETTINGS_FILE) if has_settings else Settings()
        self.policy: Policy = load_policy(self.rule_files, self.settings.concepts)

    @cached_property
    def rule_files(self) -> dict[str, str]:
        folder = self.paths.root / RULES_FOLDER
        # rglob() passes over a folder that it may not read, and the gate would then let everything through.
        paths = [Path(parent, name) for parent, _, names in os.walk(folder, onerror=_refuse) for name in names]
        names = (path.relative_to(self.paths.root).as_posix() for path in paths if _is_rule_file(path))
        return {name: self._read(name) for name in sorted(names)}

    def _read(self, name: str) -> str:
        try:
            return decode((self.paths.root / name).read_bytes())
        except UnreadableError as error:
            raise KgError(f"{name}:{error.line or 1}: it cannot be read as text. Save it as UTF-8.") from None
        except OSError as error:
            raise KgError(f"{name}: {error.strerror}. Make it a readable file.") from None


def locate_model(root: Path, model: str) -> str:
    """A model's folder, if the name is one in or relative to the workspace; else the name, for the hub."""
    folder = root / Path(model).expanduser()
    return str(folder) if folder.is_dir() else model


def _is_rule_file(path: Path) -> bool:
    return path.suffix.lower() == ".rules" and not path.name.startswith(".")


def _refuse(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        raise KgError(f"{error.filename}: {error.strerror}. Make it readable, so that its rules can be applied.")
