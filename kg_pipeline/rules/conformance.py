"""The ontology applied to the graph: what violates it, and what follows from it."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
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
from kg_pipeline.resolve.relations import entity_places, has_wrong_end
from kg_pipeline.schema.errors import did_you_mean
from kg_pipeline.schema.ids import short_id
from kg_pipeline.schema.patches import Patched
from kg_pipeline.schema.tables import conform, table
from kg_pipeline.store.paths import ONTOLOGY_FILE

_Finding = tuple[str, str, str]
"""A violation's kind, the type, link or property concerned, and the problem in words."""
_IDENTITY = "id"
"""The property that keeps namesakes apart, which every entity may have."""

_Entities = Mapping[str, Row]
"""By id."""

_NAME = "\0"
"""Stands for any entity's name in the wording of a fault."""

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
    recalled: Patched


class _Types:
    def __init__(self, ontology: Ontology) -> None:
        self.ontology = ontology
        self._parents = {name: kind.is_a for name, kind in ontology.types.items() if kind.is_a}
        at_ends = (kind for link in ontology.links.values() for kind in (*link.src, *link.tgt))
        self._known = {*ontology.types, *self._parents.values(), *at_ends, *UNTYPED, *STRUCTURAL}
        self._hint = cache(lambda kind: did_you_mean(kind, ontology.types))

    def refines_nothing(self, kind: str) -> bool:
        return kind not in BUILT_IN_TYPES and kind not in self._parents

    def may_find_fault(self, kind: str) -> bool:
        others = (one for name, one in self.ontology.types.items() if self.ontology.may_be(kind, name))
        own = self._properties_of(self._parents.get(kind)) | self._properties_of(kind)
        return self.ontology.world == "closed" or bool(own) or any(one.properties for one in others)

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
    ontology: Ontology,
    entities: pl.DataFrame,
    mentions: pl.DataFrame,
    relations: pl.DataFrame,
    last: Patched | None = None,
) -> Conformance:
    """`last` is `recalled_inferences`, as the same ontology left it."""
    types, links, is_closed = _Types(ontology), ontology.stated_links, ontology.world == "closed"
    is_linked = pl.col("type").is_in(list(links))
    stated = relations.drop("evidence", "premises", "label").filter(is_linked)
    faults: list[tuple[Row, _Finding]] = []

    def passing(
        suspects: pl.Series, check: Callable[[LinkType, list[Row], _Entities], Iterator[tuple[Row, _Finding]]]
    ) -> pl.DataFrame:
        """Few rows can be at fault, and only those are looked at one by one."""
        if (rows := stated.filter(suspects)).is_empty():
            return stated
        ends = entities.select("id", "name", "type").filter(pl.col("id").is_in(pl.concat(rows["src", "tgt"]).implode()))
        by_id = {row["id"]: row for row in ends.to_dicts()}
        for (name,), some in rows.group_by("type"):
            faults.extend(check(links[str(name)], some.to_dicts(), by_id))
        return stated.filter(~pl.col("id").is_in([row["id"] for row, _ in faults])) if is_closed and faults else stated

    stated = passing(has_wrong_end(stated, entities, ontology), partial(_wrong_ends, types=types))
    stated = passing(_may_have_rivals(stated, links), too_many_values)
    known = _inferences(stated, links, last or Patched.new(table("recalled_inferences")))
    of_links = table("violations", (_violation(row, found, row) for row, found in faults))
    if is_closed:
        of_links = pl.concat(
            [of_links, _undeclared(relations.select("id", "src", "type", "tgt", *_PLACE).filter(~is_linked), entities)]
        )
    violations = pl.concat([_of_entities(types, entities, mentions), of_links])
    return Conformance(
        conform("relations", known.rows.drop_nulls("id")),
        violations.unique().sort("kind", "name", *_PLACE, "subject", "problem", nulls_last=True),
        set(of_links["subject"].to_list() if is_closed else ()),
        [(ONTOLOGY_FILE, _cap_warning(name)) for name in known.rows["type"].filter(known.rows["is_capped"])],
        known,
    )


def _may_have_rivals(stated: pl.DataFrame, links: Mapping[str, LinkType]) -> pl.Series:
    """Whether each row is of a place for one value that has had several, and has had two facts at once."""
    suspects = pl.repeat(False, stated.height, eager=True)
    for name, link in links.items():
        if not (single := SINGLE_ENDS[link.cardinality]):
            continue
        rows = (
            stated.select("src", "type", "tgt", "valid_from", "stated_at", "valid_until")
            .with_row_index()
            .filter(type=name)
        )
        rows = rows.with_columns(
            first=_day(pl.coalesce("valid_from", "stated_at"), 0), last=_day(pl.col("valid_until"), 10**8)
        )
        claims = pl.concat(
            rows.select(
                "index",
                "first",
                "last",
                slot=pl.col("tgt" if end == "src" else "src").hash(0 if link.symmetric else n),
                value=pl.col(end).hash(),
            )
            for n, end in enumerate(single)
        )
        value, slot = pl.col("value"), pl.col("slot")
        claims = claims.filter((value.min() != value.max()).over(slot)).sort(slot, "first")
        # Each place's days are counted on from those of the one before, so that one running maximum serves for all.
        first, last = (pl.col(day) + slot.rle_id().cast(pl.Int64) * 10**9 for day in ("first", "last"))
        crowded = claims.filter(first <= last.cum_max().shift())["slot"]
        suspects.scatter(claims.filter(slot.is_in(crowded.implode()))["index"], True)
    return suspects


