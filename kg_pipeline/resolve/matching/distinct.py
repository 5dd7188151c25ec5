"""From sightings to distinct names, each with one type from the votes of its mentions."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, KeysView, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from math import fsum
from operator import attrgetter

import numpy as np
import polars as pl

from kg_pipeline.resolve.findings import BY_ROLE, FIRM, Sighting, Sightings
from kg_pipeline.resolve.matching.names import (
    GIVEN,
    GUESSED,
    LITERAL_TYPES,
    LOCATION,
    OTHER,
    PERSON,
    TOLD,
    Name,
    name_key,
)
from kg_pipeline.resolve.matching.words import TITLES

_AFTER_PERSON = re.compile(r",? who\b|, \d\d?, ")

_VAGUE = (OTHER, *LITERAL_TYPES)
_OPPOSITES = {PERSON: LOCATION, LOCATION: PERSON}


class _Uses(Mapping[str, list[Sighting]]):
    """One name's sightings in each document. They stay in their slice of a table until something asks for them."""

    def __init__(self, table: pl.DataFrame, first: int, size: int, sightings: Sightings) -> None:
        self._table, self._first, self._size, self._sightings = table, first, size, sightings

    @cached_property
    def _places(self) -> dict[str, int]:
        documents = self._table["document"].slice(self._first, self._size).to_list()
        return dict(zip(documents, range(self._first, self._first + self._size), strict=True))

    def __getitem__(self, document: str) -> list[Sighting]:
        return self._sightings.at(self._table["row"][self._places[document]].to_list())

    def __contains__(self, document: object) -> bool:
        return document in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return self._size

    def keys(self) -> KeysView[str]:
        return self._places.keys()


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


@dataclass
class Named:
    names: list[Name]
    """In an order that depends on the names alone."""
    placed: pl.DataFrame
    """The sightings, each with its name's `index` and `name_type`."""
    sightings: Sightings

    def names_in(self, document: str) -> list[Name]:
        return [self.names[index] for index in sorted(set(self._by_document.get(document, ())))]

    @cached_property
    def _by_document(self) -> dict[str, list[int]]:
        return dict(self.placed.group_by("document").agg("index").iter_rows())


def distinct_names(table: pl.DataFrame, sightings: Sightings, texts: Mapping[str, str]) -> Named:
    """`table` has the sightings that stand, each with its `row`."""
    table = table.with_columns(spelling=pl.col("row").first().over("name", "type"))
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
    names, disputed = [], []
    of_spelling: dict[int, Name] = {}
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
            names.append(name)
            for one in group:
                of_spelling[one[0]] = name
    rows = table.filter(pl.col("spelling").is_in(disputed))["row"].to_list()
    names += (voted := _names_of(objects := sightings.at(rows)))
    _number(names)

    indexes = np.zeros(sightings.count, np.int64)
    indexes[list(of_spelling)] = [name.index for name in of_spelling.values()]
    indexes[table["row"].to_numpy()] = indexes[table["spelling"].to_numpy()]
    homes = {one: name.index for name in voted for group in name.uses.values() for one in group}
    indexes[rows] = [homes[one] for one in objects]
    placed = table.with_columns(index=indexes[table["row"].to_numpy()])
    placed = placed.with_columns(name_type=pl.Series([one.type for one in names], dtype=pl.String)[placed["index"]])
    uses = placed.group_by("index", "document", maintain_order=True).agg("row").sort("index", maintain_order=True)
    firsts = np.searchsorted(uses["index"].to_numpy(), np.arange(len(names) + 1)).tolist()
    untyped = placed.filter(name_type=OTHER)
    suggested = _suggested_kinds(untyped.select("index", "document", "start", "end").drop_nulls().iter_rows(), texts)
    for name, (first, end) in zip(names, pairwise(firsts), strict=True):
        name.uses = _Uses(uses, first, end - first, sightings)
        name.take_apart(suggested.get(name.index))
    return Named(names, placed, sightings)


def names_without_context(sightings: Iterable[Sighting]) -> list[Name]:
    """For a few names that stand in no text."""
    _number(names := _names_of(sightings))
    for name in names:
        name.take_apart(None)
    return names


def _names_of(sightings: Iterable[Sighting]) -> list[Name]:
    key, by_key = cache(key_of), defaultdict(list)
    for one in sightings:
        by_key[key(one.name, one.type)].append(one)
    return [name for key, group in by_key.items() for name in _told_apart(key, group)]


def _number(names: list[Name]) -> None:
    names.sort(key=attrgetter("key", "type", "identity"))
    for index, name in enumerate(names):
        name.index = index


def _told_apart(key: str, group: list[Sighting]) -> Iterable[Name]:
    names: dict[tuple[str, str], tuple[Name, dict[str, list[Sighting]]]] = {}
    identities = {one: _identity(one) for one in group if one.properties or one.identity}
    only = max(identities.values()) if len(set(filter(None, identities.values()))) == 1 else ""
    for one, (kind, is_firm) in zip(group, _voted_types(group), strict=True):
        if (which := (kind, only or identities.get(one, ""))) not in names:
            uses: dict[str, list[Sighting]] = {}
            names[which] = Name(key, *which, is_firm, uses), uses
        name, uses = names[which]
        uses.setdefault(one.document, []).append(one)
        name.authority = max(name.authority, _authority(one) if one.type == kind else GUESSED)
        name.spellings[one.name] = name.spellings.get(one.name, 0) + 1
    return [name for name, _ in names.values()]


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


def _suggested_kinds(mentions: Iterable[tuple[int, str, int, int]], texts: Mapping[str, str]) -> dict[int, str]:
    """ "Mr. Orrel" is a person, and "in Essary" a place. A mention is its name's index, its document and its span."""
    votes: dict[int, Counter[str]] = defaultdict(Counter)
    for index, document, start, end in mentions:
        text = texts[document]
        words = text[start - 16 if start > 16 else 0 : start].rsplit(None, 1)
        before = words[-1].lower() if words else ""
        if before.rstrip(".") in TITLES or _AFTER_PERSON.match(text, end):
            votes[index][PERSON] += 1
        elif before in ("in", "near", "across") and not text.startswith(("'s", "’s"), end):
            votes[index][LOCATION] += 1
    return {index: max(sorted(cast), key=cast.__getitem__) for index, cast in votes.items()}
