"""Which files a workspace's sources hold, but for those that are hidden, ignored or private."""

import errno
import os
import stat
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypeVar

from pathspec import GitIgnoreSpec

from kg_pipeline.config.addresses import address_of, is_remote
from kg_pipeline.schema.documents import Notice
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.memories import INSTRUCTIONS
from kg_pipeline.sources.files import NO_FILE, VANISHED, UnreadableError, read_whole, stamp_of
from kg_pipeline.sources.formats.slack_export import (
    CHANNEL_LISTS,
    LISTS,
    Channels,
    entries_of,
    is_day,
    is_list,
    is_other_archive,
    slack_files,
)
from kg_pipeline.sources.ignores import IGNORE_FILES, Ignores, Patterns, ignores_above, ignores_in, is_ignored
from kg_pipeline.sources.readers import FORMATS, OTHER_KIND, largest_file
from kg_pipeline.sources.remote.mirror import Mirror, leftovers
from kg_pipeline.store.paths import (
    EXPORT_MARKER,
    INBOX_FOLDER,
    ONTOLOGY_FILE,
    RULES_FOLDER,
    SETTINGS_FILE,
    STATE_FOLDER,
    at_home,
    exported_files,
    is_workspace,
    name_of,
    path_of,
)
from kg_pipeline.text.unicode import storable

_AGENT_FILES = (
    "CLAUDE.md",
    "AGENTS.md",
    ".cursorrules",
    "**/.cursor/rules/**/*.mdc",
    "copilot-instructions.md",
)
_AGENT_FOLDERS = {".github", ".claude"}

NEVER_SOURCES = {"node_modules", "__pycache__", SETTINGS_FILE, ONTOLOGY_FILE}
_OF_A_MAILDIR = {"cur", "new", "tmp"}
STEERING = (*IGNORE_FILES, EXPORT_MARKER)
T = TypeVar("T")


class AgentFiles:
    def __init__(self, paths: Sequence[str] = ()) -> None:
        patterns = [*_AGENT_FILES, *paths]
        self._patterns = Patterns(GitIgnoreSpec.from_lines(patterns))
        named = {part for pattern in patterns for part in pattern.split("/")}
        self._entered = (named | _AGENT_FOLDERS) - {STATE_FOLDER, ".git"}

    def __contains__(self, name: str) -> bool:
        return bool(self._patterns.verdict(name)) and FORMATS.get(suffix_of(name), "text") in ("markdown", "text")

    def is_hidden(self, name: str, source: str) -> bool:
        """A hidden folder is entered only if a pattern names it, and only agent files are taken from it."""
        below = name.removeprefix(source)
        if not below.startswith(".") and "/." not in below:
            return False
        # It holds copies of the whole repository.
        if below.endswith(".claude/worktrees/"):
            return True
        hidden = {part for part in below.split("/") if part.startswith(".")}
        return not hidden <= self._entered or not (name.endswith("/") or name in self)


class Walked(NamedTuple):
    """How a folder was come to."""

    prefix: str
    source: str
    ignores: Ignores


@dataclass
class Inventory:
    """Files by their path relative to the workspace, and those that were passed over."""

    files: dict[str, str] = field(default_factory=dict)
    """Where each is. Making a `Path` of that would take longer than listing it."""
    skipped: list[Notice] = field(default_factory=list)
    failed: list[Notice] = field(default_factory=list)
    formats: dict[str, str] = field(default_factory=dict)
    """Each file's format, which its ending alone does not always tell."""
    agent_files: AgentFiles = field(default_factory=AgentFiles, kw_only=True)
    withheld: list[Notice] = field(default_factory=list, kw_only=True)
    """As `Source.withheld`, for files that are not opened."""
    channels: dict[str, str] = field(default_factory=dict, kw_only=True)
    """The group that may read each private Slack channel, by its folder."""
    unfetched: set[str] = field(default_factory=set, kw_only=True)
    """The remote sources whose files have not all arrived, so that a document's absence proves nothing."""
    maildirs: set[Path] = field(default_factory=set, kw_only=True)
    """Those that are sources. Their mail is read by their address alone, which may have `readers`."""
    outdated: list[str] = field(default_factory=list, kw_only=True)
    """The remote sources and files whose copies are read, though their service may have newer ones. Each ends in /."""
    hidden: list[tuple[str, str, object]] = field(default_factory=list, kw_only=True)
    """The ranges of names that a service lists no more, each with a stamp of the file that may ignore some."""
    stats: dict[str, os.stat_result] = field(default_factory=dict, kw_only=True)
    """How the files stood when they were listed."""
    folders: dict[Path, list[Walked]] = field(default_factory=dict, kw_only=True)
    """Those that were listed."""
    linked: set[Path] = field(default_factory=set, kw_only=True)
    """Files with a hard link, through which they can be changed from another folder."""
    premises: dict[tuple[Callable[[Path], object], Path], object] = field(default_factory=dict, kw_only=True)
    """What else it rests on, and can change with no sign in those folders: questions about paths, and their answers."""

    def add(self, name: str, path: str, format: str) -> None:
        self.files[name], self.formats[name] = path, format

    def given(self, question: Callable[[Path], T], path: Path) -> T:
        self.premises.setdefault((question, path), answer := question(path))
        return answer


