"""Following a workspace: noticing changes, and one unattended pass after each."""

import json
import math
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from kg_pipeline.config.settings import Settings, parse_settings
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.ids import digest
from kg_pipeline.schema.reports import Pass, RunReport
from kg_pipeline.sources.files import read_settings, stamp_of
from kg_pipeline.sources.folders import Inventory, take_inventory
from kg_pipeline.store.files import replacing
from kg_pipeline.store.paths import ONTOLOGY_FILE, RULES_FOLDER, SETTINGS_FILE, Paths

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
        root, inventory = self._root, self._inventory() or Inventory()
        others = [root / SETTINGS_FILE, root / ONTOLOGY_FILE]
        others += [root / place for place, _ in inventory.skipped if place.endswith(".rules")]
        with suppress(OSError):
            others += (root / RULES_FOLDER).rglob("*.[rR][uU][lL][eE][sS]")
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


# One unattended pass, and the record of the last, which all of a workspace's watchers share.

FIRST_WAIT, _LONGEST_WAIT = 5.0, 900.0
_RECORD = "last_pass.json"


class _Record(NamedTuple):
    last: Pass
    files: str
    """A hash of how the files stood."""
    failures: int
    """In a row, with the files standing so."""


def _recall(paths: Paths) -> _Record | None:
    with suppress(OSError, ValueError, TypeError, KeyError):
        found = json.loads((paths.state / _RECORD).read_bytes())
        return _Record(Pass(**found["last"]), found["files"], found["failures"])
    return None


def last_pass(paths: Paths) -> Pass | None:
    record = _recall(paths)
    return record.last if record else None


def make_pass(paths: Paths, files: str, followed: str | None, run: Callable[[], RunReport]) -> Pass:
    """Run, unless these same files failed a moment ago. Needs the run lock."""
    before = _recall(paths)
    failures = before.failures if before and before.files == files else 0
    if before and failures and seconds_to_retry(before.last):
        made = Pass(_in(0), "backed off", reason=before.last.reason, retry_at=before.last.retry_at)
    else:
        made = _attempt(run, followed)
        failures = failures + 1 if made.outcome == "failed" else 0
        if failures:
            made = replace(made, retry_at=_in(min(FIRST_WAIT * 2 ** min(failures - 1, 30), _LONGEST_WAIT)))
    # A full disk fails the pass, and must not end the watcher by failing its record too.
    with suppress(OSError), replacing(paths.state / _RECORD) as file:
        file.write(json.dumps({"last": asdict(made), "files": files, "failures": failures}).encode())
    return made


def seconds_to_retry(made: Pass) -> float:
    left = (datetime.fromisoformat(made.retry_at) - datetime.now().astimezone()).total_seconds() if made.retry_at else 0
    # More than the longest wait means that the clock was put back.
    return left if 0 < left <= _LONGEST_WAIT else 0


def _in(seconds: float) -> str:
    return (datetime.now().astimezone() + timedelta(seconds=seconds)).isoformat(timespec="milliseconds")


def _attempt(run: Callable[[], RunReport], followed: str | None) -> Pass:
    try:
        report = run()
    except Exception as error:
        reason = str(error) if isinstance(error, KgError) else f"{type(error).__name__}: {error}"
        return Pass(_in(0), "failed", reason=reason)
    changed = report.documents.added + report.documents.changed + report.documents.removed
    made = Pass(
        _in(0), "processed", changed, report.chunks.extracted, report.llm_calls, report.waiting, report.index_waits
    )
    if report.failures:
        first, *rest = report.failures
        more = f" (and {len(rest):,} more)" if rest else ""
        return replace(made, outcome="failed", reason=f"{first.place}: {first.reason}{more}")
    # A file that was only touched, or is still empty, is read and leads no further.
    has_built = bool(set(report.materialized) - {"source_documents"})
    if not report.totals["documents"] or any((one.place, one.reason) == (followed, "empty") for one in report.skipped):
        return replace(made, outcome="empty transcript")
    return made if has_built else replace(made, outcome="nothing new")
