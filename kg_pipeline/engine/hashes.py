"""What has changed, for runs, sensors and watchers: each file's hash, without reading those that cannot have."""

import json
import os
import stat
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from kg_pipeline.schema import limits
from kg_pipeline.schema.ids import digest
from kg_pipeline.sources.files import TooLargeError, read_whole, stamp_of
from kg_pipeline.sources.folders import Inventory
from kg_pipeline.sources.formats.slack_export import LISTS, days_in, is_day, may_change_others
from kg_pipeline.sources.readers import largest_file
from kg_pipeline.store.files import digest_file, replacing
from kg_pipeline.store.paths import Paths

_FILE = "hashes.json"
COARSEST_CLOCK_NS = 2 * 10**9
_hashed: dict[Path, dict[str, str]] = {}
"""For each workspace, the hashes of its files by their stamps."""
_saved: dict[Path, dict[str, str]] = {}


def digests_of(paths: Paths, inventory: Inventory) -> dict[str, list[str]]:
    """For each file, the hash of its content, its format, and for a day of Slack that of the files it needs."""
    known, kept = _hashed.get(paths.root) or _load(paths), {}
    # A file written just now could be written again within the same tick.
    settled = time.time_ns() - COARSEST_CLOCK_NS if os.name == "posix" else 0

    def hashed(path: Path, limit: int) -> str:
        try:
            found = path.stat()
            # The reader refuses these unread, and so they must not be read here.
            if found.st_size > limit or not stat.S_ISREG(found.st_mode):
                return "refused"
            stamp = stamp_of(found)
            content = known.get(stamp) or digest_file(path)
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
        digests[name] = [hashed(path, largest_file(name, format)), format, lists]
    _hashed[paths.root] = kept
    return digests


def save_hashes(paths: Paths) -> None:
    """For the next process. They only save time, so a folder that cannot be written to is no error."""
    if (hashes := _hashed.get(paths.root)) and hashes != _saved.get(paths.root):
        with suppress(OSError), replacing(paths.state / _FILE) as file:
            file.write(json.dumps(hashes).encode())
        _saved[paths.root] = hashes


def _load(paths: Paths) -> dict[str, str]:
    with suppress(OSError, ValueError, TypeError):
        _saved[paths.root] = dict(json.loads((paths.state / _FILE).read_bytes()))
    return _saved.get(paths.root, {})
