"""Noticing that a workspace's files have changed. A notification only says when to look; the look says what is so."""

import os
import time
from contextlib import suppress
from pathlib import Path

from kg_pipeline.config.settings import Settings, parse_settings
from kg_pipeline.engine.looks import Look
from kg_pipeline.engine.notifications import Notifications
from kg_pipeline.engine.project import rule_files_in
from kg_pipeline.rules.policy import with_included
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.ids import digest
from kg_pipeline.sources.files import read_settings, stamp_of
from kg_pipeline.sources.folders import IGNORE_FILES, Inventory, path_of_source
from kg_pipeline.store.paths import INBOX_FOLDER, ONTOLOGY_FILE, RULES_FOLDER, SETTINGS_FILE, STATE_FOLDER

SHORTEST_REST, _REST_PER_LOOK = 5.0, 100
"""A network disk sends no notifications, so there are looks without one. They take a hundredth of a core at most."""
_MORE_OFTEN = 5
"""So many times as often, where the system refuses to notify."""
Stamp = tuple[float, str]
"""When a file was written, and what any edit changes."""


class Files:
    """A workspace's sources, settings and rules, as last seen."""

    def __init__(self, root: Path, followed: Path | None = None) -> None:
        self._root, self._settings, self._notifications = root, Settings(), Notifications()
        self._stamps: dict[str, Stamp] = {}
        self._changed_at: dict[str, float] = {}
        self._folders: dict[Path, Path] = {}
        """Those in which any new name may matter, by where they really are."""
        self._others: set[Path] = set()
        """What else matters, even while it is missing, with the folders that lead to it."""
        self._followed: dict[str, Path] = {}
        look = self.look()
        self.followed = _name_of(followed, root, look) if followed else None
        if followed and self.followed:
            self._followed = {self.followed: followed}
            self.has_changed()

    def has_changed(self) -> bool:
        """Or may have. It is cheap enough to be asked many times a second."""
        before = self._stamps
        if self._followed:
            # One file is as cheaply looked at as listened to, and that works on any disk.
            found = _stamps(self._followed)
            if found != {name: before[name] for name in self._followed if name in before}:
                self._see({name: stamp for name, stamp in before.items() if name not in self._followed} | found)
        elif any(self._matters(*told) for told in self._notifications.take()):
            return True
        elif time.monotonic() - self._looked_at >= self._rest / (
            1 if self._notifications.is_listening else _MORE_OFTEN
        ):
            self.look()
        return before is not self._stamps and before != self._stamps

    def look(self) -> Look | None:
        """At every file, followed or not. Mistakes are for a pass to report, and give None."""
        started, listened_to = time.thread_time(), self._places()
        self.close()
        # First, so that no change falls between the two. Afresh, since a folder that was replaced tells nothing.
        self._notifications = Notifications(() if self._followed else listened_to)
        look = self._look_at_sources()
        inventory = look.inventory if look else Inventory()
        own = [self._root / name for name in (SETTINGS_FILE, ONTOLOGY_FILE, *self._rule_files())]
        own += [self._root / place for place, _ in inventory.skipped if place.endswith(".rules")]
        stats = inventory.stats
        listed = {name: _stamp(stats[name]) for name in inventory.files if name in stats}
        unlisted = {name: path for name, path in inventory.files.items() if name not in stats}
        self._see(listed | _stamps(unlisted | self._followed | {str(path): path for path in own}))
        self._choose_places(inventory, [*own, *unlisted.values()])
        # A new folder may have changed before anyone listened to it.
        is_covered = self._places() <= listened_to
        self._rest = max(SHORTEST_REST, _REST_PER_LOOK * (time.thread_time() - started)) if is_covered else 0
        self._looked_at = time.monotonic()
        return look

    def close(self) -> None:
        self._notifications.close()

    def state(self) -> str:
        return digest(sorted(self._stamps.items()))

    def growing(self, quiet: float) -> dict[str, float]:
        """The files that changed within `quiet` seconds, and when each will have gone quiet."""
        now = time.monotonic()
        return {name: at + quiet for name, at in self._changed_at.items() if at + quiet > now}

    def _see(self, stamps: dict[str, Stamp]) -> None:
        now = time.monotonic()
        for name, stamp in stamps.items():
            if name not in self._stamps:
                # Its own time tells a watcher that restarts whether the call is still going on.
                self._changed_at[name] = now - max(time.time() - stamp[0], 0)
            elif stamp != self._stamps[name]:
                self._changed_at[name] = now
        self._stamps = stamps

    def _choose_places(self, inventory: Inventory, files: list[Path]) -> None:
        """By their real paths, since a folder that is listened to under two names tells under only one."""
        rules = self._root / RULES_FOLDER
        folders = {*inventory.folders, rules, *(file.parent for file in files if file.is_relative_to(rules))}
        folders |= {Path(folder, name) for folder, names, _ in os.walk(rules) for name in names}
        self._folders = {_real(folder): folder for folder in folders}
        sources = [path_of_source(self._root, source) for source in self._settings.sources]
        above = {folder for source in sources for folder in source.parents if folder.is_relative_to(self._root)}
        ignores = (folder / name for folder in above for name in IGNORE_FILES)
        named = {*files, *sources, *ignores, rules, self._root / INBOX_FOLDER}
        steps = {step for path in named for end in (path, _real(path)) for step in (end, *end.parents)}
        self._others = {_real(step.parent) / step.name for step in steps - {self._root, *self._root.parents}}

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
        name = Path(os.path.relpath(self._folders[path.parent] / path.name, self._root)).as_posix()
        return came_or_went or name in self._stamps or path.name in IGNORE_FILES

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

    def _look_at_sources(self) -> Look | None:
        """While the settings have a mistake, the last good `sources` are watched."""
        file = self._root / SETTINGS_FILE
        with suppress(KgError, OSError):
            text = read_settings(file, SETTINGS_FILE) if file.exists() else ""
            self._settings = parse_settings(text, SETTINGS_FILE)
        with suppress(KgError, OSError):
            return Look(self._root, self._settings)
        return None


def _name_of(file: Path, root: Path, look: Look | None) -> str:
    if not file.is_file():
        raise KgError(f"{file} is not a file. Create it first; it may be empty.")
    if look is None:
        return Path(os.path.relpath(file, root)).as_posix()
    for name, path in look.inventory.files.items():
        if path.resolve() == file.resolve():
            return name
    raise KgError(f"{file} is not among the sources of {root}. Check its format, `sources` and .kgignore.")


def _real(path: Path) -> Path:
    """Unlike `resolve`, it raises nothing at a loop of links."""
    return Path(os.path.realpath(path))


def _stamp(found: os.stat_result) -> Stamp:
    return found.st_mtime, stamp_of(found)


def _stamps(files: dict[str, Path]) -> dict[str, Stamp]:
    stamps = {}
    for name, path in files.items():
        with suppress(OSError):
            stamps[name] = _stamp(path.stat())
    return stamps
