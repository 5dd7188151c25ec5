"""Where a workspace keeps its things, and who may open them."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import unquote

from kg_pipeline.deferred import pl
from kg_pipeline.schema.errors import KgError
from kg_pipeline.store.files import SCRATCH

PRIVATE_FOLDER, PRIVATE_FILE = 0o700, 0o600
SHARED = "shared"
"""A file in the state folder. A folder inherits its group and its setgid bit by accident, but never this."""
SETTINGS_FILE = "kg.toml"
ONTOLOGY_FILE = "ontology.toml"
STATE_FOLDER = ".kg"
RULES_FOLDER = "rules"
INBOX_FOLDER = "kg-inbox"
"""What programs hand in. It is a source whatever the settings and the ignore files say."""
EXPORT_MARKER = ".kg-export"
"""Lists the files that `kg export` wrote in its folder, so that they are never read as sources."""
_CACHES = ("readings.json", "hashes.json", "stamps.jsonl", "last_pass.json")
"""They name documents, so a purge deletes them. It takes a file that is listed nowhere here for the user's own."""
_MIRRORS = "remote"
_LOCKS = ("run.lock", "commit.lock", "outbox.lock", "views.lock")


def is_shared(state: Path) -> bool:
    return (state / SHARED).is_file() and bool(state.stat().st_mode & stat.S_ISGID)


def make_private(folder: Path, *, but_for_group: bool = False) -> None:
    """Make it if need be. One closed folder guards all below it. One that is read-only is left as it is."""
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


@dataclass(frozen=True)
class Hidden:
    """What a reader may not see of the log, by kind of event. It is false if nothing was ever closed to them."""

    groups: frozenset[str]
    notices: Callable[[], Callable[[str, str], bool]]
    """Gives a test of whether they may see a run's notice, by its place and its reason."""
    ids: Mapping[str, frozenset[str]] = field(default_factory=dict)
    tests: Mapping[str, pl.Expr] = field(default_factory=dict)
    """True of the events that they may see."""
    columns: Mapping[str, list[pl.Expr]] = field(default_factory=dict)
    """Those that they see otherwise."""
    heads: Mapping[str, str | None] = field(default_factory=dict)
    mark: str = ""
    """Changes when the closed documents do."""

    def __bool__(self) -> bool:
        return bool(self.mark)


