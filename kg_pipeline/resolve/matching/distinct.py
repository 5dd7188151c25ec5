"""From sightings to distinct names, each with one type from the votes of its mentions."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from math import fsum
from operator import attrgetter

import numpy as np
import polars as pl

from kg_pipeline.resolve.findings import BY_ROLE, FIRM, Sighting, sightings_in
from kg_pipeline.resolve.matching.names import (
    GIVEN,
    GUESSED,
    LITERAL_TYPES,
    LOCATION,
    OTHER,
    PARTING,
    PERSON,
    TOLD,
    Name,
    Use,
    name_key,
)
from kg_pipeline.resolve.matching.words import TITLES
from kg_pipeline.schema.patches import taken

_AFTER_PERSON = re.compile(r",? who\b|, \d\d?, ")

_VAGUE = (OTHER, *LITERAL_TYPES)
_OPPOSITES = {PERSON: LOCATION, LOCATION: PERSON}


def key_of(spelling: str, type: str | None) -> str:
    spelling = spelling.replace(PARTING, " ")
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


def _authority(one: Sighting) -> int:
    if one.type in _VAGUE or one.type is None or one.method == "ner":
        return GUESSED
    return GIVEN if one.confidence >= FIRM else TOLD if one.method == "llm" or one.also_found_by else GUESSED


def _authorities() -> pl.Expr:
    """`_authority` for each row."""
    is_stated = ~pl.col("type").fill_null(OTHER).is_in(_VAGUE) & (pl.col("method") != "ner")
    is_told = (pl.col("method") == "llm") | pl.col("also_found_by").is_not_null()
    return (
        pl.when(is_stated, pl.col("confidence") >= FIRM)
        .then(GIVEN)
        .when(is_stated, is_told)
        .then(TOLD)
        .otherwise(GUESSED)
    )


def distinct_names(sightings: pl.DataFrame, texts: Mapping[str, str]) -> tuple[list[Name], pl.Series]:
    """From all the sightings of some keys: the names in order, without their uses, and the id of each one's name."""
    table = sightings.with_row_index("row").with_columns(spelling=pl.col("row").first().over("name", "type"))
    spelled = table.group_by("spelling").agg(
        pl.col("name", "type").first(),
        count=pl.len(),
        is_sure=pl.col("confidence").max() >= FIRM,
        is_described=pl.col("properties").count() + pl.col("identity").count() > 0,
        authority=_authorities().max(),
    )
    by_key = defaultdict(list)
    for one in spelled.iter_rows():
        by_key[key_of(one[1], one[2])].append(one)
    names, disputed = list[Name](), []
    of_spelling: dict[int, int] = {}
    for key, group in by_key.items():
        kind = group[0][2]
        name = Name(key, kind or OTHER)
        for _, spelling, its_kind, count, is_sure, is_described, authority in group:
            if is_described or its_kind != kind:
                disputed += [one[0] for one in group]
                break
            name.spellings[spelling] = count
            name.is_firm |= is_sure and bool(kind)
            name.authority = max(name.authority, authority)
        else:
            for one in group:
                of_spelling[one[0]] = len(names)
            names.append(name)
    homes = np.zeros(table.height, np.int64)
    homes[list(of_spelling)] = list(of_spelling.values())
    homes = homes[table["spelling"].to_numpy()]
    if disputed:
        voting = table.filter(pl.col("spelling").is_in(disputed))
        voted = _names_of(sightings_in(voting))
        numbers = {name: n for n, name in enumerate(dict.fromkeys(voted), len(names))}
        homes[voting["row"].to_numpy()] = [numbers[name] for name in voted]
        names += numbers
    rows = np.flatnonzero(np.array([name.type == OTHER for name in names], bool)[homes])
    untyped = taken(table.select("document", "start", "end"), rows).with_columns(home=homes[rows]).drop_nulls()
    suggested = _suggested_kinds(untyped.iter_rows(), texts)
    for n, name in enumerate(names):
        name.take_apart(suggested.get(n))
    ids = pl.Series("named", [name.id for name in names], pl.String).gather(homes)
    return sorted(names, key=attrgetter("id")), ids


