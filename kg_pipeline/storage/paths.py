"""Where a workspace keeps its things."""

from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from kg_pipeline.model.errors import KgError

SETTINGS_FILE = "kg.toml"
ONTOLOGY_FILE = "ontology.toml"
STATE_FOLDER = ".kg"
RULES_FOLDER = "rules"
INBOX_FOLDER = "kg-inbox"
"""What programs hand in. It is a source whatever the settings and the ignore files say."""
EXPORT_MARKER = ".kg-export"
"""Lists the files that `kg export` wrote in its folder, so that they are never read as sources."""


@dataclass(frozen=True)
class Paths:
    root: Path

    @property
    def state(self) -> Path:
        return self.root / STATE_FOLDER

    @property
    def log(self) -> Path:
        return self.state / "log"

    @property
    def derived(self) -> Path:
        return self.state / "derived"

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

    def caches(self) -> list[Path]:
        """Whatever else is in the state folder, so that no new cache can escape a purge."""
        kept = {self.log, self.derived, self.vectors, self.behind, self.spent}
        kept |= {self.state / name for name in (".gitignore", "lost+found")}
        return [path for path in self.state.iterdir() if path not in kept and path.suffix != ".lock"]

    def prepare(self) -> None:
        """Make the state folder, hidden from git."""
        refuse_links([self.state, *self.state.glob("*"), *self.derived.glob("*"), self.batches, self.journal])
        self.state.mkdir(exist_ok=True)
        if not (ignore := self.state / ".gitignore").exists():
            ignore.write_text("*\n")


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
