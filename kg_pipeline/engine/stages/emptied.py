"""Sources that held documents and are now empty, as a drive's mount point is while the drive is away."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from kg_pipeline.engine.project import Project
from kg_pipeline.schema.documents import Notice
from kg_pipeline.sources.folders import path_of_source
from kg_pipeline.sources.ignores import ignores_above, is_ignored
from kg_pipeline.store.paths import INBOX_FOLDER

_A_FEW = 4
"""Deleting the last few notes of a folder is ordinary work."""


def emptied(project: Project, lost: Mapping[str, int], holding: Iterable[str], blank: set[str]) -> list[Notice]:
    """`lost` counts the documents that each file no longer gives, and no other does.

    `holding` are the files that have documents now, and `blank` those that have nothing in them.
    """
    if sum(lost.values()) <= _A_FEW:
        return []
    root = project.paths.root
    sources = {path_of_source(root, source) for source in project.settings.sources}
    # What programs hand in is on no drive, and they take it back on purpose.
    filled = {folder for name in holding if not _is_handed_in(name) for folder in _path(root, name).parents}
    ignores = cache(lambda folder: ignores_above(root, folder / "any"))
    places: Counter[Path] = Counter()
    for name, count in lost.items():
        path = _path(root, name)
        # A file that is still there is left out on purpose, as is one that is ignored or outside the sources.
        if _is_handed_in(name) or (name not in blank and os.path.lexists(path)):
            continue
        if path not in sources and is_ignored(name, ignores(path.parent)):
            continue
        within = [one for one in (*reversed(path.parents), path) if not sources.isdisjoint((one, *one.parents))]
        # A folder that is gone was deleted or renamed: a mount point stays.
        if place := next((one for one in within if one not in filled and one.exists()), None):
            places[place] += count
    return [
        Notice(Path(os.path.relpath(place, root)).as_posix(), f"held {count:,} documents and is now empty")
        for place, count in sorted(places.items())
        if count > _A_FEW
    ]


def refusal(places: list[Notice]) -> str:
    told = "; ".join(f'"{place}" {reason}' for place, reason in places)
    return (
        f"The source {told}. Nothing was removed. Mount or restore it, "
        "or remove its documents with `kg run --allow-empty` (`allow_empty=True` in Python)."
    )


def _path(root: Path, name: str) -> Path:
    return Path(os.path.normpath(root / name))


def _is_handed_in(name: str) -> bool:
    return name.startswith(f"{INBOX_FOLDER}/")
