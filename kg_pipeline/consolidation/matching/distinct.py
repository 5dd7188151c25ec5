"""From sightings to distinct names, each with one type from the votes of its mentions."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from math import fsum

from kg_pipeline.consolidation.alignment import BY_ROLE, FIRM
from kg_pipeline.consolidation.found import Sighting
from kg_pipeline.consolidation.matching.context import suggested_kind
from kg_pipeline.consolidation.matching.name import LOCATION, OTHER, PERSON, Name
from kg_pipeline.consolidation.names import name_key

_OPPOSITES = {PERSON: LOCATION, LOCATION: PERSON}


def key_of(spelling: str, type: str | None) -> str:
    is_handle = type == PERSON and spelling.islower() and " " not in spelling and not spelling.isalpha()
    return (
        spelling.casefold()
        if spelling.strip() and (type == "code" or is_handle)
        else name_key(spelling, type == PERSON)
    )


def likeliest_type(sightings: Iterable[Sighting]) -> str:
    weights = defaultdict(list)
    for one in sightings:
        # A speaker or an attendee is a person, whatever a model makes of the name.
        is_known = one.method != "ner" and one.confidence >= FIRM
        weights[one.type or OTHER].append(one.confidence * (20 if is_known else 1) if one.type else 0.01)
    return max(sorted(weights), key=lambda kind: fsum(weights[kind]))


def distinct_names(sightings: Iterable[Sighting], texts: Mapping[str, str]) -> list[Name]:
    """In an order that depends on the names alone."""
    by_spelling = defaultdict(list)
    by_key: dict[str, list[Sighting]] = defaultdict(list)
    for one in sightings:
        by_spelling[one.name, one.type].append(one)
    for written, group in by_spelling.items():
        by_key[key_of(*written)] += group
    names = [name for key in sorted(by_key) for name in _names_of(key, by_key[key])]
    for index, name in enumerate(names):
        name.index = index
        name.take_apart(suggested_kind(name, texts) if name.type == OTHER else None)
    return names


def _names_of(key: str, group: list[Sighting]) -> Iterable[Name]:
    first = group[0]
    if len(group) == 1 and not first.properties and not first.identity:
        is_firm = bool(first.type) and first.confidence >= FIRM
        return [Name(key, first.type or OTHER, "", is_firm, {first.document: group}, spellings={first.name: 1})]
    names: dict[tuple[str, str], Name] = {}
    identities = {one: _identity(one) for one in group if one.properties or one.identity}
    only = max(identities.values()) if len(set(filter(None, identities.values()))) == 1 else ""
    for one, (kind, is_firm) in zip(group, _voted_types(group), strict=True):
        identity = only or identities.get(one, "")
        if not (name := names.get((kind, identity))):
            name = names[kind, identity] = Name(key, kind, identity, is_firm)
        name.uses.setdefault(one.document, []).append(one)
        name.spellings[one.name] = name.spellings.get(one.name, 0) + 1
    return [names[which] for which in sorted(names)]


def _identity(sighting: Sighting) -> str:
    given = json.loads(sighting.properties or "{}").get("id", sighting.identity)
    return "" if given is None else str(given)


def _voted_types(group: list[Sighting]) -> list[tuple[str, bool]]:
    """A name is one thing unless types that were supplied say otherwise, or it is surely both a person and a place.

    Models waver between organisation, place and person on unfamiliar names, so their other disagreements are noise.
    """
    sure = {one.type for one in group if one.confidence >= FIRM}
    if len(types := {one.type for one in group}) == 1:
        return [(group[0].type or OTHER, bool(sure and all(types)))] * len(group)
    # Beside a well-known place, what a name does in its sentence is evidence enough of a person.
    least = {PERSON: BY_ROLE} if LOCATION in sure else {}
    certain = {one for one in group if one.confidence >= least.get(one.type or OTHER, FIRM)}
    sure = {one.type for one in certain}
    supplied = Counter(one.type for one in group if one.method == "manual" and one.type not in (None, OTHER))
    usual = max(sorted(filter(None, supplied)), key=supplied.__getitem__) if supplied else likeliest_type(group)
    apart = {*supplied, _OPPOSITES.get(usual)} if usual in sure else set(supplied)
    kinds = (
        one.type if one.type and (one.type in supplied or (one.type in apart and one in certain)) else usual
        for one in group
    )
    return [(kind, kind in supplied or kind in sure) for kind in kinds]
