"""A hook before every change that Python makes under a folder, and before and after every sync."""

import os
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

_CHANGES = {"os.rename", "os.remove", "os.mkdir", "os.rmdir"}
_watchers = []


def _audit(event, arguments):
    is_change = event in _CHANGES or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
    if is_change and _watchers and not isinstance(arguments[0], int):
        root, tell, locks_too = _watchers[-1]
        path = os.fsdecode(arguments[0])
        # A tree is removed by names that are relative to its open folders.
        if (path.startswith(root) or not os.path.isabs(path)) and (locks_too or not path.endswith(".lock")):  # noqa: PTH117
            tell(f"{event} {path.removeprefix(root)}")


@contextmanager
def watched(root, tell, synced=lambda _: None, locks_too=False):
    def guarded(point):
        _watchers.append(("\0", lambda _: None, False))
        try:
            tell(point)
        finally:
            _watchers.pop()

    def fsync(descriptor):
        guarded("before a sync")
        synced(os.fstat(descriptor))
        guarded("after a sync")

    if not hasattr(_audit, "is_added"):
        _audit.is_added = sys.addaudithook(_audit)
    _watchers.append((str(root), guarded, locks_too))
    try:
        with patch("os.fsync", fsync):
            yield
    finally:
        _watchers.pop()


def crashes(root, action, into):
    """Copies of the folder as a kill, or a power cut, would leave it at each point. Equal ones are given once.

    A power cut empties every file that was not synced. Gives the copies by their point, and the number of points.
    """

    def stamp(found):
        return found.st_ino, found.st_mtime_ns, found.st_size

    def files():
        return {file.relative_to(root): stamp(file.stat()) for file in root.rglob("*") if file.is_file()}

    def copy(point):
        points.append(point)
        present, folders = files(), frozenset(filter(Path.is_dir, root.rglob("*")))
        for lost in (frozenset(), frozenset(name for name, one in present.items() if one not in safe and one[2])):
            if (state := (frozenset(present.items()), folders, lost)) not in seen:
                seen.add(state)
                made = shutil.copytree(root, into / str(len(seen)))
                for name in lost:
                    (made / name).write_bytes(b"")
                copies[f"{len(points)}: {point}{', power cut' * bool(lost)}"] = made

    safe, seen, copies, points = set(files().values()), set(), {}, []
    with watched(root, copy, lambda found: safe.add(stamp(found))):
        action()
    copy("done")
    return copies, len(points)
