"""What has changed, for runs, sensors and watchers: each file's hash, without reading those that cannot have."""

import os
import stat
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cache
from hashlib import blake2s
from pathlib import Path
from typing import NamedTuple

from kg_pipeline.engine.caches import Cache, cache_in
from kg_pipeline.schema import limits
from kg_pipeline.schema.ids import digest
from kg_pipeline.sources.files import TooLargeError, read_whole, stamp_of
from kg_pipeline.sources.folders import Inventory
from kg_pipeline.sources.formats.slack_export import LISTS, days_in, is_day, may_change_others
from kg_pipeline.sources.readers import largest_file
from kg_pipeline.store.files import digest_file, settled_before
from kg_pipeline.store.paths import Paths

_MOST_STEPS, _CLUTTERED = 32, 1.1


class Summed(NamedTuple):
    """A text for each file, and a hash of them all that a change to one updates."""

    of: dict[str, str]
    total: int = 0
    steps: tuple[tuple[int, Collection[str]], ...] = ()
    """The last few totals, newest first, each with the files that changed after it."""

    def changed_since(self, total: int | None) -> set[str] | None:
        """None if that is too long ago."""
        names, steps = set[str](), iter(self.steps)
        reached: int | None = self.total
        while reached != total and (step := next(steps, None)):
            reached = step[0]
            names.update(step[1])
        return names if reached == total else None

    def updated(self, changes: Mapping[str, str | None]) -> "Summed":
        """None removes a file."""
        old = self.of
        added = {name: text for name, text in changes.items() if text and text != old.get(name)}
        gone = {name for name in changes.keys() & old.keys() if changes[name] != old[name]}
        if not added and not gone:
            return self
        new, total = old | added, self.total + _sum(added) - _sum({name: old[name] for name in gone})
        for name in gone - added.keys():
            del new[name]
        return Summed(new, total % 2**128, ((self.total, [*added, *gone]), *self.steps[:_MOST_STEPS]) if old else ())


def _sum(texts: Mapping[str, str]) -> int:
    lines = (f"{name}\0{text}".encode("utf-8", "surrogatepass") for name, text in texts.items())
    return sum(int.from_bytes(blake2s(line).digest()) for line in lines)


class Digests(NamedTuple):
    files: Summed
    """The hash of each one's content, its format, and for a day of Slack the hash of the files that it needs."""
    unsettled: Collection[str]
    """Those whose hashes could not be kept for the next process yet."""


def digests_of(
    paths: Paths, inventory: Inventory, moment: int, earlier: Digests | None = None, changed: Collection[str] = ()
) -> Digests:
    """The inventory held at that `moment`. `earlier` are right but for the files that have `changed`."""
    hashes = _hashes(paths)
    known, kept, settled = hashes.tables().get("hashes", {}), dict[str, str](), settled_before(moment)
    unsettled = set()

    def hashed(path: str | Path, limit: int, name: str = "") -> str:
        try:
            found = inventory.stats.get(name) or os.stat(path)  # noqa: PTH116
            # The reader refuses these unread, and so they must not be read here.
            if found.st_size > limit or not stat.S_ISREG(found.st_mode):
                return "refused"
            stamp = stamp_of(found)
            content: str = known.get(stamp) or digest_file(Path(path))
        except OSError:
            unsettled.add(name)
            return "unreadable"
        if found.st_ctime_ns < settled and found.st_mtime_ns < settled:
            kept[stamp] = content
        elif found.st_ctime_ns >= settled:
            unsettled.add(name)
        return content

    @cache
    def companions(folder: Path) -> str:
        # One above the workspace too, which may be a single channel's folder.
        is_top = folder in paths.root.parents or folder == folder.parent
        lists = [hashed(folder / name, largest_file(name, "slack")) for name in LISTS]
        return digest(lists, None if is_top else companions(folder.parent))

    @cache
    def edits(channel: Path) -> str:
        """Where a day edits or deletes messages, each day of the channel is read with all the others in view."""
        days = {}
        with suppress(OSError, TooLargeError):
            for day in days_in(channel):
                key = f"edits in {hashed(day, limits.LARGEST_FILE)}"
                days[key] = known.get(key) or str(may_change_others(read_whole(day, limits.LARGEST_FILE)))
        kept.update(days)
        return digest(list(days)) if "True" in days.values() else ""

    def of_file(name: str) -> str:
        path, format, lists = inventory.files[name], inventory.formats[name], ""
        if format == "slack":
            lists = companions(folder := Path(path).parent) + (edits(folder) if is_day(name) else "")
        return f"{hashed(path, largest_file(name, format), name)} {format} {lists}"

    names = {*changed, *earlier.unsettled} if earlier else inventory.files
    digests = {name: of_file(name) if name in inventory.files else None for name in names}
    new = {key: kept[key] for key in kept if key not in known}
    # Going through all for a few old ones would take longer than keeping them.
    is_cluttered = not earlier and len(known) + len(new) > _CLUTTERED * len(kept)
    hashes.change(hashes=new | (dict.fromkeys(known.keys() - kept.keys()) if is_cluttered else {}))
    return Digests((earlier.files if earlier else Summed({})).updated(digests), unsettled - {""})


def with_content(of_file: str, content: str) -> str:
    """A file's entry in `Digests`, had its content this hash."""
    return f"{content} {of_file.partition(' ')[2]}"


def save_hashes(paths: Paths) -> None:
    """For the next process."""
    _hashes(paths).save()


def _hashes(paths: Paths) -> Cache:
    return cache_in(paths.state / "hashes.json", "by stamp")