def names_without_context(sightings: list[Sighting]) -> list[Name]:
    """For a few names that stand in no text."""
    uses: dict[Name, dict[str, list[Use]]] = defaultdict(dict)
    for one, name in zip(sightings, _names_of(sightings), strict=True):
        uses[name][one.document] = [Use(None, None, one.method)]
    for name, its in uses.items():
        name.uses = its
        name.take_apart(None)
    return list(uses)


def _names_of(sightings: list[Sighting]) -> list[Name]:
    """Each one's."""
    key, by_key = cache(key_of), defaultdict(list)
    for one in sightings:
        by_key[key(one.name, one.type)].append(one)
    homes = {one: name for key, group in by_key.items() for one, name in _told_apart(key, group)}
    return [homes[one] for one in sightings]


def _told_apart(key: str, group: list[Sighting]) -> Iterator[tuple[Sighting, Name]]:
    names: dict[tuple[str, str], Name] = {}
    identities = {one: _identity(one) for one in group if one.properties or one.identity}
    only = max(identities.values()) if len(set(filter(None, identities.values()))) == 1 else ""
    for one, (kind, is_firm) in zip(group, _voted_types(group), strict=True):
        if not (name := names.get(which := (kind, only or identities.get(one, "")))):
            name = names[which] = Name(key, *which, is_firm)
        name.authority = max(name.authority, _authority(one) if one.type == kind else GUESSED)
        name.spellings[one.name] = name.spellings.get(one.name, 0) + 1
        yield one, name


def _identity(sighting: Sighting) -> str:
    given = json.loads(sighting.properties or "{}").get("id", sighting.identity)
    return "" if given is None else str(given)


def _voted_types(group: list[Sighting]) -> list[tuple[str, bool]]:
    """A name is one thing unless types that were stated say otherwise, or it is surely both a person and a place.

    NER wavers between organisation, place and person on unfamiliar names, so its other disagreements are noise.
    """
    sure = {one.type for one in group if one.confidence >= FIRM}
    if len(types := {one.type for one in group}) == 1:
        return [(group[0].type or OTHER, bool(sure and all(types)))] * len(group)
    # Beside a well-known place, what a name does in its sentence is evidence enough of a person.
    least = {PERSON: BY_ROLE} if LOCATION in sure else {}
    certain = {one for one in group if one.confidence >= least.get(one.type or OTHER, FIRM)}
    sure = {one.type for one in certain}
    supplied = Counter(one.type for one in group if one.method == "manual" and one.type not in (None, OTHER))
    # Beside what a language model states, a speaker or a roster is no mere vote either.
    stated = [one for one in group if _authority(one)] if TOLD in map(_authority, group) else []
    told = Counter(one.type for one in stated)
    kept = supplied or told
    usual = max(sorted(filter(None, kept)), key=kept.__getitem__) if kept else likeliest_type(group)
    here = {one.document: one.type for one in sorted(stated, key=lambda one: one.type or "")}
    opposite = _OPPOSITES.get(usual) if usual in sure else None

    def kind_of(one: Sighting) -> str:
        if one.type and (
            one.type in supplied or (told and _authority(one)) or (one.type == opposite and one in certain)
        ):
            return one.type
        return here.get(one.document) or (one.type if one.type and one.type in told else usual)

    return [(kind, kind in supplied or kind in sure) for kind in map(kind_of, group)]


def _suggested_kinds(mentions: Iterable[tuple[str, int, int, int]], texts: Mapping[str, str]) -> dict[int, str]:
    """ "Mr. Orrel" is a person, and "in Essary" a place. A mention is a document, a span and its name's number."""
    votes: dict[int, Counter[str]] = defaultdict(Counter)
    for document, start, end, index in mentions:
        text = texts[document]
        words = text[start - 16 if start > 16 else 0 : start].rsplit(None, 1)
        before = words[-1].lower() if words else ""
        if before.rstrip(".") in TITLES or _AFTER_PERSON.match(text, end):
            votes[index][PERSON] += 1
        elif before in ("in", "near", "across") and not text.startswith(("'s", "’s"), end):
            votes[index][LOCATION] += 1
    return {index: max(sorted(cast), key=cast.__getitem__) for index, cast in votes.items()}
