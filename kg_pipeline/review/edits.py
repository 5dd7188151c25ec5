"""Settings, rules and approved drafts written to the workspace: checked again, and whole or not at all."""

import os
import shutil
from collections.abc import Callable, Collection, Mapping
from itertools import count
from pathlib import Path
from typing import Any

import tomlkit

from kg_pipeline.config.ontology import parse_ontology
from kg_pipeline.config.settings import parse_settings
from kg_pipeline.engine.project import Project
from kg_pipeline.review.rule_drafts import checked, file_stem, tidied
from kg_pipeline.schema.errors import KgError
from kg_pipeline.store.files import replacing, scratch_beside, sync_folder, sync_folders_above, synced
from kg_pipeline.store.paths import ONTOLOGY_FILE, RULES_FOLDER, SETTINGS_FILE


def apply(project: Project, settings: Mapping[str, Any], rule_files: Mapping[str, str | None]) -> list[str]:
    """Everything is checked before anything is written. Returns the files that changed."""
    project.trying(settings, None, rule_files)
    texts = dict(rule_files)
    if settings:
        texts[SETTINGS_FILE] = _edited(project.text_of(SETTINGS_FILE) or "", settings)
    changed = {name: text for name, text in texts.items() if text != project.text_of(name)}
    paths = {name: _inside(project.paths.root, name, changed) for name in changed}
    for name in (name for name, text in changed.items() if text is None):
        if not (project.paths.root / name).parent.resolve().is_relative_to(project.paths.root):
            raise KgError(f"{name} is in a folder outside the workspace, which others may share. Remove it by hand.")
    for name, text in changed.items():
        # Of a link, it is the link that goes, and not the file that it leads to.
        _write(project.paths.root, project.paths.root / name if text is None else paths[name], text)
    return sorted(changed)


def _edited(text: str, settings: Mapping[str, Any]) -> str:
    """With its comments and its order as they were."""
    document = tomlkit.parse(text)
    for key, value in settings.items():
        *sections, name = key.split(".")
        within: Any = document
        for section in sections:
            within = within.setdefault(section, {})
        if value is None:
            within.pop(name, None)
        else:
            within[name] = value
    parse_settings(edited := tomlkit.dumps(document), SETTINGS_FILE)
    return edited


def _inside(root: Path, name: str, beside: Collection[str]) -> Path:
    if not (path := (root / name).resolve()).is_relative_to(root):
        raise KgError(f"{name} links to a file outside the workspace, which others may share. Edit it by hand.")
    is_under_another = any(name.startswith(f"{other}/") for other in beside)
    if path.is_dir() or is_under_another or any(parent.is_file() for parent in path.parents):
        raise KgError(f"{name} cannot be a file, as a folder or another file is in its way. Give it another name.")
    return path


def _write(root: Path, path: Path, text: str | None) -> None:
    if text is None:
        path.unlink()
        sync_folder(path.parent)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    sync_folders_above(path.parent, root)
    with replacing(path) as file:
        if path.exists():
            shutil.copymode(path, file.name)
        file.write(text.encode())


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