def take_inventory(
    root: Path,
    sources: list[str],
    agent_paths: Sequence[str] = (),
    before_listing: Callable[[Path], None] | None = None,
) -> Inventory:
    addresses = [address_of(source) for source in sources if is_remote(source)]
    maildirs = {path_of_source(root, one.place) for one in addresses if one.scheme == "maildir"}
    found = Inventory(agent_files=AgentFiles(agent_paths), maildirs=maildirs)
    for source in sources:
        try:
            _add_source(root, source, found, before_listing)
        except OSError as error:
            raise KgError(
                f'{SETTINGS_FILE}: the source "{source}" cannot be reached ({error.filename}: {error.strerror}). '
                "Nothing was removed. Make that readable."
            ) from None
    # A mail folder that was taken out, with its `readers`, may still lie in the mirror of the one above it.
    for name in chain(*leftovers(root, addresses).values()) if addresses else ():
        for table in (found.files, found.formats, found.stats):
            table.pop(name, None)
    found.given(_standing, root)
    found.given(_standing, inbox := root / INBOX_FOLDER)
    if inbox.is_dir() and not inbox.is_symlink():
        _walk(inbox, f"{INBOX_FOLDER}/", (), found, before_listing)
    _withhold_private_channels(root, sources, found, _sort_out_json(root, found))
    files = {name: found.files[name] for name in sorted(found.files)}
    skipped, failed, withheld = (sorted(set(notices)) for notices in (found.skipped, found.failed, found.withheld))
    return replace(found, files=files, skipped=skipped, failed=failed, withheld=withheld)


def revised(earlier: Inventory, paths: Collection[Path]) -> tuple[Inventory, set[str]] | None:
    """The inventory if nothing in its folders has changed but these paths, and the names that were looked at again.

    None if that takes a new one: for a folder, for what decides which files count, and after any failure.
    """
    found, names = Inventory(agent_files=earlier.agent_files), set[str]()
    paths = {*paths, *earlier.linked}
    try:
        if earlier.failed or any(ask(path) != answer for (ask, path), answer in earlier.premises.items()):
            return None
        for path in paths:
            if path in earlier.folders or (_standing, path) in earlier.premises:
                return None
            for walked in earlier.folders.get(path.parent, ()):
                if not _revise(path, walked, found, names):
                    return None
    except OSError:
        return None
    if found.failed or any(name.startswith(tuple(earlier.channels)) for name in names):
        return None
    if not names:
        return earlier, names

    def patched(old: dict[str, T], new: dict[str, T]) -> dict[str, T]:
        both = old.copy()
        both.update(new)
        for name in names - new.keys():
            both.pop(name, None)
        return both

    return replace(
        earlier,
        files=patched(earlier.files, found.files),
        formats=patched(earlier.formats, found.formats),
        stats=patched(earlier.stats, found.stats),
        skipped=sorted([*(notice for notice in earlier.skipped if notice.place not in names), *set(found.skipped)]),
        linked=found.linked,
    ), names


def _revise(path: Path, walked: Walked, found: Inventory, names: set[str]) -> bool:
    """False if the change may concern other files."""
    name, is_folder = walked.prefix + path.name, path.is_dir() and not path.is_symlink()
    makes_a_workspace = bool(walked.prefix) and path.name in (SETTINGS_FILE, STATE_FOLDER)
    if makes_a_workspace or path.name in STEERING or is_list(name) or is_day(f"channel/{path.name}"):
        return False
    passed_over = NEVER_SOURCES | exported_files(path.parent)
    if is_folder and _is_heeded(f"{name}/", path.name, walked, passed_over, found):
        return False
    if _is_heeded(name, path.name, walked, passed_over, found):
        names.add(storable(name))
        if not is_folder and os.path.lexists(path):
            _add_entry(path, name, found)
        # A part of a Slack export may need others.
        return name == storable(name) and suffix_of(name) not in (".json", ".zip")
    return True


def _standing(path: Path) -> object:
    """Changes with a file, and when a folder is replaced."""
    with suppress(OSError):
        found = path.stat()
        return (found.st_dev, found.st_ino, found.st_mode) if stat.S_ISDIR(found.st_mode) else stamp_of(found)
    return None


