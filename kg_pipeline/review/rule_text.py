"""A drafted rule as the text of a file: what it may hold, and the comment above it."""

import re
import textwrap
import unicodedata
from collections.abc import Mapping, Sequence
from copy import copy

from kg_pipeline.engine.project import Project
from kg_pipeline.query.assistant import FlawError
from kg_pipeline.rules.parser import includes
from kg_pipeline.rules.policy import load_policy
from kg_pipeline.rules.rule import Rule
from kg_pipeline.schema.errors import KgError

DRAFT = "the draft"
# What a terminal or an editor would show otherwise than the loader reads it.
_HIDDEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufeff]")


def tidied(text: str) -> str:
    """With one kind of line break, since reading a file turns a carriage return inside a comment into a new line."""
    return "\n".join(line.rstrip() for line in text.strip().splitlines()) + "\n"


def checked(project: Project, text: str) -> Rule:
    """The one rule of a tidied text, loaded beside the workspace's others. Raises `FlawError`."""
    if hidden := _HIDDEN.search(text):
        raise FlawError(f"{DRAFT} has an unprintable character (U+{ord(hidden[0]):04X}). Remove it.")
    try:
        if any(includes(DRAFT, text)):
            raise KgError(f"{DRAFT} has an include. Write the one rule and nothing else.")
        policy = with_rules(project, project.rule_files | {DRAFT: text}).policy
    except KgError as error:
        raise FlawError(str(error)) from None
    names = [name for name, place in policy.places.items() if place.path == DRAFT]
    if len(names) != 1:
        raise FlawError(f"{DRAFT} has {len(names)} rules. Write exactly one.")
    for rule in policy.rules:
        if rule.name == names[0]:
            return rule
    raise FlawError(f'{DRAFT} is turned off. Remove "enabled false".')


def with_rules(project: Project, files: Mapping[str, str]) -> Project:
    trial = copy(project)
    trial.rule_files = dict(files)
    trial.policy = load_policy(trial.rule_files, project.settings.concepts, project.ontology)
    return trial


def commented(rule: str, policy: str, objections: Sequence[str]) -> str:
    said = [f"Policy: {policy}", *(f"Amended: {objection}" for objection in objections)]
    lines = (_HIDDEN.sub(" ", line) for text in said for line in text.splitlines())
    return "".join(f"# {part}\n" for line in lines for part in textwrap.wrap(line, 100)) + rule


def file_stem(rule: Rule) -> str:
    plain = unicodedata.normalize("NFKD", rule.name).encode("ascii", errors="ignore").decode().lower()
    return "-".join(re.findall(r"[a-z0-9]+", plain))[:60].rstrip("-") or "rule"
