"""Who may read a document, by the place that it comes from."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from functools import cache, partial
from pathlib import Path
from unicodedata import normalize

from pathspec import GitIgnoreSpec

from kg_pipeline.config.addresses import as_named, is_remote
from kg_pipeline.config.settings import Access
from kg_pipeline.schema import limits
from kg_pipeline.schema.readers import Labels, groups_in
from kg_pipeline.sources.files import UnreadableError, folders_of, read_whole
from kg_pipeline.sources.readers import FORMATS
from kg_pipeline.store.paths import INBOX_FOLDER, path_of

SECTION = "[[access]]"
_DECLARING = (*(ending for ending, name in FORMATS.items() if name in ("markdown", "text", "jsonl")), ".mdc", "rules")
_KEY = re.compile(rb'(?im)(?:(?:^|\r)[\W_]{0,8}|")readers?\W{0,4}:')


class Places:
    """`channels` has the group of each private Slack channel, by its folder."""

    def __init__(self, rules: Sequence[Access], channels: Mapping[str, str] | None = None) -> None:
        self._rules, self._channels = rules, channels or {}
        self.groups = [groups_in(rule.readers) for rule in rules]
        self._specs = [(_spec(rule.paths), groups) for rule, groups in zip(rules, self.groups, strict=True)]
        self.of_path = cache(self._of_path)

    def labels(self, document: str, source: str) -> Labels:
        if not (self._rules or self._channels):
            return []
        # An id is a path too if it leads into its file, as in a zip, or if a program gave it and chose no file.
        has_path = document.startswith(source) or source.startswith(f"{INBOX_FOLDER}/")
        # What is closed within a file, such as one mail or sheet, is closed with its attachments or rows.
        wholes = (document[: mark.start()] for mark in re.finditer("#", document) if mark.start() > len(source))
        found = [label for path in [*((document, *wholes) if has_path else ()), source] for label in self.of_path(path)]
        return [label for n, label in enumerate(found) if label not in found[:n]]

    def _of_path(self, path: str) -> Labels:
        by_channel = [groups_in([group]) for folder, group in self._channels.items() if path.startswith(folder)]
        return [groups for spec, groups in self._specs if spec.match_file(_folded(path))] + by_channel

    def unused(self, root: Path, paths: Iterable[str]) -> dict[str, str]:
        """The patterns that lead nowhere, each with a hint if it is nearly a folder that is open."""
        patterns = [one for rule in self._rules for one in rule.paths if not one.startswith("!")]
        patterns = [one for one in patterns if not os.path.lexists(path_of(root, one.rstrip("*").strip("/")))]
        specs, tops = {one: _spec([one]) for one in patterns}, set[str]()
        for path in map(_folded, paths) if specs else ():
            # A workspace's top folders, and all of a remote source's.
            tops.update(folders_of(path)[: None if is_remote(path) else 1])
            if not (specs := {one: spec for one, spec in specs.items() if not spec.match_file(path)}):
                return {}
        folders = sorted(one for one in tops if not self.of_path(one))
        return {one: next(filter(partial(_is_near, _folded(as_named(one))), folders), "") for one in specs}


def _is_near(pattern: str, folder: str) -> bool:
    """By what follows the folders that they share, since all of a source's paths start alike."""
    shared = max(map(len, filter(pattern.startswith, folders_of(folder))), default=0)
    return bool(folder[shared:] and get_close_matches(pattern[shared:], [folder[shared:]], cutoff=0.8))


def _folded(path: str) -> str:
    return normalize("NFC", path).casefold()


def _spec(patterns: Iterable[str]) -> GitIgnoreSpec:
    """Git would take "./hr", "hr\\pay" and "#board" for no path at all."""
    lines = [_folded(as_named(one)) for one in patterns]
    for written, meant in ((r"\\(?=\w|$)", "/"), (r"^(!?)\./?$", r"\1*"), (r"^(!?)\./", r"\1/"), ("^#", r"\\#")):
        lines = [re.sub(written, meant, one) for one in lines]
    return GitIgnoreSpec.from_lines(lines)


def may_name_readers(file: Path) -> bool:
    """Told from its bytes, for a file that has not been read, or cannot be."""
    if file.name.lower().endswith(_DECLARING):
        with suppress(OSError, UnreadableError):
            # Without the NULs of UTF-16.
            return bool(_KEY.search(read_whole(file, limits.LARGEST_COLLECTION).replace(b"\0", b"")))
    return False
