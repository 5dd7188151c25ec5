"""All that the model is told of an ontology: names and hints. No constraint is here, so none can cost a call."""

from dataclasses import dataclass, field
from typing import Any, Self

from kg_pipeline.config.ontology import BUILT_IN_CLASSES, Ontology
from kg_pipeline.text.stance import label_words


@dataclass(frozen=True)
class Vocabulary:
    """Each maps a name to its hint, in the order of the names, so that moving a section of the file changes nothing."""

    types: dict[str, str] = field(default_factory=dict)
    properties: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each type that has any."""
    links: dict[str, str] = field(default_factory=dict)
    classes: dict[str, str] = field(default_factory=dict)
    fields: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each class that has any."""

    @classmethod
    def of(cls, ontology: Ontology) -> Self:
        types = sorted(ontology.types.items())
        classes = sorted(ontology.records.items())
        return cls(
            {name: kind.hint for name, kind in types},
            {
                name: {key: one.hint for key, one in sorted(kind.properties.items())}
                for name, kind in types
                if kind.properties
            },
            {name: link.hint for name, link in sorted(ontology.links.items())},
            {name: kind.hint for name, kind in classes},
            {
                name: {key: one.hint for key, one in sorted(kind.fields.items())}
                for name, kind in classes
                if kind.fields
            },
        )

    @property
    def property_names(self) -> list[str]:
        return sorted({name for hints in self.properties.values() for name in hints})

    @property
    def field_names(self) -> list[str]:
        return sorted({name for hints in self.fields.values() for name in hints})

    def as_json(self) -> dict[str, Any]:
        parts = {"entity_types": self.types, "properties": self.properties, "relation_types": self.links}
        parts |= {"record_classes": self.classes, "record_fields": self.fields}
        return {name: part for name, part in parts.items() if part}

    def link_named(self, written: str) -> str | None:
        return _named(written, list(self.links))

    def class_named(self, written: str) -> str | None:
        return _named(written, [*BUILT_IN_CLASSES, *self.classes])

    def field_named(self, kind: str, written: str) -> str | None:
        return _named(written, list(self.fields.get(kind, ())))

    def property_named(self, written: str) -> str | None:
        return _named(written, self.property_names)


def _named(written: str, names: list[str]) -> str | None:
    if written in names:
        return written
    return next((name for name in names if label_words(name) == label_words(written)), None)
