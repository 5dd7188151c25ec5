"""`ontology.toml`: the types of entity and of link that a workspace expects."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from kg_pipeline.model.toml_files import Section, parse_toml

PropertyType = Literal["string", "text", "integer", "float", "boolean", "date", "enum", "money", "percent"]
Cardinality = Literal["many-to-many", "one-to-many", "many-to-one", "one-to-one"]
Value = str | float | bool


class Property(Section):
    type: PropertyType
    hint: str = ""
    required: bool = False
    values: list[str] = []
    min: float | None = None
    max: float | None = None

    def read(self, given: Any) -> Value:
        """Text, a float, a bool, or a day as ISO text. Raises `ValueError` with the reason. Bounds are not checked."""
        if self.type == "boolean" and isinstance(given, bool):
            return given
        if self.type in ("integer", "float", "money", "percent"):
            return float(given)
        return str(given)


class ObjectType(Section):
    hint: str = ""
    properties: dict[str, Annotated[Property, BeforeValidator(lambda v: {"type": v} if isinstance(v, str) else v)]] = {}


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


class Ontology(Section):
    world: Literal["open", "closed"] = "open"
    types: dict[str, ObjectType] = Field(default_factory=dict)
    links: dict[str, LinkType] = Field(default_factory=dict)

    @property
    def properties(self) -> dict[str, Property]:
        """By name, which is how rules read them. A name has one type in all object types."""
        return {name: one for kind in self.types.values() for name, one in kind.properties.items()}


def parse_ontology(text: str, file: str) -> Ontology:
    return parse_toml(Ontology, text, file, lambda path: "")