def path_of_source(root: Path, source: str) -> Path:
    if is_remote(source):
        return path_of(root, address_of(source).prefix)
    return Path(os.path.normpath(root / at_home(source.replace("\\", "/"))))


def _is_heeded(name: str, base: str, walked: Walked, passed_over: set[str], found: Inventory) -> bool:
    """False for what is skipped silently. A folder's name ends in a slash."""
    if base in passed_over or name == f"{INBOX_FOLDER}/" or found.agent_files.is_hidden(name, walked.source):
        return False
    return not (walked.ignores and is_ignored(name, walked.ignores))


def is_rule_file(name: str) -> bool:
    return name.startswith(f"{RULES_FOLDER}/") and name.lower().endswith((".rules", "examples.toml"))


def _add_source(root: Path, source: str, found: Inventory, before_listing: Callable[[Path], None] | None) -> None:
    found.given(_standing, path := path_of_source(root, source))
    for folder in (folder for folder in path.parents if folder.is_relative_to(root)):
        for name in IGNORE_FILES:
            found.given(_standing, folder / name)
    if is_remote(source):
        if not _add_standing(Mirror(root, address_of(source)), found):
            return
    elif not path.exists():
        raise KgError(
            f'{SETTINGS_FILE}: the source "{source}" is missing ({path}). Nothing was removed. '
            "Mount or restore it, or take it out of `sources` to drop its documents."
        )
    elif path != root and path not in root.parents and path.is_dir() and found.given(is_workspace, path):
        raise KgError(f'{SETTINGS_FILE}: the source "{source}" is a workspace of its own. Take it out of `sources`.')
    name = name_of(root, path)
    if path.is_dir():
        _walk(path, "" if name == "." else f"{name}/", ignores_above(root, path), found, before_listing)
    else:
        _add_file(path, name, found)


def _add_standing(mirror: Mirror, found: Inventory) -> bool:
    """What its last poll had to say. False if there are no files to read."""
    found.given(_standing, mirror.standing_file)
    standing = mirror.standing()
    found.failed += standing.failed
    found.skipped += standing.skipped
    failing = (place for place, _ in standing.failed if standing.is_outdated or place != mirror.prefix)
    found.outdated += [f"{place.removesuffix('/')}/" for place in failing]
    if standing.hidden_until:
        found.hidden.append((mirror.prefix, standing.hidden_until, _standing(mirror.root / IGNORE_FILES[1])))
    if not standing.is_whole:
        found.unfetched |= {mirror.prefix, mirror.prefix[:-1]}
        found.skipped += [] if standing.failed else [Notice(mirror.prefix, "not fetched yet")]
    return standing.is_whole


def _sort_out_json(root: Path, found: Inventory) -> list[str]:
    """A .json file is read only as part of a Slack export, whose lists count even if `sources` has just one channel."""
    exports = {name: Path(found.files[name]) for name, format in found.formats.items() if format in ("json", "slack")}
    above = {folder for parent in {path.parent for path in exports.values()} for folder in (parent, *parent.parents)}
    for path in (folder / name for folder in above - found.folders.keys() for name in LISTS):
        found.given(_standing, path)
    files = {name: Path(found.files.pop(name)) for name in exports if found.formats[name] == "json"}
    lists = {}
    for export in {path.parent.parent for path in files.values()}:
        for path in (export / name for name in LISTS):
            name = name_of(root, path)
            # Ignoring a list of channels must not make the private ones public.
            is_wanted = path.name in CHANNEL_LISTS or not is_ignored(name, ignores_above(root, path))
            if os.access(path, os.F_OK) and not path.is_symlink() and is_wanted:
                lists[name] = path
    known = lists | files
    for name in (exported := slack_files(known)):
        found.add(name, str(known[name]), "slack")
    for name in files.keys() - found.files.keys():
        del found.formats[name]
        found.skipped.append(Notice(name, OTHER_KIND))
    return exported


def _withhold_private_channels(root: Path, sources: list[str], found: Inventory, exported: list[str]) -> None:
    """All that is in their folders, unless `sources` names it."""
    exports: dict[Path, Channels] = defaultdict(Channels)
    for name in (one for one in exported if one.lower().endswith(CHANNEL_LISTS)):
        # The reader reports a damaged list, and then reads no day of its export.
        with suppress(OSError, UnreadableError):
            content = read_whole(path := Path(found.files[name]), largest_file(name, "slack"))
            exports[path.parent].add(name, entries_of(content))
    named = {path_of_source(root, source) for source in sources}
    folders = {name.rpartition("/")[0] + "/": Path(found.files[name]).parent for name in exported if is_day(name)}
    reasons = {prefix: exports[path.parent].why_private(path.name) for prefix, path in folders.items()}
    found.channels = {prefix: f"slack:{folders[prefix].name}" for prefix, reason in sorted(reasons.items()) if reason}
    private = {prefix: reason for prefix, reason in reasons.items() if reason and folders[prefix] not in named}
    prefixes = tuple(private)
    within = [name for name in found.files if name.startswith(prefixes)] if prefixes else []
    for name in (name for name in within if Path(found.files[name]) not in named):
        del found.files[name], found.formats[name]
    found.skipped[:] = [notice for notice in found.skipped if not notice.place.startswith(prefixes)]
    for prefix, reason in private.items():
        found.skipped.append(Notice(prefix, f"{reason}; to have it read, name this folder in `sources`"))
        found.withheld.append(Notice(prefix, reason))


