"""Which of a listing's files are worth fetching: those that would be read if they lay in a folder."""

import posixpath
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from kg_pipeline.schema import limits
from kg_pipeline.schema.documents import Notice
from kg_pipeline.sources.folders import NEVER_SOURCES, STEERING, AgentFiles, suffix_of
from kg_pipeline.sources.formats.slack_export import CHANNEL_LISTS, slack_files
from kg_pipeline.sources.ignores import IGNORE_FILES, Ignores, ignores_from, ignores_of_mirrors, is_ignored
from kg_pipeline.sources.readers import FORMATS, OTHER_KIND, largest_file
from kg_pipeline.sources.remote.connector import Entry
from kg_pipeline.sources.remote.mirror import is_a_path
from kg_pipeline.store.paths import SETTINGS_FILE


class Selection(NamedTuple):
    wanted: list[Entry]
    failed: list[Notice]
    skipped: list[Notice]


def select(
    root: Path, prefix: str, listing: Mapping[str, Entry], agent_files: AgentFiles, file_of: Callable[[Entry], Path]
) -> Selection:
    """`file_of` gives the content of the source's own ignore files."""
    found, exported = Selection([], [], []), set(slack_files(listing))

    @cache
    def ignores_in(folder: str) -> Ignores | None:
        """None for a folder that is not entered."""
        if not folder.startswith(prefix):
            return ignores_of_mirrors(root)
        parent = folder[: folder.rfind("/", 0, -1) + 1]
        if (above := ignores_in(parent)) is None:
            return None
        is_hidden = is_a_path(folder[:-1]) and agent_files.is_hidden(folder, prefix)
        if folder != prefix and (is_hidden or folder[len(parent) : -1] in NEVER_SOURCES or is_ignored(folder, above)):
            return None
        own = (folder + name for name in IGNORE_FILES if folder + name in listing)
        return above + ignores_from(folder, {name: file_of(listing[name]) for name in own if is_a_path(name)})

    for name, entry in sorted(listing.items()):
        folder, base = name[: name.rfind("/") + 1], posixpath.basename(name)
        steers, is_path = base in (*STEERING, SETTINGS_FILE), is_a_path(name)
        if (ignores := ignores_in(folder)) is None or (is_path and not steers and agent_files.is_hidden(name, prefix)):
            continue
        # Ignoring a list of channels must not make the private ones public.
        if not (steers or base in CHANNEL_LISTS) and is_ignored(name, ignores):
            continue
        is_listed_above = not name.startswith(prefix) and base.endswith(".json")
        format = "slack" if name in exported or is_listed_above else FORMATS.get(suffix_of(name))
        format = format or ("text" if steers or name in agent_files else None)
        if not format:
            found.skipped.append(Notice(name, OTHER_KIND))
        elif not is_path:
            reason = "its name is no path: a part is empty, only dots or too long. Rename it, or list it in .kgignore."
            found.failed.append(Notice(name, reason))
        elif entry.size > (limit := limits.LARGEST_SETTINGS if steers else largest_file(name, format)):
            cause = limits.too_large("this file", entry.size, limit)
            found.failed.append(Notice(name, f"{cause} Split it, or list it in .kgignore."))
        else:
            found.wanted.append(entry)
    if not any(f"{one[0]}/".startswith(prefix) for some in found for one in some):
        found.skipped.append(Notice(prefix, "nothing is there, or all is ignored; check the address and .kgignore"))
    return found
