"""A look at the sources: which files there were at one moment, and how each stood. A run takes only one."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from kg_pipeline.config.settings import Settings
from kg_pipeline.engine.hashes import digests_of
from kg_pipeline.engine.project import Project
from kg_pipeline.sources.folders import take_inventory
from kg_pipeline.store.paths import Paths


class Look:
    def __init__(self, root: Path, settings: Settings) -> None:
        self.began = time.time_ns()
        """It has seen all that was written before this."""
        self._root, self._places = root, _places(settings)
        self.inventory = take_inventory(root, *self._places)

    @cached_property
    def digests(self) -> Mapping[str, list[str]]:
        return digests_of(Paths(self._root), self.inventory, self.began)

    def serves(self, project: Project) -> bool:
        return (self._root, self._places) == (project.paths.root, _places(project.settings))


_shared: dict[Project, Look | None] = {}


@contextmanager
def one_look(project: Project, taken: Look | None = None) -> Iterator[None]:
    """Meanwhile, the project's first look stands, or one just `taken`. What changes after it is for the next run."""
    _shared[project] = taken if taken and taken.serves(project) else None
    try:
        yield
    finally:
        del _shared[project]


def look_of(project: Project) -> Look:
    look = _shared.get(project) or Look(project.paths.root, project.settings)
    if project in _shared:
        _shared[project] = look
    return look


def _places(settings: Settings) -> tuple[list[str], list[str]]:
    return settings.sources, settings.memories.paths
