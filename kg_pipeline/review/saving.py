"""An approved draft written to the workspace: checked again, whole or not at all, and never over a file."""

import os
from collections.abc import Callable
from itertools import count
from pathlib import Path

from kg_pipeline.config.ontology import parse_ontology
from kg_pipeline.engine.project import Project
from kg_pipeline.review.rule_text import checked, file_stem, tidied
from kg_pipeline.schema.errors import KgError
from kg_pipeline.store.files import scratch_beside, sync_folder, synced
from kg_pipeline.store.paths import ONTOLOGY_FILE, RULES_FOLDER


def save_rule(open_project: Callable[[], Project], text: str) -> Path:
    text, numbers = tidied(text), count(1)
    while True:
        # Read afresh for each name: the file that took the last one may hold this very rule, saved a moment ago.
        project, number = open_project(), next(numbers)
        stem = file_stem(checked(project, text))
        path = project.paths.root / RULES_FOLDER / (f"{stem}.rules" if number == 1 else f"{stem}-{number}.rules")
        path.parent.mkdir(exist_ok=True)
        if _create(path, text):
            return path


def require_no_ontology(root: Path) -> None:
    if os.path.lexists(root / ONTOLOGY_FILE):
        raise _taken()


def save_ontology(root: Path, text: str) -> Path:
    parse_ontology(text, ONTOLOGY_FILE)
    if not _create(root / ONTOLOGY_FILE, text):
        raise _taken()
    return root / ONTOLOGY_FILE


def _taken() -> KgError:
    return KgError(f"{ONTOLOGY_FILE} is already there. Copy what you want from `kg ontology draft`, or move it away.")


def _create(path: Path, text: str) -> bool:
    """False if the name is taken. A link, unlike a rename, fails then."""
    scratch = scratch_beside(path)
    try:
        with synced(scratch) as file:
            file.write(text.encode(errors="replace"))
        try:
            path.hardlink_to(scratch)
        except OSError:
            # Where the file system has no links, an empty file claims the name. That fails too if it is taken.
            path.touch(exist_ok=False)
            scratch.replace(path)
    except FileExistsError:
        return False
    finally:
        scratch.unlink(missing_ok=True)
    sync_folder(path.parent)
    return True
