"""`ontology.toml`: the types of entity and of link, and the classes of record, that a workspace expects."""

import keyword
import re
import tomllib
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, RootModel, ValidationError

from kg_pipeline.config import property_values
from kg_pipeline.config.toml_files import Section, explain, parse_toml
from kg_pipeline.schema.errors import KgError, choose_from, did_you_mean
from kg_pipeline.text.stance import label_key

PropertyType = Literal["string", "text", "integer", "float", "boolean", "date", "enum", "money", "percent"]
Cardinality = Literal["many-to-many", "one-to-many", "many-to-one", "one-to-one"]
Value = str | float | bool

_NUMERIC = ("integer", "float", "money", "percent")
REFINABLE = ("person", "organization", "location", "other")
UNTYPED = ("other", "topic", "code", "identifier")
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
_Mistake = tuple[Sequence[str | int], str]
"""The path of the key, and what to say of it."""
_MOST_MISTAKES = 20


class Property(Section):
    type: PropertyType
    hint: str = ""
    required: bool = False
    values: list[str] = []
    min: float | None = Field(default=None, allow_inf_nan=False)
    max: float | None = Field(default=None, allow_inf_nan=False)

    def read(self, given: Any) -> Value:
        """Text, a float, a bool, or a day as ISO text. Raises `ValueError` with the reason. Bounds are not checked."""
        return property_values.read_value(given, self.type, self.values)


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
    given = parse_toml(RootModel[dict[str, Any]], text, file, _suggest).root
    mistakes: list[_Mistake]
    try:
        ontology = Ontology.model_validate(given)
        mistakes = list(_mistakes_in(ontology))
    except ValidationError as error:
        mistakes = [(one["loc"], explain(one, _suggest)) for one in error.errors()]
    if not mistakes:
        return _normalised(ontology)
    placed = sorted((_line_of(path, text), message) for path, message in mistakes[:_MOST_MISTAKES])
    more = [f"and {len(mistakes) - len(placed)} more."] if len(mistakes) > len(placed) else []
    raise KgError("\n".join([*(f"{file}:{line}: {message}" for line, message in placed), *more]))


def _suggest(path: list[str]) -> str:
    sections: dict[str, type[Section]] = {"links": LinkType, "records": RecordClass}
    section = Ontology if len(path) == 1 else sections.get(path[0], ObjectType)
    keys = (Property if len(path) > 3 else section).model_fields
    if len(path) == 3 and section is ObjectType and not did_you_mean(path[-1], keys):
        return f" A property goes under [types.{path[1]}.properties]."
    if len(path) == 3 and section is RecordClass and not did_you_mean(path[-1], keys):
        return f" A field goes under [records.{path[1]}.fields]."
    return did_you_mean(path[-1], keys) or f" The keys here are {', '.join(keys)}."


def _normalised(ontology: Ontology) -> Ontology:
    """Types in lower case, as those of mentions are, and a declared inverse spelled as it is declared."""
    names = {label_key(name): name for name in ontology.links}
    types = {
        folded(name): kind.model_copy(update={"is_a": kind.is_a and folded(kind.is_a)})
        for name, kind in ontology.types.items()
    }
    links = {
        name: link.model_copy(
            update={
                "src": [folded(kind) for kind in link.src],
                "tgt": [folded(kind) for kind in link.tgt],
                "inverse": link.inverse and names.get(label_key(link.inverse), link.inverse),
            }
        )
        for name, link in ontology.links.items()
    }
    return ontology.model_copy(update={"types": types, "links": links})


def folded(name: str) -> str:
    return name.strip().casefold()


def _mistakes_in(ontology: Ontology) -> Iterator[_Mistake]:
    yield from _of_types(ontology)
    yield from _of_properties(ontology)
    known = [*map(folded, ontology.types), *BUILT_IN_TYPES]
    for name, link in ontology.links.items():
        yield from ((("links", name, key), message) for key, message in _of_link(name, link, known))
    yield from _of_labels(ontology)
    yield from _of_inverses(ontology)
    yield from _of_records(ontology)


