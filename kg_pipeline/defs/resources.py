"""How an asset finds the workspace that its partition names."""

import os
import re
from pathlib import Path
from typing import Protocol

import dagster as dg

from kg_pipeline.model.errors import KgError
from kg_pipeline.model.progress import Progress
from kg_pipeline.pipeline.project import Project

workspaces = dg.DynamicPartitionsDefinition(name="workspace")


class Home(Protocol):
    delivers: bool
    """Whether publishing sends the waiting messages. `kg run` does that itself, and `kg rebuild` never."""

    def open(self, context: dg.AssetExecutionContext) -> Project: ...


class DataFolder:
    """Each folder under `$KG_DATA`, or else under `data/`, is a workspace."""

    delivers = True

    @property
    def root(self) -> Path:
        return Path(os.environ.get("KG_DATA") or "data").expanduser().resolve()

    def names(self) -> list[str]:
        folders = self.root.iterdir() if self.root.is_dir() else ()
        # Dagster refuses a partition key with these in it.
        return sorted(
            one.name for one in folders if one.is_dir() and not re.search(r"^\.|\.\.\.|[\x00-\x1f]", one.name)
        )

    def open(self, context: dg.AssetExecutionContext) -> Project:
        if context.partition_key not in self.names():
            raise KgError(f'{self.root} has no folder "{context.partition_key}". Restore it, or delete its partition.')
        return Project(self.root / context.partition_key, _Logged(context))


class OneProject:
    """The workspace of a run in process, whose settings were read once for all its assets."""

    delivers = False

    def __init__(self, project: Project) -> None:
        self._project = project

    def open(self, context: dg.AssetExecutionContext) -> Project:
        return self._project


class _Logged(Progress):
    def __init__(self, context: dg.AssetExecutionContext) -> None:
        self._log = context.log
        self._tenths: dict[str, int] = {}

    def note(self, message: str) -> None:
        self._log.info(message)

    def advance(self, task: str, done: int, total: int) -> None:
        if total and (tenths := 10 * done // total) > self._tenths.get(task, 0):
            self._tenths[task] = tenths
            self._log.info(f"{task}: {tenths}0%")
