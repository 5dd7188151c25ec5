"""Documents, settings, rules and approved drafts written to the workspace: checked, and whole or not at all."""

import os
import shutil
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import date
from itertools import count
from pathlib import Path
from typing import Any

import tomlkit

from kg_pipeline.config.ontology import parse_ontology
from kg_pipeline.config.settings import parse_settings
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.views import View
from kg_pipeline.query import snapshot
from kg_pipeline.review import rule_checks, rule_drafts
from kg_pipeline.rules.policy import switch
from kg_pipeline.schema.errors import ConflictError, KgError, NotFoundError, did_you_mean
from kg_pipeline.schema.ids import digest, short_id
from kg_pipeline.schema.results import Notice
from kg_pipeline.schema.review_results import Added, Appended, Applied, Configuration, DocumentId, ToggledRule
from kg_pipeline.schema.tables import among
from kg_pipeline.sources import inbox
from kg_pipeline.store.derived import Shelf
from kg_pipeline.store.files import replacing, scratch_beside, sync_folder, sync_folders_above, synced
from kg_pipeline.store.locks import commit_lock
from kg_pipeline.store.log import now
from kg_pipeline.store.paths import ONTOLOGY_FILE, RULES_FOLDER, SETTINGS_FILE, Paths
from kg_pipeline.text.unicode import storable

_CLOSED = "this {} is kept for other readers. Give it another."


def add_documents(paths: Paths, shelf: Shelf, documents: Sequence[Mapping[str, Any]], view: View | None) -> Added:
    lines, warnings = inbox.as_lines(documents)
    for n, name in enumerate(lines):
        if view and not view.may_write(name, inbox.file_of(name)):
            raise ConflictError(f"documents[{n}]: {_CLOSED.format('id')}")
    for name, source in _sources_of(paths, shelf, [*lines]).items():
        if source != inbox.file_of(name):
            raise ConflictError(f'The id "{name}" is that of a document from {source}. Give this one another.')
    changed = [name for name, line in lines.items() if inbox.put(paths.root, inbox.file_of(name), line)]
    notices = [Notice(place=place, reason=reason) for place, reason in warnings]
    return {"ids": [*lines], "changed": changed, "warnings": notices}


def remember(paths: Paths, shelf: Shelf, text: str, title: str | None, view: View | None) -> DocumentId:
    if not text.strip():
        raise KgError("Give the note some text.")
    day = date.today().isoformat()
    note = {"title": title or f"Note of {day}", "text": text, "published_at": day, "metadata": {"via": "note"}}
    (name,) = add_documents(paths, shelf, [{"id": short_id("note", note), **note}], view)["ids"]
    return {"id": name}


def remove_document(paths: Paths, shelf: Shelf, name: str, view: View | None) -> None:
    is_closed = view and not view.may_write(name, inbox.file_of(name))
    if is_closed or not inbox.remove(paths.root, inbox.file_of(name)):
        source = _sources_of(paths, shelf, [name]).get(name)
        if source and source != inbox.file_of(name):
            raise ConflictError(f'"{name}" comes from {source}, which is not ours to change. Remove it there.')
        raise NotFoundError(f'No document "{name}" has been handed in.')


def _sources_of(paths: Paths, shelf: Shelf, ids: list[str]) -> dict[str, str]:
    """As the last run found them."""
    is_one = among("id", map(storable, ids))
    found = snapshot.ask(
        paths, lambda state: state.rows("documents", is_one, columns=["id", "source"]), shelf, or_empty=True
    )
    return dict(found.iter_rows())


def append_turns(
    paths: Paths, call: str, turns: Sequence[Mapping[str, Any]], after: int | None, view: View | None
) -> Appended:
    if view:
        view.look()
    if view and not view.may_write(name := inbox.file_of_call(call), name):
        raise ConflictError(_CLOSED.format("name"))
    # Before the lock, for which every emit waits.
    lines = inbox.turn_lines(turns)
    with commit_lock(paths):
        document, count = inbox.append(paths.root, call, lines, after)
    return {"document": document, "turns": count}


def configuration(project: Project) -> Configuration:
    return {
        "threshold": project.settings.consolidation.threshold,
        "talk": project.settings.talk.model_dump() if project.settings.extraction.hears_talk else None,
        "rule_files": project.own_rule_files(),
        "ontology": project.text_of(ONTOLOGY_FILE),
        "version": project.version,
    }


def attribute(project: Project, names: Iterable[str], by: str) -> None:
    """`project` was read after the edit."""
    texts = {name: project.rule_files.get(name) for name in names if name != SETTINGS_FILE}
    project.log.commit(
        edits=[{"path": name, "digest": digest(text), "at": now(), "by": by} for name, text in texts.items()]
    )


def toggle_rule(paths: Paths, open_project: Callable[[], Project], name: str, enabled: bool) -> ToggledRule:
    # Two switches in one file must not undo each other.
    with commit_lock(paths):
        policy = open_project().policy
        if name not in policy.places:
            hint = did_you_mean(name, policy.places) or " `kg rules list` names them."
            raise NotFoundError(f'there is no rule "{name}".{hint}')
        if changed := any(rule.name == name for rule in policy.rules) != enabled:
            switch(paths.root, policy.places[name], enabled)
        (rule,) = (one for one in rule_checks.list_rules(open_project()) if one["name"] == name)
        return {**rule, "changed": changed}


def apply(
    paths: Paths,
    open_project: Callable[[], Project],
    settings: Mapping[str, Any],
    rule_files: Mapping[str, str | None],
    version: str | None,
) -> Applied:
    with commit_lock(paths):
        project = open_project()
        if version not in (None, project.version):
            raise ConflictError("The settings or the rules have been edited since you read them. Read them again.")
        return {"changed": _apply(project, settings, rule_files), "version": open_project().version}


def _apply(project: Project, settings: Mapping[str, Any], rule_files: Mapping[str, str | None]) -> list[str]:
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
    text, numbers = rule_drafts.tidied(text), count(1)
    while True:
        # Read afresh for each name: the file that took the last one may hold this very rule, saved a moment ago.
        project, number = open_project(), next(numbers)
        stem = rule_drafts.file_stem(rule_drafts.checked(project, text))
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