def _of_records(ontology: Ontology) -> Iterator[_Mistake]:
    seen = {folded(name): name for name in BUILT_IN_CLASSES}
    for name, kind in ontology.records.items():
        path = "records", name
        if not re.fullmatch(r"\w(?:[\w -]*\w)?", name):
            yield path, f'"{name}" is no name for a class. Use a word such as Risk.'
        elif (first := seen.setdefault(folded(name), name)) in BUILT_IN_CLASSES:
            yield path, f'the class "{first}" is built in. Delete this, or give it another name.'
        elif first != name:
            yield path, f'the classes "{first}" and "{name}" are one, as case is ignored. Keep one.'
        if not kind.hint.strip():
            yield path, f'the class "{name}" needs a hint, which tells the LLM what to look for: hint = "…".'
        if kind.identity not in (choices := ["title", *kind.fields]):
            hint = choose_from(kind.identity, choices)
            yield (*path, "identity"), f'identity names a field of {name}, and "{kind.identity}" is none.{hint}'
        for field, one in kind.fields.items():
            yield from (((*path, "fields", field, key), f'field "{field}" {why}') for key, why in _of_field(field, one))


def _of_field(name: str, one: Property) -> Iterator[tuple[str, str]]:
    if folded(name) in ("title", "owner") or name.endswith("_as_written"):
        yield "", "has a name that records use already. Delete it, or rename it."
    if not name.isidentifier():
        yield "", "needs a name of letters, digits and underscores, such as due_date."
    if one.required:
        yield "required", "cannot be required, as a record has only what was said. Delete required."
    yield from ((key, message) for key, message in _of_property(name, one) if key)


def _of_types(ontology: Ontology) -> Iterator[_Mistake]:
    seen: dict[str, str] = {}
    for name, kind in ontology.types.items():
        if not re.search(r"\w", name):
            yield ("types", name), f'"{name}" is no name for a type. Use a word such as customer.'
        elif (first := seen.setdefault(folded(name), name)) != name:
            yield ("types", name), f'the types "{first}" and "{name}" are one, as case is ignored. Keep one.'
        if kind.is_a is not None and folded(name) in BUILT_IN_TYPES:
            yield ("types", name, "is_a"), f'"{name}" is built in, and refines nothing. Delete is_a.'
        elif kind.is_a is not None and folded(kind.is_a) not in REFINABLE:
            hint = choose_from(kind.is_a, REFINABLE)
            yield ("types", name, "is_a"), f'is_a names a built-in type, and "{kind.is_a}" is none.{hint}'


def _of_properties(ontology: Ontology) -> Iterator[_Mistake]:
    seen: dict[str, tuple[str, str]] = {}
    for owner, kind in ontology.types.items():
        for name, one in kind.properties.items():
            path = "types", owner, "properties", name
            yield from (((*path, key), f'property "{name}" {message}') for key, message in _of_property(name, one))
            first, its_type = seen.setdefault(name, (owner, one.type))
            if its_type != one.type:
                clash = f'property "{name}" is {one.type} here, but {its_type} in "{first}"'
                yield path, f"{clash}. Rules read a property by its name, so give both one type, or rename one."


def _of_property(name: str, one: Property) -> Iterator[tuple[str, str]]:
    # Python, whose syntax rules have, reads a name in its normal form.
    normal = unicodedata.normalize("NFKC", name)
    if not name.isidentifier() or keyword.iskeyword(name) or name.startswith("_") or name != normal:
        better = re.sub(r"\W+", "_", normal).strip("_")
        better = better if better.isidentifier() and not keyword.iskeyword(better) else f"its_{better or 'name'}"
        yield "", f'could not be written in a rule, as src.{name}. Call it "{better}".'
    if one.type == "enum" and not (one.values and all(map(str.strip, one.values))):
        yield "values", 'is an enum, and needs values that are not empty: { type = "enum", values = ["a", "b"] }.'
    if one.type != "enum" and one.values:
        yield "values", f'is {one.type}, which takes no values. Make it type = "enum", or delete them.'
    if one.type not in _NUMERIC and (one.min, one.max) != (None, None):
        yield "max" if one.min is None else "min", f"is {one.type}, and bounds are only for {', '.join(_NUMERIC)}."
    elif one.min is not None and one.max is not None and one.min > one.max:
        yield "min", f"has min {one.min:g} over max {one.max:g}, so no value fits. Swap them."


