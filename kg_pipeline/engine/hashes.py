"""What has changed, for runs, sensors and watchers: each file's hash, without reading those that cannot have."""

import os
import stat
from contextlib import suppress
from functools import cache
from pathlib import Path

from kg_pipeline.engine.caches import Cache, cache_in
from kg_pipeline.schema import limits
from kg_pipeline.schema.ids import digest
from kg_pipeline.sources.files import TooLargeError, read_whole, stamp_of
from kg_pipeline.sources.folders import Inventory
from kg_pipeline.sources.formats.slack_export import LISTS, days_in, is_day, may_change_others
from kg_pipeline.sources.readers import largest_file
from kg_pipeline.store.files import digest_file
from kg_pipeline.store.paths import Paths

COARSEST_CLOCK_NS = 2 * 10**9


def digests_of(paths: Paths, inventory: Inventory, began: int) -> dict[str, list[str]]:
    """For each file, the hash of its content, its format, and for a day of Slack that of the files it needs.

    `began` is when the inventory was.
    """
    hashes = _hashes(paths)
    known, kept = hashes.entries, {}
    # A file written just then could be written again within the same tick.
    settled = began - COARSEST_CLOCK_NS if os.name == "posix" else 0

    def hashed(path: Path, limit: int, found: os.stat_result | None = None) -> str:
        try:
            found = found or path.stat()
            # The reader refuses these unread, and so they must not be read here.
            if found.st_size > limit or not stat.S_ISREG(found.st_mode):
                return "refused"
            stamp = stamp_of(found)
            content: str = known.get(stamp) or digest_file(path)
        except OSError:
            return "unreadable"
        if found.st_ctime_ns < settled and found.st_mtime_ns < settled:
            kept[stamp] = content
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

    digests = {}
    for name, path in inventory.files.items():
        format = inventory.formats[name]
        lists = companions(path.parent) if format == "slack" else ""
        lists += edits(path.parent) if lists and is_day(name) else ""
        digests[name] = [hashed(path, largest_file(name, format), inventory.stats.get(name)), format, lists]
    hashes.entries = kept
    return digests


def save_hashes(paths: Paths) -> None:
    """For the next process."""
    _hashes(paths).save()


def _hashes(paths: Paths) -> Cache:
    return cache_in(paths.state / "hashes.json", "by stamp")
