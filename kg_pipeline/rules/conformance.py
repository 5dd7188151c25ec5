"""The ontology applied to the graph: what violates it, and what follows from it."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

import polars as pl

from kg_pipeline.config.ontology import (
    BUILT_IN_TYPES,
    REFINABLE,
    SINGLE_ENDS,
    STRUCTURAL,
    UNTYPED,
    LinkType,
    Ontology,
    Property,
)
from kg_pipeline.config.property_values import shown
from kg_pipeline.resolve.endings import begins, ends, ever_holds, slots_of
from kg_pipeline.resolve.findings import Row
from kg_pipeline.schema.errors import did_you_mean
from kg_pipeline.schema.ids import short_id
from kg_pipeline.schema.tables import table
from kg_pipeline.store.paths import ONTOLOGY_FILE

_Finding = tuple[str, str, str]
"""A violation's kind, the type, link or property concerned, and the problem in words."""
_IDENTITY = "id"
"""The property that keeps namesakes apart, which every entity may have."""

_Entities = Mapping[str, Row]
"""By id."""

_INFERRED = "inferred"
MOST_CHAINS, LONGEST_CHAIN = 100_000, 32
"""For one transitive link. Its closure can grow with the square of its facts, and the premises with the cube."""

_PLACE = ("document", "start", "end")


class Conformance(NamedTuple):
    inferred: pl.DataFrame
    violations: pl.DataFrame
    withheld: set[str]
    """The ids of the stated relations that a closed world keeps out of the edges."""
    warnings: list[tuple[str, str]]


class _Types:
    def __init__(self, ontology: Ontology) -> None:
        self.ontology = ontology
        self._parents = {name: kind.is_a for name, kind in ontology.types.items() if kind.is_a}
        at_ends = (kind for link in ontology.links.values() for kind in (*link.src, *link.tgt))
        self._known = {*ontology.types, *self._parents.values(), *at_ends, *UNTYPED, *STRUCTURAL}
        self._hint = cache(lambda kind: did_you_mean(kind, ontology.types))

    def refines_nothing(self, kind: str) -> bool:
        return kind not in BUILT_IN_TYPES and kind not in self._parents

    def check(self, entity: Row) -> Iterator[_Finding]:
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


def apply_ontology(
    ontology: Ontology, entities: pl.DataFrame, mentions: pl.DataFrame, relations: pl.DataFrame
) -> Conformance:
    types, links, is_closed = _Types(ontology), ontology.stated_links, ontology.world == "closed"
    by_id = {row["id"]: row for row in entities.select("id", "name", "type", "properties").iter_rows(named=True)}
    concerned = relations if is_closed else relations.filter(pl.col("type").is_in(list(links)))
    stated = defaultdict(list)
    for row in concerned.drop("evidence").iter_rows(named=True):
        stated[row["type"]].append(row)

    faults: list[tuple[Row, _Finding]] = []
    inferred, warnings = [], []

    def passing(rows: list[Row], found: Iterator[tuple[Row, _Finding]]) -> list[Row]:
        faults.extend(new := list(found))
        failed = {row["id"] for row, _ in new if is_closed}
        return [row for row in rows if row["id"] not in failed]

    for name, rows in sorted(stated.items()):
        if not (link := links.get(name)):
            faults.extend(_undeclared(rows, by_id))
            continue
        rows = passing(rows, _wrong_ends(link, rows, by_id, types))
        rows = passing(rows, too_many_values(link, rows, by_id))
        implied, is_capped = infer(name, link, rows)
        inferred += implied
        warnings += [(ONTOLOGY_FILE, _cap_warning(name))] if is_capped else []

    violations = [*_of_entities(types, by_id, mentions), *(_violation(row, found, row) for row, found in faults)]
    return Conformance(
        table("relations", inferred).sort("type", "src", "tgt", "id"),
        table("violations", violations).unique().sort("kind", "name", *_PLACE, "subject", "problem", nulls_last=True),
        {row["id"] for row, _ in faults if is_closed},
        warnings,
    )


