"""Reading `ontology.toml`, with every mistake named by its line."""

import tomllib
from collections.abc import Sequence
from typing import Any

from pydantic import RootModel, ValidationError

from kg_pipeline.config.ontology import LinkType, ObjectType, Ontology, Property, RecordClass
from kg_pipeline.config.ontology_mistakes import Mistake, folded, mistakes_in
from kg_pipeline.config.toml_files import Section, explain, parse_toml
from kg_pipeline.schema.errors import KgError, did_you_mean
from kg_pipeline.text.labels import label_key

_MOST_MISTAKES = 20


def read_ontology(text: str, file: str) -> Ontology:
    given = parse_toml(RootModel[dict[str, Any]], text, file, _suggest).root
    mistakes: list[Mistake]
    try:
        ontology = Ontology.model_validate(given)
        mistakes = list(mistakes_in(ontology))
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
