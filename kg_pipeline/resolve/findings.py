"""What the extractors found, before it is about entities."""

from dataclasses import dataclass
from typing import Any, NamedTuple

Row = dict[str, Any]
EXACT_TYPES = frozenset({"document", "tag", "folder", "url"})
"""Entities of these types are what their name says, and are never merged with anything."""


@dataclass(slots=True, eq=False)
class Sighting:
    """One extractor's mention. Facts hold their ends as sightings, which learn their entity in the end."""

    document: str
    name: str
    type: str | None
    start: int | None = None
    end: int | None = None
    confidence: float = 0.0
    method: str = "structure"
    model: str = ""
    same_as: str | None = None
    properties: str | None = None
    also_found_by: str | None = None
    """The other model, where a language model and another method saw exactly the same words."""
    identity: str | None = None
    """The supplied id of the entity that it means, where it has no properties of its own."""
    stands_for: "Sighting | None" = None
    """The better sighting of the same words, if another extractor has one."""
    entity: Row | None = None

    @property
    def best(self) -> "Sighting":
        return self.stands_for or self


class Found(NamedTuple):
    sightings: list[Sighting]
    relations: list[Row]
    decisions: list[Row]
    records: list[Row]