def _of_link(name: str, link: LinkType, known: list[str]) -> Iterator[tuple[str, str]]:
    for end, kinds in (("src", link.src), ("tgt", link.tgt)):
        for kind in kinds:
            if folded(kind) not in known:
                hint = did_you_mean(kind, known) or f" Declare it as [types.{kind}]."
                yield end, f'unknown type "{kind}" in links.{name}.{end}.{hint}'
    if not link.symmetric:
        return
    if set(map(folded, link.src)) != set(map(folded, link.tgt)):
        yield "symmetric", f"{name} is symmetric, but its ends differ. Give src and tgt the same types."
    if len(SINGLE_ENDS[link.cardinality]) == 1:
        yield "cardinality", f'{name} is symmetric, so it cannot be {link.cardinality}. Did you mean "one-to-one"?'
    if link.inverse is not None:
        yield "inverse", f"{name} is symmetric, and so its own inverse. Delete inverse, or symmetric."


def _of_labels(ontology: Ontology) -> Iterator[_Mistake]:
    declared = {label_key(name) for name in ontology.links}
    claims = [(name, name, "") for name in ontology.links]
    for name, link in ontology.links.items():
        if link.inverse is not None and label_key(link.inverse) not in declared:
            claims.append((link.inverse, name, "inverse"))
    claims += [(label, name, "labels") for name, link in ontology.links.items() for label in link.labels]
    seen: dict[tuple[str, ...], str] = {}
    for label, name, key in claims:
        meaning = f"the inverse of {name}" if key == "inverse" else name
        if not label_key(label):
            yield ("links", name, key), f'"{label}" has no word in it. Use a label such as WORKS_AT.'
        elif (first := seen.setdefault(label_key(label), meaning)) != meaning:
            clash = f'"{label}" would mean both {first} and {meaning}, as case, separators and inflection are ignored'
            yield ("links", name, key), f"{clash}. Keep it for one of them."


def _of_inverses(ontology: Ontology) -> Iterator[_Mistake]:
    names = {label_key(name): name for name in ontology.links}
    claimed: dict[str, str] = {}
    for name, link in ontology.links.items():
        if link.symmetric or not link.inverse or not (other := names.get(label_key(link.inverse))):
            continue
        path, its = ("links", name, "inverse"), ontology.links[other]
        back = name if its.inverse is None else its.inverse
        if other == name:
            yield path, f"{name} is its own inverse. Write symmetric = true instead."
        elif its.symmetric or label_key(back) != label_key(name) or claimed.setdefault(other, name) != name:
            rival = "itself" if its.symmetric else claimed.get(other, back)
            yield path, f"{other} cannot be the inverse of {name}, as it is that of {rival}. Keep one of the two."
        elif claimed.get(name) != other and (keys := _disagreements(link, its)):
            clash = f"{name} and its inverse {other} disagree on {' and '.join(keys)}"
            yield path, f"{clash}. Make one the mirror of the other, or say it only once."


def _disagreements(link: LinkType, inverse: LinkType) -> list[str]:
    """What only one of the two says holds for both."""
    turned = inverse.turned()
    ends = {"src": (link.src, turned.src), "tgt": (link.tgt, turned.tgt)}
    keys = [end for end, (a, b) in ends.items() if a and b and set(map(folded, a)) != set(map(folded, b))]
    shared = sorted({"cardinality", "transitive"} & link.model_fields_set & inverse.model_fields_set)
    return keys + [key for key in shared if getattr(link, key) != getattr(turned, key)]


def _line_of(path: Sequence[str | int], text: str) -> int:
    """The line that brings the key into the file. Looking for its name alone would find it in hints and ends too."""
    keys, lines = [part for part in path if isinstance(part, str)], text.split("\n")
    while keys and not _has(text, keys):
        keys.pop()
    for at, line in enumerate(lines):
        if keys and keys[-1] in line.partition("#")[0]:
            # A value may go on for several lines, and the file can only be cut after it.
            answers = (_has("\n".join([*lines[:end], ""]), keys) for end in range(at + 1, len(lines) + 1))
            if next(answer for answer in answers if answer is not None):
                return at + 1
    return 1


def _has(text: str, keys: list[str]) -> bool | None:
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return None
    for key in keys:
        if not isinstance(table, dict) or key not in table:
            return False
        table = table[key]
    return True
