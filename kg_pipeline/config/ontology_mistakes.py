"""What can be wrong with an ontology whose every key and value is well formed."""

import keyword
import re
import unicodedata
from collections.abc import Iterator, Sequence

from kg_pipeline.config.ontology import (
    BUILT_IN_CLASSES,
    BUILT_IN_TYPES,
    NUMERIC,
    REFINABLE,
    SINGLE_ENDS,
    LinkType,
    Ontology,
    Property,
)
from kg_pipeline.schema.errors import did_you_mean
from kg_pipeline.text.labels import label_key

Mistake = tuple[Sequence[str | int], str]
"""The path of the key, and what to say of it."""


def folded(name: str) -> str:
    return name.strip().casefold()


def mistakes_in(ontology: Ontology) -> Iterator[Mistake]:
    yield from _of_types(ontology)
    yield from _of_properties(ontology)
    known = [*map(folded, ontology.types), *BUILT_IN_TYPES]
    for name, link in ontology.links.items():
        yield from ((("links", name, key), message) for key, message in _of_link(name, link, known))
    yield from _of_labels(ontology)
    yield from _of_inverses(ontology)
    yield from _of_records(ontology)


def _of_records(ontology: Ontology) -> Iterator[Mistake]:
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
            hint = did_you_mean(kind.identity, choices) or f" Choose from: {', '.join(choices)}."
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


def _of_types(ontology: Ontology) -> Iterator[Mistake]:
    seen: dict[str, str] = {}
    for name, kind in ontology.types.items():
        if not re.search(r"\w", name):
            yield ("types", name), f'"{name}" is no name for a type. Use a word such as customer.'
        elif (first := seen.setdefault(folded(name), name)) != name:
            yield ("types", name), f'the types "{first}" and "{name}" are one, as case is ignored. Keep one.'
        if kind.is_a is not None and folded(name) in BUILT_IN_TYPES:
            yield ("types", name, "is_a"), f'"{name}" is built in, and refines nothing. Delete is_a.'
        elif kind.is_a is not None and folded(kind.is_a) not in REFINABLE:
            hint = did_you_mean(kind.is_a, REFINABLE) or f" Choose from: {', '.join(REFINABLE)}."
            yield ("types", name, "is_a"), f'is_a names a built-in type, and "{kind.is_a}" is none.{hint}'


def _of_properties(ontology: Ontology) -> Iterator[Mistake]:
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
    if one.type not in NUMERIC and (one.min, one.max) != (None, None):
        yield "max" if one.min is None else "min", f"is {one.type}, and bounds are only for {', '.join(NUMERIC)}."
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


def _of_labels(ontology: Ontology) -> Iterator[Mistake]:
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


def _of_inverses(ontology: Ontology) -> Iterator[Mistake]:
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