def _walk(
    top: Path, source: str, inherited: Ignores, found: Inventory, before_listing: Callable[[Path], None] | None
) -> None:
    pending = [(top, source, inherited)]
    while pending:
        folder, prefix, ignores = pending.pop()
        if before_listing:
            before_listing(folder)
        try:
            with os.scandir(folder) as listing:
                entries = {one.name: one for one in listing}
            for name in STEERING & entries.keys():
                found.given(_standing, folder / name)
            if STATE_FOLDER in entries and prefix:
                found.given(is_workspace, folder)
            walked = Walked(prefix, source, ignores + ignores_in(folder, prefix))
            passed_over = NEVER_SOURCES | exported_files(folder)
            named = [(prefix + base + "/" * one.is_dir(follow_symlinks=False), one) for base, one in entries.items()]
        except OSError as error:
            found.failed.append(_unreachable(prefix or "./", error))
            continue
        found.folders.setdefault(folder, []).append(walked)
        if folder in found.maildirs:
            passed_over |= _OF_A_MAILDIR
        elif entries.keys() >= _OF_A_MAILDIR and not is_remote(prefix):
            found.skipped.append(Notice(prefix or "./", "a Maildir; name it in `sources` as maildir://PATH"))
        for name, entry in named:
            if not _is_heeded(name, entry.name, walked, passed_over, found):
                continue
            try:
                if name[-1] != "/" or name != storable(name):
                    _add_entry(entry, name, found)
                elif os.access(path := folder / entry.name, os.X_OK) and is_workspace(path):
                    found.premises[is_workspace, path] = True
                    found.skipped.append(Notice(name, "a workspace of its own"))
                else:
                    pending.append((path, name, walked.ignores))
            except OSError as error:
                found.failed.append(_unreachable(name, error))


def _add_entry(entry: Path | os.DirEntry[str], name: str, found: Inventory) -> None:
    if not name.isascii() and name != storable(name):
        _add_misnamed(Path(entry), name, found)
    elif not entry.is_symlink():
        _add_file(entry, name, found)
    elif name.split("/")[0] != RULES_FOLDER:
        found.skipped.append(Notice(name, "a symbolic link; name it in `sources` to follow it"))


def _unreachable(name: str, error: OSError) -> Notice:
    if error.errno == errno.ENOENT:
        return Notice(name, VANISHED)
    if error.errno == errno.ENAMETOOLONG:
        return Notice(name, "its path is too long for the system. Shorten it, or list it in .kgignore.")
    what = "the folder and its ignore files" if name.endswith("/") else "the file"
    return Notice(name, f"{error.strerror}. Make {what} readable.")


def _add_misnamed(path: Path, name: str, found: Inventory) -> None:
    if name.endswith("/") or path.suffix.lower() in FORMATS:
        found.failed.append(Notice(storable(name), "its name is not valid Unicode. Rename it."))
    else:
        found.skipped.append(Notice(storable(name), OTHER_KIND))


def suffix_of(name: str) -> str:
    """As pathlib's, which takes longer than all the rest of listing a file."""
    dot = name.rfind(".")
    return name[dot:].lower() if name.rfind("/") + 1 < dot < len(name) - 1 else ""


def _add_file(entry: Path | os.DirEntry[str], name: str, found: Inventory) -> None:
    suffix, is_agents = suffix_of(name), name in found.agent_files
    if is_agents or suffix in FORMATS or suffix == ".json":
        about = found.stats[name] = entry.stat()
        if about.st_nlink > 1:
            found.linked.add(Path(entry))
        if not stat.S_ISREG(about.st_mode):
            found.skipped.append(Notice(name, NO_FILE))
        elif suffix == ".zip" and is_other_archive(Path(entry)):
            found.skipped.append(Notice(name, "a zip that is no Slack export; unpack it to have its files read"))
        else:
            found.add(name, os.fspath(entry), INSTRUCTIONS if is_agents else FORMATS.get(suffix, "json"))
    elif not is_rule_file(name):
        reason = "rules are read only from rules/" if suffix == ".rules" else OTHER_KIND
        found.skipped.append(Notice(name, reason))
