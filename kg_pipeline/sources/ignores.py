"""What .gitignore and .kgignore files leave out."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any
from unicodedata import normalize

from pathspec import GitIgnoreSpec

from kg_pipeline.schema import limits
from kg_pipeline.schema.errors import KgError
from kg_pipeline.sources.files import read_settings

IGNORE_FILES = (".gitignore", ".kgignore")
Ignores = tuple[tuple[str, GitIgnoreSpec], ...]
"""Each file's patterns with its folder, outermost first."""

# Several stars mean more than one only as a whole name. Left in, a banner of them takes years to match.
_SPARE_STARS = re.compile(r"(?<![\\*])(?:(?<=[^/])(?<!^!)\*{2,}|\*{2,}+(?!/|\s*$))")


def ignores_above(root: Path, folder: Path) -> Ignores:
    ignores: Ignores = ()
    for parent in reversed(folder.parents):
        if parent.is_relative_to(root):
            ignores += ignores_in(parent, "" if parent == root else f"{parent.relative_to(root).as_posix()}/")
    return ignores


def ignores_in(folder: Path, prefix: str) -> Ignores:
    files = {prefix + name: folder / name for name in IGNORE_FILES if (folder / name).is_file()}
    return tuple((prefix, _spec(read_settings(file, name), name)) for name, file in files.items())


def is_ignored(name: str, ignores: Ignores) -> bool:
    """As in git, the deepest file that has a matching pattern decides."""
    for prefix, spec in reversed(ignores):
        # A Mac may store a name's accents apart from their letters, which nobody types so.
        if (verdict := spec.check_file(normalize("NFC", name.removeprefix(prefix))).include) is not None:
            return verdict
    return False


@lru_cache(maxsize=256)
def _spec(text: str, name: str) -> GitIgnoreSpec:
    """Cached, since a sensor asks again for each folder below it."""
    patterns: list[Any] = []
    for number, written in enumerate(normalize("NFC", text).split("\n"), 1):
        if not written or written.startswith("#"):
            continue
        line = _SPARE_STARS.sub("*", written)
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
    return GitIgnoreSpec(patterns)
