"""`[memories]` in `kg.toml`."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

from kg_pipeline.config.toml_files import Section

LONGEST_TRIGGER = 48


def is_trigger(name: str) -> bool:
    """Never "always": that would put a memory back into every prompt."""
    return len(name) <= LONGEST_TRIGGER and name != "always" and bool(re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name))


def _pattern(pattern: str) -> str:
    from pathspec import GitIgnoreSpec

    try:
        GitIgnoreSpec.from_lines([pattern])
    except ValueError:
        raise ValueError('patterns as in .gitignore, such as "playbooks/*.md"') from None
    return pattern


_Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_Pattern = Annotated[str, AfterValidator(_pattern)]


class Trigger(Section):
    anchors: list[_Words] = Field(min_length=1, description="Rules that should fire.")
    near_misses: list[_Words] = Field(
        default=[], description="Rules and actions that sound alike, and should not fire."
    )
    actions: list[_Words] = Field(
        default=[], description="Commands or requests that are this action. By default, the anchors."
    )


class Scope(Section):
    paths: list[_Pattern] = Field(
        min_length=1, description="The agent files of this scope, as patterns of `.gitignore`."
    )
    agent: _Words | None = Field(default=None, description="Recall them only for this agent.")
    user: _Words | None = Field(default=None, description="Recall them only for this user.")


def _named_well(triggers: dict[str, Trigger]) -> dict[str, Trigger]:
    if not all(map(is_trigger, triggers)):
        raise ValueError(f'named like "order-refund", in {LONGEST_TRIGGER} characters at most, and never "always"')
    return triggers


class Memories(Section):
    paths: list[_Pattern] = Field(default=[], description="More agent files, as patterns of `.gitignore`.")
    trigger_threshold: float = Field(
        default=0.45,
        ge=0,
        le=1,
        description="How near a rule must be to an anchor to get its trigger. Higher fires less.",
    )
    triggers: Annotated[dict[str, Trigger], AfterValidator(_named_well)] = Field(default={})
    scopes: list[Scope] = Field(default=[])
