"""Following a workspace's files. Where notifications are exact, only what they name is looked at again."""

import os
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from threading import RLock, Thread

from kg_pipeline.config.settings import Settings
from kg_pipeline.engine import looks
from kg_pipeline.engine.hashes import Summed
from kg_pipeline.engine.looks import Look
from kg_pipeline.engine.notifications import Notifications, Portable, listen
from kg_pipeline.engine.project import rule_files_in, settings_in
from kg_pipeline.rules.policy import with_included
from kg_pipeline.schema.errors import KgError
from kg_pipeline.sources.files import read_settings, stamp_of
from kg_pipeline.sources.folders import Inventory, path_of_source
from kg_pipeline.sources.ignores import IGNORE_FILES
from kg_pipeline.sources.remote.mirror import Mirror
from kg_pipeline.store.paths import (
    INBOX_FOLDER,
    ONTOLOGY_FILE,
    RULES_FOLDER,
    SETTINGS_FILE,
    STATE_FOLDER,
    name_of,
    path_of,
)

SHORTEST_REST, _REST_PER_LOOK = 5.0, 100
"""A network disk sends no notifications, so there are looks without one. They take a hundredth of a core at most."""
_MORE_OFTEN = 5
"""So many times as often, where the system refuses to notify."""
_MOST_TOLD = 10_000
Stats = Mapping[str, os.stat_result | None]


