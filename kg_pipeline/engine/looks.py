"""A look at the sources: which files there were at one moment, and how each stood. A run takes only one."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from threading import Lock
from typing import Self

from kg_pipeline.config.settings import Settings
from kg_pipeline.engine.hashes import Digests, Summed, digests_of
from kg_pipeline.engine.project import Project
from kg_pipeline.sources.folders import revised, take_inventory
from kg_pipeline.store.derived import Derived
from kg_pipeline.store.paths import Paths


class Look:
    def __init__(self, root: Path, settings: Settings, before_listing: Callable[[Path], None] | None = None) -> None:
        self.began = self._moment = time.time_ns()
        """It has seen all that was written before this, even if no notification came."""
        self._root, self._places, self._lock = root, _places(settings), Lock()
        self.inventory = take_inventory(root, *self._places, before_listing)
        self._digests: Digests | None = None
        self._unhashed: set[str] = set()

    @property
    def digests(self) -> Summed:
        with self._lock:
            if not self._digests or self._unhashed:
                known = self._digests, self._unhashed
                self._digests = digests_of(Paths(self._root), self.inventory, self._moment, *known)
                self._unhashed = set()
            return self._digests.files

    def patched(self, paths: Collection[Path], moment: int) -> tuple[Self, set[str]] | None:
        """The look at a later moment, up to which only these paths have changed, and the names that it concerns.

        None if only a full look can tell.
        """
        if not (found := revised(self.inventory, paths)):
            return None
        later, (inventory, names) = copy(self), found
        # The names first: they are cleared after the digests have been set.
        unhashed, digests = self._unhashed, self._digests
        later._digests, later._unhashed = digests, unhashed | names | set(digests.unsettled if digests else ())
        later.inventory, later._moment, later._lock = inventory, moment, Lock()
        return later, names

    def serves(self, root: Path, settings: Settings) -> bool:
        return (self._root, self._places) == (root, _places(settings))


_shared: dict[Project, Look | None] = {}
live: dict[Path, Callable[[], Look | None]] = {}
"""For each workspace whose files this process follows, what gives their present look if notifications can."""


@contextmanager
def one_look(project: Project, taken: Look | None = None) -> Iterator[None]:
    """Meanwhile, one full look stands, or one just `taken`. What changes after it is for the next run."""
    _shared[project] = _if_it_serves(taken, project)
    try:
        yield
    finally:
        del _shared[project]


def look_of(project: Project) -> Look:
    root = project.paths.root
    if project not in _shared:
        return _if_it_serves(live_look(root), project) or Look(root, project.settings)
    look = _shared[project] = _shared[project] or Look(root, project.settings)
    return look


def live_look(root: Path) -> Look | None:
    return present() if (present := live.get(root)) else None


def last_began(paths: Paths) -> int:
    """When the look began that the sources were last read by."""
    receipt = Derived(paths).receipt("source_documents")
    return int(receipt.details["began"]) if receipt else 0


def _if_it_serves(look: Look | None, project: Project) -> Look | None:
    return look if look and look.serves(project.paths.root, project.settings) else None


def _places(settings: Settings) -> tuple[list[str], list[str]]:
    return settings.places, settings.memories.paths