def _day(written: pl.Expr, otherwise: int) -> pl.Expr:
    return written.str.replace_all("-", "", literal=True).cast(pl.Int64, strict=False).fill_null(otherwise)


def _inferences(stated: pl.DataFrame, links: Mapping[str, LinkType], last: Patched) -> Patched:
    """Only facts between the same two entities bear on each other, unless their link is transitive."""
    implying = [name for name, link in links.items() if link.symmetric or link.transitive or link.inverse]
    rows = stated.filter(pl.col("type").is_in(implying))
    is_transitive = pl.col("type").is_in([name for name, link in links.items() if link.transitive])
    group = pl.col("type").hash(1) + pl.when(is_transitive).then(0).otherwise(
        pl.col("src").hash() + pl.col("tgt").hash()
    )
    rows = rows.with_columns(fingerprint=rows.hash_rows()).with_columns(pl.col("fingerprint").sum().over(group))
    groups = defaultdict(list)
    for row in rows.filter(~pl.col("fingerprint").is_in(last.rows["fingerprint"].implode())).iter_rows(named=True):
        groups[row["fingerprint"], row["type"]].append(row)
    new = []
    for (fingerprint, name), facts in groups.items():
        implied, is_capped = infer(name, links[name], facts)
        # So that a group from which nothing follows is known too.
        mark = {"type": name, "src": "", "tgt": str(fingerprint), "is_capped": is_capped}
        new += [row | {"fingerprint": fingerprint} for row in (*implied, mark)]
    is_gone = ~pl.col("fingerprint").is_in(rows["fingerprint"].implode())
    return last.replacing(is_gone, table("recalled_inferences", new), ("type", "src", "tgt", "id"))


def _of_entities(types: _Types, entities: pl.DataFrame, mentions: pl.DataFrame) -> pl.DataFrame:
    """All with the same type and properties have the same faults. An entity's place is its first mention."""
    checked = [kind for kind in entities["type"].unique() if types.may_find_fault(kind)]
    rows = entities.select("type", "properties", subject="id", who="name").filter(pl.col("type").is_in(checked))
    found = [
        (kind, properties, fault, name, *problem.split(_NAME, 1))
        for kind, properties in rows.select("type", "properties").unique().iter_rows()
        for fault, name, problem in types.check({"name": _NAME, "type": kind, "properties": properties})
    ]
    if not found:
        return table("violations")
    faults = pl.DataFrame(found, ["type", "properties", "kind", "name", "opening", "rest"], orient="row")
    faults = rows.join(faults, on=["type", "properties"]).with_columns(problem=pl.concat_str("opening", "who", "rest"))
    # Mentions are in the order of their places.
    firsts = mentions.select(*_PLACE, subject="entity").filter(pl.col("subject").hash().is_first_distinct())
    return conform("violations", faults.join(firsts, on="subject", how="left"))


def _violation(subject: Row, found: _Finding, place: Row) -> Row:
    described = dict(zip(("kind", "name", "problem"), found, strict=True))
    return described | {"subject": subject["id"]} | {column: place.get(column) for column in _PLACE}


def _cap_warning(name: str) -> str:
    return (
        f"the transitive link {name} implies more than is inferred, which is at most {MOST_CHAINS:,} edges "
        f"from chains of up to {LONGEST_CHAIN} facts. The longest chains are left out."
    )


def _undeclared(rows: pl.DataFrame, entities: pl.DataFrame) -> pl.DataFrame:
    """What ties a thing to a document, a tag or a folder is structure, and needs no declaration."""
    things = entities.select("id", "name", "type").filter(~pl.col("type").is_in(sorted(STRUCTURAL)))
    src, tgt = (things["name"].gather(places) for places in entity_places(things, rows["src"], rows["tgt"]))
    problem = pl.format("{} {} {}: no link has the name or label {}.", "src", "type", "tgt", "type")
    named = rows.with_columns(src=src, tgt=tgt).drop_nulls(["src", "tgt"])
    return conform(
        "violations", named.with_columns(kind=pl.lit("undeclared_link"), subject="id", name="type", problem=problem)
    )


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
