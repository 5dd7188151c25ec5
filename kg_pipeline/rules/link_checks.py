"""Stated relations held against the ontology's link types. `entities` maps an id to its row."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from kg_pipeline.config.ontology import REFINABLE, SINGLE_ENDS, STRUCTURAL, LinkType
from kg_pipeline.resolve.endings import begins, ends, ever_holds, slots_of
from kg_pipeline.resolve.findings import Row
from kg_pipeline.rules.object_checks import Finding, Types

Entities = Mapping[str, Row]


def undeclared(rows: Iterable[Row], entities: Entities) -> Iterator[tuple[Row, Finding]]:
    """What ties a thing to a document, a tag or a folder is structure, and needs no declaration."""
    for row in rows:
        if all(entities[row[end]]["type"] not in STRUCTURAL for end in ("src", "tgt")):
            problem = f"{_said(row, entities)}: no link has the name or label {row['type']}."
            yield row, ("undeclared_link", row["type"], problem)


def wrong_ends(link: LinkType, rows: Iterable[Row], entities: Entities, types: Types) -> Iterator[tuple[Row, Finding]]:
    for row in rows:
        for end, allowed in (("src", link.src), ("tgt", link.tgt)):
            entity = entities[row[end]]
            if not types.ontology.allows(entity["type"], allowed):
                problem = f"{_said(row, entities)}: {end} must be {' or '.join(allowed)}, "
                problem += f"but {entity['name']} has the type {entity['type']}."
                if entity["type"] in REFINABLE and (own := [kind for kind in allowed if types.refines_nothing(kind)]):
                    problem += f' If "{own[0]}" refines that, give it is_a = "{entity["type"]}".'
                yield row, ("wrong_type", row["type"], problem)


def too_many_values(link: LinkType, rows: Iterable[Row], entities: Entities) -> Iterator[tuple[Row, Finding]]:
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


def _said(row: Row, entities: Entities) -> str:
    return f"{entities[row['src']]['name']} {row['type']} {entities[row['tgt']]['name']}"
