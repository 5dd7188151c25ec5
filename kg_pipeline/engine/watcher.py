"""Following a workspace: noticing changes, and one unattended pass after each."""

import math
import os
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Event

from kg_pipeline.config.settings import Settings, parse_settings
from kg_pipeline.engine.backlog import extractors_of
from kg_pipeline.engine.project import Project, rule_files_in
from kg_pipeline.engine.run import run_unattended
from kg_pipeline.engine.unattended import make_pass, seconds_to_next_day, seconds_to_retry
from kg_pipeline.rules.policy import with_included
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.ids import digest
from kg_pipeline.schema.reports import Pass, Progress
from kg_pipeline.sources.files import read_settings, stamp_of
from kg_pipeline.sources.folders import Inventory, take_inventory
from kg_pipeline.store.locks import run_lock_if_free
from kg_pipeline.store.paths import ONTOLOGY_FILE, RULES_FOLDER, SETTINGS_FILE, Paths

_SHORTEST_POLL, _USUAL_POLL = 0.02, 0.25
_REST_PER_LOOK = 20
"""A large workspace is polled less often, so that looking takes a twentieth of a core at most."""
Stamp = tuple[float, str]
"""When a file was written, and what any edit changes."""
_MOST_DEBOUNCES = 5


@dataclass
class Schedule:
    """Its times are those of any one steady clock."""

    debounce: float
    wake_at: float = -math.inf
    """When a pass is due with no change: at the start, for a retry, or for work that waits."""
    first_change: float = math.inf
    last_change: float = math.inf

    def changed(self, now: float) -> None:
        self.first_change, self.last_change = min(self.first_change, now), now

    def is_due(self, now: float) -> bool:
        if self.first_change == math.inf:
            return now >= self.wake_at
        # A call in which nobody pauses must still be read.
        return now >= min(self.last_change + self.debounce, self.first_change + _MOST_DEBOUNCES * self.debounce)

    def passed(self, wake_at: float) -> None:
        self.wake_at, self.first_change, self.last_change = wake_at, math.inf, math.inf


class Files:
    """A workspace's sources, settings and rules, as last seen."""

    def __init__(self, root: Path, followed: Path | None) -> None:
        self._root = root
        self._settings = Settings()
        self._stamps: dict[str, Stamp] = {}
        self._changed_at: dict[str, float] = {}
        self._followed = followed
        self.followed = self._name_of(followed) if followed else None
        self.look()

    def _name_of(self, file: Path) -> str:
        if not file.is_file():
            raise KgError(f"{file} is not a file. Create it first; it may be empty.")
        inventory = self._inventory()
        if inventory is None:
            return Path(os.path.relpath(file, self._root)).as_posix()
        for name, path in inventory.files.items():
            if path.resolve() == file.resolve():
                return name
        raise KgError(f"{file} is not among the sources of {self._root}. Check its format, `sources` and .kgignore.")

    def has_changed(self) -> bool:
        if not self._followed or not self.followed:
            return self.look()
        stamps = {name: stamp for name, stamp in self._stamps.items() if name != self.followed}
        return self._see(stamps | _stamps({self.followed: self._followed}))

    def look(self) -> bool:
        """At every file, followed or not. Says whether any has changed."""
        inventory = self._inventory() or Inventory()
        others = [self._root / name for name in (SETTINGS_FILE, ONTOLOGY_FILE, *self._rule_files())]
        others += [self._root / place for place, _ in inventory.skipped if place.endswith(".rules")]
        followed = {self.followed: self._followed} if self.followed and self._followed else {}
        return self._see(_stamps(inventory.files | followed | {str(path): path for path in others}))

    def state(self) -> str:
        return digest(sorted(self._stamps.items()))

    def growing(self, quiet: float) -> dict[str, float]:
        """The files that changed within `quiet` seconds, and when each will have gone quiet."""
        now = time.monotonic()
        return {name: at + quiet for name, at in self._changed_at.items() if at + quiet > now}

    def _see(self, stamps: dict[str, Stamp]) -> bool:
        now = time.monotonic()
        for name, stamp in stamps.items():
            if name not in self._stamps:
                # Its own time tells a watcher that restarts whether the call is still going on.
                self._changed_at[name] = now - max(time.time() - stamp[0], 0)
            elif stamp != self._stamps[name]:
                self._changed_at[name] = now
        before, self._stamps = self._stamps, stamps
        return before != stamps

    def _rule_files(self) -> list[str]:
        """With those that they include, from anywhere. After a mistake, those up to it."""
        names: list[str] = []

        def read(name: str) -> str:
            names.append(name)
            return read_settings(self._root / name, name)

        with suppress(KgError, OSError):
            for path in rule_files_in(self._root / RULES_FOLDER):
                names.append(path.relative_to(self._root).as_posix())
            with_included({name: read_settings(self._root / name, name) for name in names}, self._root, read)
        return names

    def _inventory(self) -> Inventory | None:
        """Mistakes are for the pass to report. Meanwhile, the last good `sources` are watched."""
        file = self._root / SETTINGS_FILE
        with suppress(KgError, OSError):
            text = read_settings(file, SETTINGS_FILE) if file.exists() else ""
            self._settings = parse_settings(text, SETTINGS_FILE)
        with suppress(KgError, OSError):
            return take_inventory(self._root, self._settings.sources, self._settings.memories.paths)
        return None


def _stamps(files: dict[str, Path]) -> dict[str, Stamp]:
    stamps = {}
    for name, path in files.items():
        with suppress(OSError):
            found = path.stat()
            stamps[name] = found.st_mtime, stamp_of(found)
    return stamps


def passes(
    root: Path, followed: Path | None, debounce: float, silence: float, stop: Event, progress: Progress
) -> Iterator[Pass]:
    """One now and one after each change, until `stop` is set."""
    paths, files, schedule = Paths(root), Files(root, followed), Schedule(debounce)
    poll = min(max(debounce / 2, _SHORTEST_POLL), _USUAL_POLL)
    is_cold = True
    while not stop.is_set():
        started, made = time.monotonic(), None
        if files.has_changed():
            schedule.changed(time.monotonic())
        rest = max(poll, _REST_PER_LOOK * (time.monotonic() - started))
        if schedule.is_due(time.monotonic()):
            paths.prepare()
            # Never waited for, so that another's long run cannot keep this one from stopping.
            with run_lock_if_free(paths) as is_free:
                if is_free:
                    files.look()
                    growing = files.growing(silence)
                    work = partial(run_unattended, root, progress, growing)
                    made = make_pass(paths, files.state(), files.followed, work)
                    schedule.passed(_wake_at(root, made, growing.values()))
        if made:
            yield made
        if made and is_cold and not stop.is_set():
            is_cold = False
            _warm_up(root, progress)
        stop.wait(rest)


def _warm_up(root: Path, progress: Progress) -> None:
    """A first pass with nothing to do loads nothing, which would leave that wait to the first new turn."""
    # What fails here is for a pass to report.
    with suppress(KgError, OSError):
        for extractor in extractors_of(Project(root, progress)):
            if extractor.method != "llm":
                extractor.prepare()


def _wake_at(root: Path, made: Pass, quiet_at: Collection[float]) -> float:
    """When time alone will let a pass get further than this one did."""
    if made.retry_at:
        return time.monotonic() + seconds_to_retry(made)
    with suppress(KgError, OSError):
        if not made.waiting or not Project(root, Progress()).settings.llm.unattended:
            return math.inf
    return min([*quiet_at, time.monotonic() + seconds_to_next_day()])
