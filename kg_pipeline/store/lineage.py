"""A document's lives: the stretches of the log in which an id was listed, joined where one moved to the next."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

import polars as pl

from kg_pipeline.store.log import COMMIT, Log


@dataclass(eq=False)
class Life:
    id: str
    start: int
    versions: list[str] = field(default_factory=list)
    sources: set[str] = field(default_factory=set)
    removed: float = math.inf
    until: float = math.inf
    """The commit from which the id is another life's."""


def lives_of(log: Log) -> list[Life]:
    """Oldest first."""
    lives, latest = [], dict[str, Life]()
    for number, name, version, source in log.read("listings", columns=[COMMIT, "document", "version", "source"]).rows():
        life = latest.get(name)
        if version and (not life or life.removed <= number):
            if life:
                life.until = number
            lives.append(life := Life(name, number))
            latest[name] = life
        if life and version:
            life.versions.append(version)
            life.sources.add(source)
        elif life:
            life.removed = min(life.removed, number)
    return lives


def heirs_of(log: Log, lives: list[Life], gone: set[Life]) -> dict[Life, Life]:
    """Where each of those that are gone was moved to: a later life that began with its last text."""
    texts = dict(log.read("documents", columns=["version", "text"]).with_columns(pl.col("text").hash()).iter_rows())
    born = defaultdict(list)
    for life in lives:
        # A repair may have lost a version's text.
        born[texts.get(life.versions[0], life.versions[0])].append(life)
    heirs = {}
    for life in (life for life in lives if life in gone):
        later = [one for one in born[texts.get(life.versions[-1], life.versions[-1])] if one.start > life.start]
        # A move may show as a copy first. Of several that began with the same text, one at most is the heir.
        if later:
            heirs[life] = next((one for one in later if one.start >= life.removed), later[-1])
    return heirs


def moves(log: Log, documents: set[str]) -> dict[str, str]:
    """The present ids of those of these documents that have been moved."""
    present = set(log.current("activations")["document"])
    if documents <= present:
        return {}
    lives = lives_of(log)
    gone = {life for life in lives if life.id not in present or life.until < math.inf}
    heirs, latest, found = heirs_of(log, lives, gone), {life.id: life for life in lives}, {}
    for name in (documents - present) & latest.keys():
        life = latest[name]
        while life in heirs:
            life = heirs[life]
        if life not in gone:
            found[name] = life.id
    return found


def with_other_names(log: Log, lives: list[Life], chosen: list[Life], gone: set[Life]) -> list[Life]:
    """These lives, and of those that are gone, the ones that they were moved from or to."""
    linked, living_on = defaultdict(list), set()
    for life, heir in heirs_of(log, lives, gone).items():
        if heir in gone:
            linked[life].append(heir)
            linked[heir].append(life)
        else:
            living_on.add(life)
    found = dict.fromkeys(chosen)
    for first in chosen:
        for life in (names := [first]):
            names += [one for one in linked[life] if one not in names]
        # Otherwise its history belongs to a document that is still there.
        if living_on.isdisjoint(names):
            found |= dict.fromkeys(names)
    return list(found)