def _of_entities(types: _Types, entities: _Entities, mentions: pl.DataFrame) -> Iterator[Row]:
    """An entity's place is its first mention."""
    faults = [(entity, found) for entity in entities.values() for found in types.check(entity)]
    if faults:
        firsts = mentions.sort(*_PLACE).unique("entity", keep="first").select("entity", *_PLACE)
        places = {row["entity"]: row for row in firsts.iter_rows(named=True)}
        yield from (_violation(entity, found, places.get(entity["id"], {})) for entity, found in faults)


def _violation(subject: Row, found: _Finding, place: Row) -> Row:
    described = dict(zip(("kind", "name", "problem"), found, strict=True))
    return described | {"subject": subject["id"]} | {column: place.get(column) for column in _PLACE}


def _cap_warning(name: str) -> str:
    return (
        f"the transitive link {name} implies more than is inferred, which is at most {MOST_CHAINS:,} edges "
        f"from chains of up to {LONGEST_CHAIN} facts. The longest chains are left out."
    )


def _undeclared(rows: Iterable[Row], entities: _Entities) -> Iterator[tuple[Row, _Finding]]:
    """What ties a thing to a document, a tag or a folder is structure, and needs no declaration."""
    for row in rows:
        if all(entities[row[end]]["type"] not in STRUCTURAL for end in ("src", "tgt")):
            problem = f"{_said(row, entities)}: no link has the name or label {row['type']}."
            yield row, ("undeclared_link", row["type"], problem)


def _wrong_ends(
    link: LinkType, rows: Iterable[Row], entities: _Entities, types: _Types
) -> Iterator[tuple[Row, _Finding]]:
    for row in rows:
        for end, allowed in (("src", link.src), ("tgt", link.tgt)):
            entity = entities[row[end]]
            if not types.ontology.allows(entity["type"], allowed):
                problem = f"{_said(row, entities)}: {end} must be {' or '.join(allowed)}, "
                problem += f"but {entity['name']} has the type {entity['type']}."
                if entity["type"] in REFINABLE and (own := [kind for kind in allowed if types.refines_nothing(kind)]):
                    problem += f' If "{own[0]}" refines that, give it is_a = "{entity["type"]}".'
                yield row, ("wrong_type", row["type"], problem)


def too_many_values(link: LinkType, rows: Iterable[Row], entities: _Entities) -> Iterator[tuple[Row, _Finding]]:
    """A newer value has closed an older one by now, so these began on one day, or one of them is undated."""
    slots = defaultdict(list)
    for row in filter(ever_holds, rows):
        if row["ended_by"] != row["id"] or row["valid_from"]:
            for slot, value in slots_of(row, SINGLE_ENDS[link.cardinality], link.symmetric):
                slots[slot].append((row, value))
    for claims in slots.values():
        for row, rival in _at_once(claims):
            problem = f"{_said(row, entities)} holds while {_said(rival, entities)} does, "
            yield row, ("cardinality", row["type"], f"{problem}but the link is {link.cardinality}.")


def _at_once(claims: list[tuple[Row, str]]) -> Iterator[tuple[Row, Row]]:
    """Each row that shares a day with a row of another value, and one such row."""
    waiting: dict[str, list[Row]] = defaultdict(list)
    longest: dict[str, Row] = {}
    for row, value in sorted(claims, key=lambda claim: (begins(claim[0]), claim[0]["id"])):
        for other in [other for other in waiting if other != value]:
            yield from ((earlier, row) for earlier in waiting.pop(other) if begins(row) <= ends(earlier))
        rival = next((one for other, one in longest.items() if other != value and begins(row) <= ends(one)), None)
        if rival:
            yield row, rival
        else:
            waiting[value].append(row)
        # Of the two values that last longest, one is a rival to whatever has any.
        longest[value] = max(longest.get(value, row), row, key=ends)
        longest = dict(sorted(longest.items(), key=lambda item: ends(item[1]), reverse=True)[:2])