@dataclass(frozen=True)
class Paths:
    root: Path
    screen: Callable[[], Hidden] | None = None
    """For a reader."""
    view: str | None = None
    """For a reader who has a graph of their own."""

    @property
    def whole(self) -> Paths:
        return Paths(self.root)

    @property
    def readers(self) -> list[str] | None:
        return sorted(self.screen().groups) if self.screen else None

    def hidden_ids(self, kind: str) -> frozenset[str]:
        return self.screen().ids.get(kind, frozenset()) if self.screen else frozenset()

    @property
    def state(self) -> Path:
        return self.root / STATE_FOLDER

    @property
    def log(self) -> Path:
        return self.state / "log"

    @property
    def derived(self) -> Path:
        return self.views / self.view if self.view else self.state / "derived"

    @property
    def views(self) -> Path:
        return self.state / "views"

    @property
    def batches(self) -> Path:
        """What workers have extracted and no step has committed yet. It was paid for, so it is kept with the log."""
        return self.log / "batches"

    @property
    def journal(self) -> Path:
        return self.log / "replies.journal"

    @property
    def embedded(self) -> Path:
        """What workers have embedded and no step has stored yet."""
        return self.state / "embedded"

    @property
    def vectors(self) -> Path:
        return self.state / "vectors"

    @property
    def remote(self) -> Path:
        """The mirrors of the remote sources."""
        return self.state / _MIRRORS

    @property
    def behind(self) -> Path:
        """There from a write until the background has been through it."""
        return self.state / "behind"

    @property
    def damage_seen(self) -> Path:
        """There from when a check has found the log damaged until one finds it whole."""
        return self.state / "damage-seen"

    @property
    def spent(self) -> Path:
        """What unattended runs have spent today."""
        return self.state / "spent.json"

    @property
    def log_end(self) -> Path:
        """How far the log has got. It is kept beside the log, which cannot tell that its last commits are gone."""
        return self.state / "log-end.json"

    @property
    def set_aside(self) -> Path:
        """The damaged files that repairs have taken out of the log."""
        return self.state / "damaged"

    def caches(self) -> list[Path]:
        return [self.state / name for name in _CACHES]

    def foreign(self) -> list[Path]:
        """What is in the state folder, and is not kg's."""
        own = {self.log, self.derived, self.views, self.vectors, self.embedded, self.set_aside, *self.caches()}
        own |= {self.remote, self.behind, self.spent, self.damage_seen, self.log_end}
        own |= {self.state / name for name in (*_LOCKS, SHARED, ".gitignore", "lost+found")}
        return sorted(path for path in self.state.iterdir() if path not in own and not path.name.startswith(SCRATCH))

    def prepare(self) -> None:
        """Before any write: make the state folder, private and hidden from git."""
        refuse_links([self.state, *self.state.glob("*"), *self.derived.glob("*"), self.batches, self.journal])
        refuse_links([*self.views.glob("*"), *self.views.glob("*/*")])
        if self.root.parent.parent.match(f"{STATE_FOLDER}/log/batches"):
            # A worker's batch, which the workspace's own state folder guards.
            self.state.mkdir(exist_ok=True)
        else:
            make_private(self.state, but_for_group=(shared := is_shared(self.state)))
            if (inbox := self.root / INBOX_FOLDER).is_dir() and not inbox.is_symlink():
                make_private(inbox, but_for_group=shared)
            if shared:
                require_group_writes(self.state)
        if not (ignore := self.state / ".gitignore").exists():
            ignore.write_text("*\n")


def path_of(root: Path, name: str) -> Path:
    """Where a source's file is. That of a remote source is in its mirror."""
    scheme, is_remote, place = name.partition("://")
    if not is_remote:
        return root / name
    host, _, rest = place.partition("/")
    # Windows allows no colon.
    return Path(f"{root}/{STATE_FOLDER}/{_MIRRORS}/{scheme}/{host.replace('%', '%25').replace(':', '%3A')}/{rest}")


def name_of(root: Path, path: Path) -> str:
    """The inverse of `path_of`."""
    name = Path(os.path.relpath(path, root)).as_posix()
    if found := re.fullmatch(rf"(?s)\{STATE_FOLDER}/{_MIRRORS}/(\w+)/([^/]+)(.*)", name):
        return f"{found[1]}://{unquote(found[2])}{found[3]}"
    return name


def refuse_links(paths: Iterable[Path]) -> None:
    """A stranger's folder may bring its own state, and cleaning that up must delete nothing elsewhere."""
    for link in filter(Path.is_symlink, paths):
        raise KgError(f"{link} is a symbolic link, and kg deletes files there. Put a real folder or file in its place.")


def is_workspace(folder: Path) -> bool:
    return (folder / SETTINGS_FILE).is_file() or (folder / STATE_FOLDER / "log").is_dir()


def find_workspace(start: Path) -> Path:
    for folder in (start, *start.parents):
        if is_workspace(folder):
            return folder
    raise KgError(f"{start} is not in a workspace. Start one with `kg run FOLDER`, or name one with `-w FOLDER`.")


def exported_files(folder: Path) -> set[str]:
    marker = folder / EXPORT_MARKER
    return set(marker.read_text(encoding="utf-8", errors="replace").splitlines()) if marker.is_file() else set()


def at_home(path: str | PathLike[str]) -> Path:
    """The path with a leading ~ expanded, unless that names nobody, as in "~notes"."""
    try:
        return Path(path).expanduser()
    except RuntimeError:
        return Path(path)
