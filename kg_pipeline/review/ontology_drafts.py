"""The types, properties and links that a graph has, with the evidence for each."""

import json
import keyword
import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import polars as pl

from kg_pipeline.config.ontology import Cardinality, Ontology, Property, PropertyType
from kg_pipeline.resolve.findings import EXACT_TYPES
from kg_pipeline.resolve.link_types import single_valued
from kg_pipeline.text.labels import label_key

_MOST_CHOICES, _LONGEST_CHOICE = 8, 40
# In a sparse graph nearly every link looks one-to-one, so that takes more evidence.
_PAIRS_FOR_ONE_END, _PAIRS_FOR_BOTH = 10, 30
_WRITTEN: dict[PropertyType, str] = {
    "date": r"[0-9]{4}-[0-9]{2}-[0-9]{2}",
    "percent": r"-?[0-9.]+ ?%",
    "money": r"[$€£¥] ?[0-9][0-9,.]*[kKmM]?",
}


@dataclass
class TypeSeen:
    count: int = 0
    properties: Counter[str] = field(default_factory=Counter)
    """How many of its entities have each."""
    hint: str = ""


@dataclass
class LinkSeen:
    labels: Counter[str] = field(default_factory=Counter)
    pairs: set[tuple[str, str]] = field(default_factory=set)
    src: Counter[str] = field(default_factory=Counter)
    tgt: Counter[str] = field(default_factory=Counter)
    hint: str = ""
    synonyms: list[str] = field(default_factory=list)
    """The links that a model folded into this one."""

    def absorb(self, name: str, other: "LinkSeen") -> None:
        self.labels += other.labels
        self.pairs |= other.pairs
        self.src += other.src
        self.tgt += other.tgt
        self.synonyms.append(name)

    @property
    def cardinality(self) -> Cardinality | None:
        """None unless enough pairs show it, with no exception."""
        pairs = len(self.pairs)
        has_one_tgt, has_one_src = (len({pair[end] for pair in self.pairs}) == pairs for end in (0, 1))
        if has_one_tgt and has_one_src:
            return "one-to-one" if pairs >= _PAIRS_FOR_BOTH else None
        if pairs < _PAIRS_FOR_ONE_END or not (has_one_tgt or has_one_src):
            return None
        # One shared end among dozens of lone pairs is as much an accident as none.
        if len({pair[has_one_tgt] for pair in self.pairs}) * 2 > pairs:
            return None
        return "many-to-one" if has_one_tgt else "one-to-many"

    @property
    def built_in_cardinality(self) -> Cardinality | None:
        """What holds with no ontology, which declaring the link should not undo."""
        for label, end in single_valued(Ontology()).items():
            if label_key(label) in map(label_key, self.labels):
                return "one-to-many" if end == "src" else "many-to-one"
        return None


@dataclass
class Survey:
    types: dict[str, TypeSeen]
    properties: dict[str, Property]
    """One for a name, whichever types have it, since that is how rules read them."""
    links: dict[str, LinkSeen]
    left_out: list[tuple[str, str]]
    """Names, each with why an ontology cannot hold it."""


def survey(entities: pl.DataFrame, relations: pl.DataFrame) -> Survey:
    types: dict[str, TypeSeen] = defaultdict(TypeSeen)
    values, kinds, wordless = defaultdict(list), {}, set()
    for identifier, written, properties in entities.select("id", "type", "properties").iter_rows():
        kinds[identifier] = kind = written.strip().casefold()
        if not re.search(r"\w", kind):
            wordless.add(kind)
        elif kind not in EXACT_TYPES:
            types[kind].count += 1
            for name, value in json.loads(properties or "{}").items():
                types[kind].properties[name] += 1
                values[name].append(value)
    left_out = {name: why for name, seen in sorted(values.items()) if (why := _why_not(name, seen))}
    links = _links(relations, kinds)
    wordless |= {name for name in links if not label_key(name)}
    return Survey(
        dict(sorted(types.items(), key=lambda item: (-item[1].count, item[0]))),
        {name: _property(seen) for name, seen in values.items() if name not in left_out},
        {name: link for name, link in links.items() if label_key(name)},
        [*left_out.items(), *((name, "a name needs a word") for name in sorted(wordless))],
    )


def _why_not(name: str, values: list[Any]) -> str | None:
    is_plain = name.isidentifier() and name == unicodedata.normalize("NFKC", name)
    if not is_plain or keyword.iskeyword(name) or name.startswith("_"):
        return "a rule could not name this property"
    if any(isinstance(value, list | dict) for value in values):
        return "this property holds lists or objects"
    return None


def _property(values: list[Any]) -> Property:
    kinds = {type(value) for value in values}
    if kinds == {bool}:
        return Property(type="boolean")
    # Rules compute in floats, which would round a long id.
    if kinds <= {int, float} and all(abs(value) < 2**53 for value in values):
        return Property(type="integer" if kinds == {int} else "float")
    if kinds != {str}:
        return Property(type="string")
    distinct = sorted(set(values))
    for kind, pattern in _WRITTEN.items():
        if all(re.fullmatch(pattern, value) and _is_read_as(kind, value) for value in distinct):
            return Property(type=kind)
    are_choices = all(0 < len(value) <= _LONGEST_CHOICE and value == value.strip() for value in distinct)
    are_distinct = len({value.casefold() for value in distinct}) == len(distinct)
    if are_choices and are_distinct and 2 <= len(distinct) <= min(_MOST_CHOICES, len(values) // 2):
        return Property(type="enum", values=distinct)
    return Property(type="string")


def _is_read_as(kind: PropertyType, value: str) -> bool:
    try:
        date.fromisoformat(value) if kind == "date" else Property(type=kind).read(value)
    except ValueError:
        return False
    return True


def _links(relations: pl.DataFrame, kinds: dict[str, str]) -> dict[str, LinkSeen]:
    # What an ontology inferred is no evidence for one.
    stated = relations.filter(pl.col("method") != "structure", pl.col("premises").list.len().fill_null(0) == 0)
    groups: dict[object, LinkSeen] = defaultdict(LinkSeen)
    for (label,), rows in stated.group_by("type"):
        link = groups[label_key(label) or label]
        link.labels[label] = rows.height
        link.pairs.update(rows.select("src", "tgt").iter_rows())
        link.src.update(kinds[src] for src in rows["src"])
        link.tgt.update(kinds[tgt] for tgt in rows["tgt"])
    named = {by_count(link.labels)[0][0]: link for link in groups.values()}
    return dict(sorted(named.items(), key=lambda item: (-item[1].labels.total(), item[0])))


def by_count(counts: Counter[str]) -> list[tuple[str, int]]:
    """Commonest first. Ties go by name, so that one graph always gives one draft."""
    return sorted(counts.items(), key=lambda item: (-item[1], item[0]))