def _said(row: Row, entities: _Entities) -> str:
    return f"{entities[row['src']]['name']} {row['type']} {entities[row['tgt']]['name']}"


class _Chain(NamedTuple):
    """Stated rows that lead from `src` to `tgt`, and the days on which all of them hold."""

    src: str
    tgt: str
    first: str
    last: str
    premises: tuple[Row, ...]


class _Known:
    """The days on which each pair is known to be linked."""

    def __init__(self) -> None:
        self._periods: dict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)

    def learn(self, src: str, tgt: str, first: str, last: str) -> bool:
        """Whether this adds a day. It is what ends the walk round a cycle."""
        periods = self._periods[src, tgt]
        for start, end in periods:
            if start <= first and last <= end:
                return False
        for start, end in [one for one in periods if one[0] <= last and first <= one[1]]:
            periods.remove((start, end))
            first, last = min(first, start), max(last, end)
        periods.append((first, last))
        return True


def infer(name: str, link: LinkType, stated: Iterable[Row]) -> tuple[list[Row], bool]:
    """The rows that follow from the statements of one link, and whether a cap left some out."""
    known = _Known()
    # The longest first, so that a restatement within its period is no premise of its own.
    rows = sorted(filter(ever_holds, stated), key=lambda row: row["id"])
    rows = sorted(sorted(rows, key=ends, reverse=True), key=begins)
    direct = [_Chain(row["src"], row["tgt"], begins(row), ends(row), (row,)) for row in rows]
    direct = [one for one in direct if known.learn(*one[:4])]
    mirrored = [one for one in map(_turned, direct) if known.learn(*one[:4])] if link.symmetric else []
    longer: list[_Chain] = []
    is_capped = False
    for chain in _closure([*direct, *mirrored], known) if link.transitive else ():
        if is_capped := len(longer) == MOST_CHAINS or len(chain.premises) > LONGEST_CHAIN:
            break
        longer.append(chain)
    inferred = [_row(one, name, "symmetric") for one in mirrored] + [_row(one, name, "transitive") for one in longer]
    if link.inverse:
        inferred += [_row(_turned(one), link.inverse, "inverse") for one in (*direct, *longer)]
    return inferred, is_capped


def _turned(chain: _Chain) -> _Chain:
    return chain._replace(src=chain.tgt, tgt=chain.src)


def _closure(steps: list[_Chain], known: _Known) -> Iterator[_Chain]:
    """The shortest chains first, so that a cap costs only the most remote."""
    onward = defaultdict(list)
    for step in steps:
        onward[step.src].append(step)
    chains = steps
    while chains:
        shorter, chains = chains, []
        for chain in shorter:
            for step in onward.get(chain.tgt, ()):
                first, last = max(chain.first, step.first), min(chain.last, step.last)
                if first <= last and chain.src != step.tgt and known.learn(chain.src, step.tgt, first, last):
                    chains.append(_Chain(chain.src, step.tgt, first, last, chain.premises + step.premises))
                    yield chains[-1]


def _row(chain: _Chain, name: str, kind: str) -> Row:
    premises = [row["id"] for row in chain.premises]
    opening = max(chain.premises, key=lambda row: (begins(row), bool(row["valid_from"])))
    closing = min(chain.premises, key=ends)
    return {
        "id": short_id("r", _INFERRED, kind, name, premises),
        "src": chain.src,
        "type": name,
        "tgt": chain.tgt,
        "method": _INFERRED,
        "model": kind,
        "evidence": [],
        "confidence": min(row["confidence"] for row in chain.premises),
        "premises": premises,
        **{column: opening[column] for column in ("stated_at", "valid_from", "valid_from_precision")},
        **{column: closing[column] for column in ("valid_until", "valid_until_precision", "ended_by")},
    }
