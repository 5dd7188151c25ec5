"""Who may open what holds the documents' text. One closed folder guards all below it, whoever wrote that."""

import stat
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from kg_pipeline.schema.errors import KgError
from kg_pipeline.store.files import SCRATCH

PRIVATE_FOLDER, PRIVATE_FILE = 0o700, 0o600
SHARED = "shared"
"""A file in the state folder. A folder inherits its group and its setgid bit by accident, but never this."""


def is_shared(state: Path) -> bool:
    return (state / SHARED).is_file() and bool(state.stat().st_mode & stat.S_ISGID)


def make_private(folder: Path, *, but_for_group: bool = False) -> None:
    """Make it if need be. One that is read-only is left as it is."""
    folder.mkdir(PRIVATE_FOLDER | stat.S_IRWXG * but_for_group, exist_ok=True)
    mode, closed = stat.S_IMODE(folder.stat().st_mode), stat.S_IRWXO | stat.S_IRWXG * (not but_for_group)
    if mode & closed and mode & stat.S_IWUSR:
        # Only its owner can, and some disks have no modes.
        with suppress(OSError):
            folder.chmod(mode & ~closed)


def require_group_writes(state: Path) -> None:
    """Or this user's files would stop every other's run. Tried out, since a default ACL overrules the umask."""
    with TemporaryDirectory(prefix=SCRATCH, dir=state) as scratch:
        (probe := Path(scratch, "probe")).mkdir()
        if probe.stat().st_mode & stat.S_IRWXG != stat.S_IRWXG:
            raise KgError(f"{state} is shared, but its group could not change your files. Run `umask 007` first.")
