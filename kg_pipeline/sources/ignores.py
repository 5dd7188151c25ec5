"""`.gitignore` and `.kgignore`: which of them apply to a file, and what they say."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any
from unicodedata import normalize

from pathspec import GitIgnoreSpec

from kg_pipeline.config.addresses import as_named
from kg_pipeline.schema import limits
from kg_pipeline.schema.errors import KgError
from kg_pipeline.sources.files import read_settings
from kg_pipeline.store.paths import Paths, name_of

IGNORE_FILES = (".gitignore", ".kgignore")
Ignores = tuple[tuple[str, "Patterns"], ...]
"""Each file's patterns with its folder, outermost first."""

# Several stars mean more than one only as a whole name. Left in, a banner of them takes years to match.
_SPARE_STARS = re.compile(r"(?<![\\*])(?:(?<=[^/])(?<!^!)\*{2,}|\*{2,}+(?!/|\s*$))")

_GROUP_NAME = re.compile(r"\(\?P<\w+>(?=/\))")


class Patterns:
    """Most names match none of them, which one expression tells several times as fast as pathspec does."""

    def __init__(self, spec: GitIgnoreSpec) -> None:
        self._spec = spec
        expressions = (one.regex.pattern for one in spec.patterns if one.regex)
        # Two groups may not have one name.
        self._any = re.compile("|".join(_GROUP_NAME.sub("(?:", str(one)) for one in expressions))

    def verdict(self, name: str) -> bool | None:
        """None if no pattern matches, and False if the one that decides is an exception."""
        return self._spec.check_file(name).include if self._any.search(name) else None


def ignores_above(root: Path, folder: Path) -> Ignores:
    is_mirrored = folder.is_relative_to(mirrors := Paths(root).remote)
    ignores = ignores_of_mirrors(root) if is_mirrored else ()
    for parent in reversed(folder.parents):
        if parent.is_relative_to(mirrors if is_mirrored else root):
            ignores += ignores_in(parent, "" if parent == root else f"{name_of(root, parent)}/")
    return ignores


def ignores_of_mirrors(root: Path) -> Ignores:
    """What git is to pass over here says nothing of a bucket."""
    return ignores_in(root, "", IGNORE_FILES[1:])


def ignores_in(folder: Path, prefix: str, names: Sequence[str] = IGNORE_FILES) -> Ignores:
    return ignores_from(prefix, {prefix + name: folder / name for name in names if (folder / name).is_file()})


def ignores_from(prefix: str, files: Mapping[str, Path]) -> Ignores:
    return tuple((prefix, _spec(read_settings(file, name), name)) for name, file in files.items())


def is_ignored(name: str, ignores: Ignores) -> bool:
    """As in git, the deepest file that has a matching pattern decides."""
    for prefix, patterns in reversed(ignores):
        # A Mac may store a name's accents apart from their letters, which nobody types so.
        if (verdict := patterns.verdict(normalize("NFC", name.removeprefix(prefix)))) is not None:
            return verdict
    return False


@lru_cache(maxsize=256)
def _spec(text: str, name: str) -> Patterns:
    """Cached, since a sensor asks again for each folder below it."""
    patterns: list[Any] = []
    for number, written in enumerate(normalize("NFC", text).split("\n"), 1):
        if not written or written.startswith("#"):
            continue
        line = _SPARE_STARS.sub("*", as_named(written))
        if (stars := max(len(re.findall(r"\*+", part)) for part in line.split("/"))) > limits.MOST_STARS:
            raise KgError(
                f"{name}:{number}: a name has {stars} stars, and the limit is {limits.MOST_STARS}. Use fewer."
            )
        try:
            patterns += GitIgnoreSpec.from_lines([line]).patterns
        except (ValueError, re.error):
            # Git passes over such a line, so a repository may have had it for years.
            if name.endswith(".kgignore"):
                raise KgError(
                    f'{name}:{number}: "{written[:60]}" is no pattern. Write it as git does, with /.'
                ) from None
    return Patterns(GitIgnoreSpec(patterns))
