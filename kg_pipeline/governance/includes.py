"""Rule files that other rule files include, so that workspaces can share them."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from kg_pipeline.governance.layout import includes


def with_included(files: Mapping[str, str], root: Path, read: Callable[[str], str]) -> dict[str, str]:
    """The files and all that they include, each once, by their paths from `root`."""
    found = dict(files)
    seen = {(root / name).resolve() for name in files}
    for name in (pending := sorted(files)):
        for place, written in includes(name, found[name]):
            included = Path(os.path.normpath(Path(name).parent / written)).as_posix()
            real = (root / included).resolve()
            # A stranger's folder must not have any other file read, and quoted back in an error.
            if real.suffix.lower() != ".rules":
                raise place.error(f'"{written}" is not a rule file', " Include a file whose name ends in .rules.")
            if not real.is_file():
                raise place.error(f'there is no file "{written}"', " Give its path from the folder of this file.")
            if real not in seen:
                seen.add(real)
                found[included] = read(included)
                pending.append(included)
    return found