class Files:
    """A workspace's sources, settings and rules, as last seen."""

    def __init__(self, root: Path, followed: Path | None = None) -> None:
        self.root, self.settings, self._lock = root, Settings(), RLock()
        self._notifications: Notifications = Portable(())
        self._look: Look | None = None
        """None while only a full look can tell."""
        self._told: set[Path] = set()
        """What has been named since that."""
        self._stamps = Summed({})
        self._changed_at: dict[str, float] = {}
        self._own: dict[Path, Path] = {}
        """The settings, the rules and what polls have reported, with where they really are."""
        self._folders: dict[Path, list[Path]] = {}
        """Those in which any new name may matter, by where they really are."""
        self._others: set[Path] = set()
        """What else matters, even while it is missing, with the folders that lead to it."""
        self._followed: dict[str, Path] = {}
        self._followed_stamps: list[str | None] = []
        self._has_news = self._is_covered = False
        self._check: Thread | None = None
        self.missed_at = 0
        """When a change was last found of which no notification had come."""
        try:
            look = self.look()
            self.followed = _name_among_sources(followed, root, look) if followed else None
        except BaseException:
            self.close()
            raise
        if followed and self.followed:
            self._followed = {self.followed: followed}
            self.has_changed()
        looks.live[root] = self._present

    @property
    def is_exact(self) -> bool:
        return self._notifications.is_exact

    def has_changed(self) -> bool:
        """Or may have. It is cheap enough to be asked many times a second."""
        with self._lock:
            self._listen()
            rest = self._rest / (1 if self._notifications.is_listening else _MORE_OFTEN)
            is_due = not self._has_news and time.monotonic() - self._looked_at >= rest
            if self._look and self._notifications.is_exact:
                if not self._is_covered:
                    self._is_covered = True
                    self._refresh()
                elif is_due and not (self._check and self._check.is_alive()):
                    self._check = Thread(target=self._check_all, name="kg look", daemon=True)
                    self._check.start()
            elif not self._followed and not self._has_news and (is_due or not self._is_covered):
                self._look_at_all()
            if self._followed:
                # One file is as cheaply looked at as listened to, and that works on any disk.
                self._see(_stats(self._followed))
                self._has_news = self._has_followed_changed()
            has_news, self._has_news = self._has_news, False
            return has_news

    def look(self, after: int = 0) -> Look | None:
        """At every file, followed or not. Mistakes are for a pass to report, and give None.

        It has `began` no earlier than `after`, when another process may have found what this one was not told.
        """
        with self._lock:
            if self._look and self._look.began < after:
                self._look = None
            self._refresh()
            self._has_news = False
            self._has_followed_changed()
            return self._look

    def close(self) -> None:
        with self._lock:
            if looks.live.get(self.root) == self._present:
                del looks.live[self.root]
            self._notifications.close()

    def state(self) -> str:
        return f"{self._stamps.total:x}"

    def growing(self, quiet: float) -> dict[str, float]:
        """The files that changed within `quiet` seconds, and when each will have gone quiet. It forgets the others."""
        with self._lock:
            now = time.monotonic()
            self._changed_at = {name: at for name, at in self._changed_at.items() if at + quiet > now}
            return {name: at + quiet for name, at in self._changed_at.items()}

    def _present(self) -> Look | None:
        """For other threads, which leave the news to this one's."""
        with self._lock:
            # After a failure, nothing is quicker than a full look.
            return self._refresh() if self.is_exact and not (self._look and self._look.inventory.failed) else None

    def _has_followed_changed(self) -> bool:
        before, self._followed_stamps = self._followed_stamps, [self._stamps.of.get(name) for name in self._followed]
        return before != self._followed_stamps

    def _listen(self) -> None:
        for path, came_or_went in self._notifications.take():
            self._has_news |= self._matters(path, came_or_went)
            self._told.update(self._folders.get(path, ()))
            self._told.update(folder / path.name for folder in self._folders.get(path.parent, ()))
        if len(self._told) > _MOST_TOLD:
            self._look, self._told = None, set()

    def _refresh(self) -> Look | None:
        moment = time.time_ns()
        self._listen()
        self._read_settings()
        look, told, self._look, self._told = self._look, self._told, None, set()
        can_patch = look and self._notifications.is_exact and look.serves(self.root, self.settings)
        if look and can_patch and (patched := look.patched(told, moment)):
            look, names = patched
            if self._own == self._own_files(look.inventory):
                self._look, inventory = look, look.inventory
                self._see({name: inventory.stats[name] if name in inventory.files else None for name in names})
                self._see(_stats({str(path): path for path in self._own}))
                return look
        self._look_at_all()
        return self._look

    def _look_at_all(self) -> None:
        started, self._look, self._told = time.thread_time(), None, set()
        self._notifications.close()
        # First, so that no change falls between the two. Afresh, since a folder that was replaced tells nothing.
        notifications = self._notifications = listen(tried := self._places())
        self._read_settings()
        look = None
        with suppress(KgError, OSError):
            look = Look(self.root, self.settings, lambda folder: notifications.add(_real(folder)))
        inventory = look.inventory if look else Inventory()
        self._own = self._own_files(inventory)
        self._see(dict.fromkeys(self._stamps.of) | self._all_stats(inventory))
        unlisted = (Path(inventory.files[name]) for name in inventory.files.keys() - inventory.stats.keys())
        self._choose_places(inventory, [*self._own, *unlisted])
        # A new folder may have changed before anyone listened to it.
        uncovered = self._places() - notifications.folders - tried
        for folder in uncovered:
            notifications.add(folder)
        self._look, self._is_covered = look, not uncovered
        self._rest_after(started)

    def _check_all(self) -> None:
        """For what no notification tells of, such as a disk mounted over a folder. Nobody waits for it."""
        started = time.thread_time()
        try:
            whole = Look(self.root, self.settings)
            found = {name: stamp_of(one) for name, one in self._all_stats(whole.inventory).items() if one}
            with self._lock:
                if not self.is_exact or not self._refresh():
                    return
            # What has changed since it was listed differs too, but then is as it was told to be.
            known = self._stamps.of
            odd = _stats({name: path_of(self.root, name) for name, _ in found.items() ^ known.items()})
            with self._lock:
                if any(known.get(name) != (one and stamp_of(one)) for name, one in odd.items()):
                    self._look, self._has_news, self.missed_at = None, True, time.time_ns()
                elif self._look:
                    self._look.began = max(self._look.began, whole.began)
        except (KgError, OSError):
            with self._lock:
                self._look, self._has_news = None, True
        finally:
            self._rest_after(started)

    def _rest_after(self, started: float) -> None:
        self._rest = max(SHORTEST_REST, _REST_PER_LOOK * (time.thread_time() - started))
        self._looked_at = time.monotonic()

    def _all_stats(self, inventory: Inventory) -> dict[str, os.stat_result | None]:
        stats = {name: inventory.stats.get(name) for name in inventory.files}
        unlisted = {name: Path(inventory.files[name]) for name, one in stats.items() if one is None}
        return stats | _stats(unlisted | self._followed | {str(path): path for path in self._own})

    def _see(self, stats: Stats) -> None:
        now, clock, before = time.monotonic(), time.time(), self._stamps
        self._stamps = before.updated({name: found and stamp_of(found) for name, found in stats.items()})
        if self._stamps is before:
            return
        self._has_news = True
        for name, found in stats.items():
            if found and name not in before.of:
                # Its own time tells a watcher that restarts whether the call is still going on.
                self._changed_at[name] = now - max(clock - found.st_mtime, 0)
            elif found and self._stamps.of[name] != before.of[name]:
                self._changed_at[name] = now

    def _own_files(self, inventory: Inventory) -> dict[Path, Path]:
        names = [SETTINGS_FILE, ONTOLOGY_FILE, *self._rule_files()]
        names += [place for place, _ in inventory.skipped if place.endswith(".rules")]
        polled = (Mirror(self.root, address).standing_file for address in self.settings.remotes)
        return {path: _real(path) for path in (*(self.root / name for name in names), *polled)}

    def _choose_places(self, inventory: Inventory, files: list[Path]) -> None:
        """By their real paths, since a folder that is listened to under two names tells under only one."""
        rules = self.root / RULES_FOLDER
        folders = {*inventory.folders, rules, *(file.parent for file in files if file.is_relative_to(rules))}
        folders |= {Path(folder, name) for folder, names, _ in os.walk(rules) for name in names}
        self._folders = defaultdict(list)
        for folder in folders:
            self._folders[_real(folder)].append(folder)
        sources = [path_of_source(self.root, source) for source in self.settings.places]
        above = {folder for source in sources for folder in source.parents if folder.is_relative_to(self.root)}
        ignores = (folder / name for folder in above for name in IGNORE_FILES)
        named = {*files, *sources, *ignores, rules, self.root / INBOX_FOLDER}
        steps = {step for path in named for end in (path, _real(path)) for step in (end, *end.parents)}
        self._others = {_real(step.parent) / step.name for step in steps - {self.root, *self.root.parents}}

    def _places(self) -> set[Path]:
        """The folders to listen to. One that cannot be would take all the others with it."""
        folders = self._folders.keys() | {path.parent for path in self._others}
        return {folder for folder in folders if os.access(folder, os.R_OK) and folder.is_dir()}

    def _matters(self, path: Path, came_or_went: bool) -> bool:
        if path in self._others or path in self._folders:
            return True
        if path.parent not in self._folders or path.name == STATE_FOLDER:
            return False
        # A build's log or an editor's swap file may be written to all the time.
        names = (name_of(self.root, folder / path.name) for folder in self._folders[path.parent])
        return came_or_went or path.name in IGNORE_FILES or any(name in self._stamps.of for name in names)

    def _rule_files(self) -> list[str]:
        """With those that they include, from anywhere. After a mistake, those up to it."""
        names: list[str] = []

        def read(name: str) -> str:
            names.append(name)
            return read_settings(self.root / name, name)

        with suppress(KgError, OSError):
            for path in rule_files_in(self.root / RULES_FOLDER):
                names.append(path.relative_to(self.root).as_posix())
            with_included({name: read_settings(self.root / name, name) for name in names}, self.root, read)
        return names

    def _read_settings(self) -> None:
        """While the settings have a mistake, the last good `sources` are watched."""
        with suppress(KgError, OSError):
            self.settings = settings_in(self.root)


def _name_among_sources(file: Path, root: Path, look: Look | None) -> str:
    if not file.is_file():
        raise KgError(f"{file} is not a file. Create it first; it may be empty.")
    if look is None:
        return name_of(root, file)
    real, inode = file.resolve(), file.stat().st_ino
    for name, path in look.inventory.files.items():
        found = look.inventory.stats.get(name)
        if (not found or found.st_ino in (0, inode)) and Path(path).resolve() == real:
            return name
    raise KgError(f"{file} is not among the sources of {root}. Check its format, `sources` and .kgignore.")


def _real(path: Path) -> Path:
    """Unlike `resolve`, it raises nothing at a loop of links."""
    return Path(os.path.realpath(path))


def _stats(files: Mapping[str, Path]) -> dict[str, os.stat_result | None]:
    stats: dict[str, os.stat_result | None] = dict.fromkeys(files)
    for name, path in files.items():
        with suppress(OSError):
            stats[name] = path.stat()
    return stats
