"""`ontology.toml`: the types of entity and of link, and the classes of record, that a workspace expects."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from kg_pipeline.config.toml_files import Section

PropertyType = Literal["string", "text", "integer", "float", "boolean", "date", "enum", "money", "percent"]
Cardinality = Literal["many-to-many", "one-to-many", "many-to-one", "one-to-one"]
Value = str | float | bool

NUMERIC = ("integer", "float", "money", "percent")
REFINABLE = ("person", "organization", "location", "other")
UNTYPED = ("other", "topic", "code")
"""What the extractors call a thing when they cannot tell what it is."""
STRUCTURAL = ("document", "tag", "folder", "url")
BUILT_IN_TYPES = tuple(dict.fromkeys((*REFINABLE, *UNTYPED, *STRUCTURAL)))
BUILT_IN_CLASSES = ("Task", "Event")
DONE = "?Done"
"""The patterns' class for "I sent the quote", which closes an earlier task and is no record itself."""
SINGLE_ENDS: dict[Cardinality, tuple[str, ...]] = {
    "many-to-many": (),
    "one-to-many": ("src",),
    "many-to-one": ("tgt",),
    "one-to-one": ("src", "tgt"),
}
"""The ends that have one value at a time."""
_MIRRORED: dict[Cardinality, Cardinality] = {"one-to-many": "many-to-one", "many-to-one": "one-to-many"}


class Property(Section):
    type: PropertyType
    hint: str = ""
    required: bool = False
    values: list[str] = []
    min: float | None = Field(default=None, allow_inf_nan=False)
    max: float | None = Field(default=None, allow_inf_nan=False)

    def read(self, given: Any) -> Value:
        """Text, a float, a bool, or a day as ISO text. Raises `ValueError` with the reason. Bounds are not checked."""
        from kg_pipeline.config.property_values import read_value

        return read_value(given, self.type, self.values)


_Declared = Annotated[Property, BeforeValidator(lambda v: {"type": v} if isinstance(v, str) else v)]


class ObjectType(Section):
    hint: str = ""
    is_a: str | None = None
    """The built-in type that it refines, which is all that NER and the patterns can tell of it."""
    properties: dict[str, _Declared] = {}


class RecordClass(Section):
    hint: str = ""
    identity: str = "title"
    """The field that makes two records of one document the same."""
    fields: dict[str, _Declared] = {}


class LinkType(Section):
    hint: str = ""
    src: list[str] = []
    tgt: list[str] = []
    """The types allowed at each end; none is any."""
    cardinality: Cardinality = "many-to-many"
    labels: list[str] = []
    inverse: str | None = None
    symmetric: bool = False
    transitive: bool = False

    def turned(self) -> "LinkType":
        """Its constraints, as seen from the other end."""
        cardinality = _MIRRORED.get(self.cardinality, self.cardinality)
        return self.model_copy(update={"src": self.tgt, "tgt": self.src, "cardinality": cardinality})


class Ontology(Section):
    world: Literal["open", "closed"] = "open"
    types: dict[str, ObjectType] = Field(default_factory=dict)
    links: dict[str, LinkType] = Field(default_factory=dict)
    records: dict[str, RecordClass] = Field(default_factory=dict)

    @property
    def is_empty(self) -> bool:
        """Of anything to hold entities and relations against."""
        return self.world == "open" and not self.types and not self.links

    @property
    def properties(self) -> dict[str, Property]:
        """By name, which is how rules read them. A name has one type in all object types, and all their enum values."""
        united: dict[str, Property] = {}
        for _, kind in sorted(self.types.items()):
            for name, one in kind.properties.items():
                first = united.setdefault(name, one)
                if more := [value for value in one.values if value not in first.values]:
                    united[name] = first.model_copy(update={"values": [*first.values, *more]})
        return united

    @property
    def stated_links(self) -> dict[str, LinkType]:
        """The links under which stated facts are kept.

        Two links that are each other's inverse are one, with the constraints of both. A fact has to be kept in one
        direction, or an ending stated in one would not close what was stated in the other.
        """
        kept = dict(self.links)
        for name in sorted(self.links, key=lambda name: (len(name), name)):
            if name in kept and (link := kept[name]).inverse in kept:
                other = kept.pop(link.inverse or "").turned()
                constraints = other.model_dump(
                    include={"src", "tgt", "cardinality", "transitive"}, exclude_defaults=True
                )
                kept[name] = link.model_copy(update=constraints)
        return kept

    def may_be(self, kind: str, wanted: str) -> bool:
        """The extractors' types are coarse, so an entity has the benefit of the doubt: only what it is not counts."""
        if kind in UNTYPED:
            return wanted not in STRUCTURAL
        parents = {one: self.types[one].is_a for one in (kind, wanted) if one in self.types}
        return wanted in (kind, parents.get(kind)) or parents.get(wanted) == kind

    def allows(self, kind: str, allowed: list[str]) -> bool:
        """Whether an entity of this type may stand at a link's end."""
        return not allowed or any(self.may_be(kind, wanted) for wanted in allowed)


def parse_ontology(text: str, file: str) -> Ontology:
    # Imported here, as that module needs these classes, and a workspace without the file needs neither.
    from kg_pipeline.config.ontology_file import read_ontology

    return read_ontology(text, file)
