"""Which types can be those of one thing: a customer may be an organization, but no vessel is a person."""

from collections.abc import Iterable

from kg_pipeline.config.ontology import Ontology
from kg_pipeline.resolve.matching.names import GIVEN, LOCATION, ORGANIZATION, OTHER, PERSON, Name

# What a language model may call the same thing, where no ontology says so.
_USUAL = {
    kind: parent
    for parent, kinds in {
        PERSON: "people human individual employee engineer manager contact author",
        ORGANIZATION: "customer client vendor supplier partner competitor team department agency bank university firm",
        LOCATION: "city town village country region state",
        "product": "system software service tool technology application platform library database project",
    }.items()
    for kind in kinds.split()
}


class EntityTypes:
    def __init__(self, ontology: Ontology) -> None:
        self._parents = _USUAL | {name: kind.is_a for name, kind in ontology.types.items() if kind.is_a}

    def clash(self, left: Iterable[Name], right: Iterable[Name]) -> tuple[str, str] | None:
        """Two types that were stated of these names, and that no one thing can have."""
        stated = [sorted({name.type for name in names if name.authority}) for names in (left, right)]
        pairs = ((one, other) for one in stated[0] for other in stated[1] if one != other)
        return next((pair for pair in pairs if not self._may_be_one(*pair)), None)

    def _may_be_one(self, one: str, other: str) -> bool:
        """A customer may be a supplier too, but a city is not the state of its name."""
        parent, others_parent = self._parents.get(one), self._parents.get(other)
        are_roles = parent == others_parent and parent not in (None, LOCATION, OTHER)
        return are_roles or parent == other or others_parent == one

    def of_entity(self, names: Iterable[Name]) -> str | None:
        """The most exact type that a language model gave, unless a source gives one."""
        stated = [
            (name.authority != GIVEN, name.type not in self._parents, name.type) for name in names if name.authority
        ]
        return min(stated)[-1] if any(is_told for is_told, *_ in stated) else None
