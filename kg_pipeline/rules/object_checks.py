"""Entities held against the ontology's object types."""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any

from kg_pipeline.config.ontology import BUILT_IN_TYPES, STRUCTURAL, UNTYPED, Ontology, Property
from kg_pipeline.config.property_values import shown
from kg_pipeline.resolve.findings import Row
from kg_pipeline.schema.errors import did_you_mean

Finding = tuple[str, str, str]
"""A violation's kind, the type, link or property concerned, and the problem in words."""
_IDENTITY = "id"
"""The property that keeps namesakes apart, which every entity may have."""


class Types:
    def __init__(self, ontology: Ontology) -> None:
        self.ontology = ontology
        self._parents = {name: kind.is_a for name, kind in ontology.types.items() if kind.is_a}
        at_ends = (kind for link in ontology.links.values() for kind in (*link.src, *link.tgt))
        self._known = {*ontology.types, *self._parents.values(), *at_ends, *UNTYPED, *STRUCTURAL}
        self._hint = cache(lambda kind: did_you_mean(kind, ontology.types))

    def refines_nothing(self, kind: str) -> bool:
        return kind not in BUILT_IN_TYPES and kind not in self._parents

    def check(self, entity: Row) -> Iterator[Finding]:
        kind, is_closed = entity["type"], self.ontology.world == "closed"
        if kind not in self._known:
            if is_closed:
                problem = f'{entity["name"]} has the type "{kind}", which is not declared.{self._hint(kind)}'
                yield "undeclared_type", kind, problem
            return
        who, given = f"{entity['name']} ({kind})", json.loads(entity["properties"])
        own = self._properties_of(self._parents.get(kind)) | self._properties_of(kind)
        for name, one in own.items():
            if one.required and not str(given.get(name, "")).strip():
                yield "missing_property", name, f"{who} has no {name}, which is required."
        for name, value in given.items():
            if declared := [own[name]] if name in own else self._possible(kind, name):
                # The `union` strategy gathers several values in a list.
                for item in value if isinstance(value, list) else [value]:
                    faults = [_fault(one, item) for one in declared]
                    if all(faults) and (fault := faults[0]):
                        yield fault[0], name, f"{name} of {who}: {fault[1]}."
            elif is_closed and name != _IDENTITY:
                problem = f'{who} has the property "{name}", which is not declared for it.{did_you_mean(name, own)}'
                yield "undeclared_property", name, problem

    def _properties_of(self, kind: str | None) -> dict[str, Property]:
        return self.ontology.types[kind].properties if kind in self.ontology.types and kind else {}

    def _possible(self, kind: str, name: str) -> list[Property]:
        """The property as each type declares it that the entity may turn out to have."""
        types = sorted(self.ontology.types.items())
        return [
            one.properties[name] for other, one in types if name in one.properties and self.ontology.may_be(kind, other)
        ]


def _fault(declared: Property, given: Any) -> tuple[str, str] | None:
    try:
        value = declared.read(given)
    except ValueError as error:
        return "not_in_enum" if declared.type == "enum" else "unreadable_value", str(error)
    if isinstance(value, float):
        if declared.min is not None and value < declared.min:
            return "out_of_bounds", f"{shown(given)} is under the minimum of {declared.min:,.15g}"
        if declared.max is not None and value > declared.max:
            return "out_of_bounds", f"{shown(given)} is over the maximum of {declared.max:,.15g}"
    return None
