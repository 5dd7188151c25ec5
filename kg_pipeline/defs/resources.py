"""The asset graph, and how a step finds the workspace that its partition names."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import dagster as dg

from kg_pipeline.engine.plan import SETTINGS
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stage import Stage
from kg_pipeline.engine.unattended import Unattended
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.reports import Progress
from kg_pipeline.store.paths import at_home, is_workspace

workspaces = dg.DynamicPartitionsDefinition(name="workspace")
BUILD = "kg_build"
"""The job that sensors and schedules launch."""
AssetJob = Any
"""What `define_asset_job` gives, for which Dagster has no public name."""

REMOTE_SOURCES = "remote_sources"
_GROUP = "knowledge_graph"
HOME = "kg_home"
"""The key of the resource that every step requires."""
PARTITION = "dagster/partition"
Context = dg.OpExecutionContext | dg.AssetExecutionContext | dg.AssetCheckExecutionContext
BROKER, POSTGRES = "KG_BROKER_URL", "KG_DAGSTER_POSTGRES_URL"
_ANNOUNCED = "kg-data"
_NO_KEY = re.compile(r"^\.|\.\.\.|[\x00-\x1f\ud800-\udfff]")
"""Dagster refuses a partition key with these in it."""
_AUTOMATIC = {"dagster/sensor_name", "dagster/schedule_name", "dagster/auto_materialize"}


def spec_of(stage: Stage) -> dg.AssetSpec:
    return dg.AssetSpec(
        stage.name,
        description=stage.description,
        deps=[stage.after or REMOTE_SOURCES, *(setting.name for setting in stage.settings)],
        partitions_def=workspaces,
        group_name=_GROUP,
        metadata={"adds to the log": list(stage.events), "writes": list(stage.tables)},
    )


def input_specs() -> list[dg.AssetSpec]:
    """People edit these, and a sensor observes them."""
    inputs = {one.name: one.description for _, one in SETTINGS}
    inputs[REMOTE_SOURCES] = "Each bucket, mailbox, repository and channel: when it last answered, and why it fails."
    return [
        dg.AssetSpec(name, description=description, partitions_def=workspaces, group_name=_GROUP)
        for name, description in inputs.items()
    ]


class Home(Protocol):
    def open(self, context: Context) -> Project: ...


def open_project(context: Context) -> Project:
    """The workspace of the run's partition. If a sensor or a schedule launched the run, it is `Unattended`."""
    home: Home = getattr(context.resources, HOME)
    with as_failure():
        return home.open(context)


@contextmanager
def as_failure() -> Iterator[None]:
    """A user's mistake fails the step with its message, and trying again would not mend it."""
    try:
        yield
    except KgError as error:
        raise dg.Failure(str(error), allow_retries=False) from error


class DataFolder:
    """Each folder in it is a workspace. By default it is `$KG_DATA`, or else `data/`."""

    def __init__(self, root: str | os.PathLike[str] | None = None) -> None:
        self._given = root
        self._opened: Project | None = None

    @property
    def root(self) -> Path:
        return at_home(self._given or os.environ.get("KG_DATA") or "data").resolve()

    def checked_root(self) -> Path:
        root = self.root
        if not root.is_dir():
            raise KgError(f"{root} is not a folder. Name the folder that holds the workspaces, or set $KG_DATA.")
        if is_workspace(root):
            raise KgError(f"{root} is a workspace, and each folder in it would be another. Name the folder above it.")
        return root

    def announce(self, home: Path) -> None:
        (home / _ANNOUNCED).write_bytes(os.fsencode(self.root))

    def require_announced(self) -> None:
        """A worker on another folder would build its namesakes there, and report success."""
        file = Path(os.environ.get("DAGSTER_HOME", ""), _ANNOUNCED)
        if os.environ.get(BROKER) and file.exists() and (served := os.fsdecode(file.read_bytes())) != str(self.root):
            raise KgError(f"This worker is on {self.root}, but `kg ui` is on {served}. Start it with that folder.")

    def names(self) -> list[str]:
        folders = self.root.iterdir() if self.root.is_dir() else ()
        return sorted(
            one.name
            for one in folders
            if not _NO_KEY.search(one.name) and os.path.isdir(one)  # noqa: PTH112
        )

    def partitions(self, instance: dg.DagsterInstance) -> list[str]:
        """The folders that Dagster knows."""
        known = set(instance.get_dynamic_partitions(str(workspaces.name)))
        return [name for name in self.names() if name in known]

    def resource(self) -> dg.ResourceDefinition:
        """Each run gets its own, so the steps in one process see the same settings whatever is edited meanwhile."""

        def for_run(context: dg.InitResourceContext) -> DataFolder:
            # A worker has an instance for each step, and would pile up connections.
            if context.instance and os.environ.get(POSTGRES) and not os.environ.get(BROKER):
                # Connecting anew for each event takes most of a small run's time. None is kept long enough to go stale.
                context.instance.optimize_for_webserver(statement_timeout=0, pool_recycle=1, max_overflow=-1)
            return DataFolder(self._given)

        return dg.ResourceDefinition(for_run, description="The folder of workspaces.")

    def open(self, context: Context) -> Project:
        if not self._opened:
            if (name := context.run.tags.get(PARTITION)) is None:
                raise KgError("A run works in one workspace. Choose a partition, or launch a backfill for several.")
            self.require_announced()
            if name not in self.names():
                raise KgError(f'{self.root} has no folder "{name}". Restore it, or delete its partition.')
            kind = Unattended if _AUTOMATIC & context.run.tags.keys() else Project
            self._opened = kind(self.root / name, Progress())
        self._opened.progress = _Logged(context)
        return self._opened


def partition_of(workspace: Path) -> str:
    """Its name if it is one of Dagster's workspaces. Any other goes by its path, so that it passes for no namesake."""
    announced = Path(os.environ.get("DAGSTER_HOME", ""), _ANNOUNCED)
    is_announced = os.environ.get("DAGSTER_HOME") and announced.is_file()
    served = DataFolder(os.fsdecode(announced.read_bytes()) if is_announced else None)
    return _NO_KEY.sub("_", workspace.name if workspace.parent == served.root else str(workspace))


class OneProject:
    """The workspace of a run in process, whose settings were read once for all its assets."""

    def __init__(self, project: Project) -> None:
        self._project = project

    def open(self, context: Context) -> Project:
        return self._project


class _Logged(Progress):
    def __init__(self, context: Context) -> None:
        self._log = context.log
        self._tenths: dict[str, int] = {}

    def note(self, message: str) -> None:
        self._log.info(message)

    def advance(self, task: str, done: int, total: int) -> None:
        if total and (tenths := 10 * done // total) > self._tenths.get(task, 0):
            self._tenths[task] = tenths
            self._log.info(f"{task}: {tenths}0%")
